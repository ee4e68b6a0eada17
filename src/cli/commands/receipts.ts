import { existsSync, readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { admin } from "../../local/admin.ts";
import { request } from "../../local/client.ts";
import { findServer, toolsAs } from "../../local/discover.ts";
import { readUserFile, userPath } from "../../local/files.ts";
import { knownInstances, trustedKeysFile } from "../../local/instance.ts";
import { Problem } from "../../platform/errors.ts";
import { publicKeysIn } from "../../receipts/envelope.ts";
import { REQUIREMENTS, type Requirement } from "../../receipts/proof.ts";
import { describeSeal, markdownSummary } from "../../receipts/summary.ts";
import { Repository } from "../../runner/git/repository.ts";
import { describeProof } from "../../verdict/proof.ts";
import { commitsFor, type GateResult, judge, judgePublished } from "../receipts/judge.ts";
import { publishReceipts } from "../receipts/published.ts";
import { markdownReview } from "../runs/review.ts";
import { print, printJson } from "../terminal.ts";
import { checkFolder } from "./check.ts";

interface VerifyOptions {
  key?: string;
  commit?: string;
  base?: string;
  repo?: string;
  remote: string;
  allowAccepted?: boolean;
  runner?: string;
  require?: Requirement;
  markdown?: boolean;
  json?: boolean;
}

function trustedKeys(file: string | undefined) {
  const local = knownInstances().map(({ data }) => trustedKeysFile(data));
  const pem = file
    ? readUserFile(file)
    : local
        .filter(existsSync)
        .map((path) => readFileSync(path, "utf8"))
        .join("");
  const keys = publicKeysIn(pem);
  if (keys.length > 0) return keys;
  const cause = file ? `${file} holds no public key.` : "There is no trusted key on this machine.";
  throw new Problem("invalid", `${cause} Save the server's with \`waybill keys > waybill.pem\`, and pass it as --key.`);
}

async function gate(file: string | undefined, options: VerifyOptions): Promise<GateResult> {
  const { commit, base, repo, remote } = options;
  if (!commit && base) throw new Problem("invalid", "--base goes with --commit.");
  const [json, keys] = [file && readUserFile(file), trustedKeys(options.key)];
  if (!commit) {
    if (json === undefined)
      throw new Problem("invalid", "Name a file of receipts, or a --commit whose receipts are published.");
    return judge(json, keys, [], options);
  }
  const repository = await Repository.find(userPath(repo));
  const commits = await commitsFor(repository, commit, base);
  return json === undefined
    ? judgePublished({ git: repository.userGit, remote }, keys, commits, options)
    : judge(json, keys, commits, options);
}

async function verify(file: string | undefined, options: VerifyOptions): Promise<void> {
  const { chain, problems, commit } = await gate(file, options);
  process.exitCode = problems.length ? 1 : 0;
  if (options.json)
    printJson({ ok: problems.length === 0, problems, runId: chain?.runId ?? null, seal: chain?.seal ?? null });
  else if (chain && options.markdown)
    print(markdownSummary(chain, problems, await markdownReview(chain, userPath(options.repo))));
  else {
    if (chain) print(`${chain.facts.length} receipts of ${chain.runId} are intact. ${describeSeal(chain)}`);
    if (chain?.seal.proof) print(describeProof(chain.seal.proof));
    for (const problem of problems) print(`REFUSED: ${problem}`);
    const covered = commit?.isMerged
      ? `${commit.id.slice(0, 12)}, the branch that ${options.commit} merges`
      : options.commit;
    if (commit && problems.length === 0) print(`It covers exactly ${covered} (tree ${commit.tree.slice(0, 12)}).`);
  }
}

async function publish(given: string | undefined, { remote }: { remote: string }): Promise<void> {
  const { root, userGit } = await Repository.find(userPath());
  const { runId, summary, verification } = given
    ? await (await toolsAs("agent"))("get_self_directed_delivery_run", { runId: given })
    : await checkFolder(root, {});
  const { tree } = verification;
  const bundle = await request(await findServer("agent", root), (api) => api.runs[":id"].receipts.$get, {
    param: { id: runId },
  });
  if (!tree) throw new Problem("conflict", `${runId} has not checked a tree, so there is nothing to publish.`);
  const ref = await publishReceipts(userGit, remote, { runId, tree, json: JSON.stringify(bundle) });
  print(`${summary}\nPushed its receipts to ${remote} as ${ref}.`);
  if (tree !== (await userGit.text(["rev-parse", "HEAD^{tree}"])))
    print(
      `They cover tree ${tree.slice(0, 12)}, which is not HEAD's. Push a commit of exactly that tree, or publish again.`,
    );
}

export function addReceipts(program: Command): void {
  program
    .command("receipts <run>")
    .description("write a run's signed receipts to standard output")
    .option("--json", "the only format")
    .action(async (runId: string) => {
      printJson(await admin((api) => api.runs[":id"].receipts.$get, { param: { id: runId } }));
    });

  program
    .command("publish [run]")
    .description("push a run's receipts to a git remote; with no run, those of a check of this folder")
    .option("--remote <NAME>", "the remote", "origin")
    .action(publish);

  program
    .command("verify [file]")
    .description("check receipts offline; with --commit, that a verified run covers exactly that commit")
    .option("--key <FILE>", "trusted public keys (default: those of this machine's own instances)")
    .option("--commit <REF>")
    .option("--base <REF>", "the branch it is to be merged into (default: the default branch)")
    .option("--remote <NAME>", "with no file, where the commit's receipts were published", "origin")
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--allow-accepted", "admit a run that a person accepted")
    .option("--runner <NAME>", "admit only what the runner token of this name observed")
    .addOption(new Option("--require <level>", "admit a change to code only with this proof").choices(REQUIREMENTS))
    .option("--markdown", "a summary for a pull request, with the change")
    .option("--json")
    .action(verify);
}
