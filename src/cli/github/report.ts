import { appendFileSync } from "node:fs";
import { readJson } from "../../local/files.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { escapeMarkdown } from "../../platform/text.ts";
import type { Chain } from "../../receipts/chain.ts";
import { publicKeysIn } from "../../receipts/envelope.ts";
import { ALLOW_ACCEPTED, objections } from "../../receipts/merge-gate.ts";
import type { Requirement } from "../../receipts/proof.ts";
import { describeSeal, markdownSummary } from "../../receipts/summary.ts";
import type { Repository } from "../../runner/git/repository.ts";
import { commitsFor, type GateResult, judge, judgePublished } from "../receipts/judge.ts";
import { markdownReview, reviewIn } from "../runs/review.ts";
import { print } from "../terminal.ts";
import { type Annotation, annotationsOf, atHead, commandOf } from "./annotations.ts";
import { GitHub } from "./api.ts";
import { type CheckedPull, requireFullHistory, resultFile } from "./check.ts";
import { isFork, type PullRequest, targetOf } from "./event.ts";

/** The action's second step, which has the token and runs none of the pull request's code. */

export interface Inputs {
  token: string;
  /** Given where published receipts stand in for a check. */
  publicKey: string;
  require?: Requirement;
}

async function receiptsFor(repository: Repository, pull: PullRequest, inputs: Inputs): Promise<GateResult> {
  if (!inputs.publicKey) {
    const checked = readJson<CheckedPull | { refusal: string }>(resultFile());
    if (!checked) throw new Problem("conflict", "The check did not end, so there is no verdict. See the step before.");
    if ("refusal" in checked) throw new Problem("conflict", `There is no verdict. ${checked.refusal}`);
    return judge(checked.receipts, publicKeysIn(checked.publicKeys), [], {});
  }
  await requireFullHistory(repository, pull);
  const keys = publicKeysIn(inputs.publicKey);
  if (keys.length === 0) throw new Problem("invalid", "public-key holds no key. Give it what `waybill keys` prints.");
  // In the environment, so that it is in no file and no list of processes.
  const env = {
    GIT_CONFIG_COUNT: "2",
    GIT_CONFIG_KEY_0: "http.extraheader",
    GIT_CONFIG_VALUE_0: "",
    GIT_CONFIG_KEY_1: "http.extraheader",
    GIT_CONFIG_VALUE_1: `Authorization: Basic ${btoa(`x-access-token:${inputs.token}`)}`,
  };
  const commits = await commitsFor(repository, pull.head.sha, targetOf(pull));
  return judgePublished({ git: repository.userGit.with({ env }), remote: "origin" }, keys, commits, {});
}

/** Whether a run's checks passed, and only a maintainer's word is missing. An acceptance elsewhere is not that. */
const isHeld = ({ seal, facts }: Chain) =>
  (seal.status === "needs_attention" || !!seal.acceptedBy) &&
  facts.some(
    (fact) =>
      fact.kind === "stage" && fact.stage === "verify" && fact.attempt === seal.attempt && fact.status === "completed",
  );

const annotate = (annotation: Annotation) => print(commandOf(annotation));

function warnThat(what: string) {
  return (error: unknown) => {
    annotate({ level: "warning", title: "Waybill", message: `${what}: ${messageOf(error)}` });
    return null;
  };
}

/** Whether the pull request passes or waits for an approval, and the chain as it stands with one. */
async function decide(github: GitHub, { chain: signed, commit }: GateResult & { chain: Chain }, { require }: Inputs) {
  const approver = isHeld(signed) ? await github.approver().catch(warnThat("The reviews could not be read")) : null;
  const chain = approver ? { ...signed, seal: { ...signed.seal, acceptedBy: approver } } : signed;
  const { verified } = chain.seal;
  const requirements = { candidate: commit, require, allowAccepted: true };
  const problems = objections(chain.seal, { ...requirements, allowAccepted: !!approver });
  const wouldPass = objections({ ...signed.seal, acceptedBy: "a maintainer" }, requirements).length === 0;
  return {
    chain,
    problems: problems.map((problem) => problem.replace(` ${ALLOW_ACCEPTED}`, "")),
    approvalSuffices: wouldPass,
    passes: problems.length === 0 && (verified || !!approver),
    waits: isHeld(signed) && !approver,
  };
}

export async function reportOnPullRequest(repository: Repository, pull: PullRequest, inputs: Inputs): Promise<boolean> {
  const github = new GitHub(pull, inputs.token);
  const { root, userGit } = repository;
  const found = await receiptsFor(repository, pull, inputs).catch(
    (error): GateResult => ({ problems: [messageOf(error)] }),
  );
  const footer = `For commit ${pull.head.sha}.`;
  let [passes, reasons] = [false, found.problems];
  let short = `### Waybill: refused\n\n${reasons.map((reason) => `- ${escapeMarkdown(reason)}`).join("\n")}\n\n${footer}`;
  let long = short;
  if (found.chain) {
    const { chain, problems, waits, ...decision } = await decide(github, { ...found, chain: found.chain }, inputs);
    const advice = waits
      ? [
          `${decision.approvalSuffices ? "To accept this" : "Once the rest is mended"}, a maintainer approves this commit and runs the job again.`,
        ]
      : [];
    const review = await reviewIn(chain, root);
    for (const annotation of review ? annotationsOf(review, { isHeld: waits }) : [])
      annotate(await atHead(userGit, review?.tree ?? "", pull.head.sha, annotation));
    [passes, reasons] = [
      decision.passes,
      [...(problems.length > 0 ? problems : [describeSeal(chain)]), ...chain.seal.reasons, ...advice],
    ];
    long = `${markdownSummary(chain, problems, [...advice, ...(await markdownReview(chain, root))])}\n\n${footer}`;
    short = `${markdownSummary(chain, problems, [...advice, "The diff is in the job's summary."])}\n\n${footer}`;
  }
  if (passes) print(`Waybill: ${reasons.join(" ").replace(/\s+/g, " ").replaceAll("##[", "# #[")}`);
  else annotate({ level: "error", title: "Waybill", message: reasons.join("\n") });
  if (process.env.GITHUB_STEP_SUMMARY) appendFileSync(process.env.GITHUB_STEP_SUMMARY, `${long}\n`);
  // A fork's token cannot write, and a job that is run again for an old commit must not replace a newer verdict.
  if (!isFork(pull))
    await github
      .isCurrent()
      .then((isCurrent) => (isCurrent ? github.keepComment(long, short) : undefined))
      .catch(warnThat("The comment was not written; the job needs `pull-requests: write`"));
  return passes;
}
