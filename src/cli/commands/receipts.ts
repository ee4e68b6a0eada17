import { existsSync, readFileSync } from "node:fs";
import { type Command, Option } from "commander";
import { admin } from "../../local/admin.ts";
import { readUserFile, userPath } from "../../local/files.ts";
import { knownInstances, trustedKeysFile } from "../../local/instance.ts";
import { sha256 } from "../../platform/crypto.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { type Chain, verifyChain } from "../../receipts/chain.ts";
import { publicKeysIn } from "../../receipts/envelope.ts";
import { type Candidate, objections } from "../../receipts/merge-gate.ts";
import { REQUIREMENTS, type Requirement } from "../../receipts/proof.ts";
import { labelOfSeal, markdownSummary } from "../../receipts/summary.ts";
import { configAt, defaultBranchOf, mergeBase } from "../../runner/git/base.ts";
import { Repository } from "../../runner/git/repository.ts";
import { describeProof } from "../../verdict/proof.ts";
import { markdownReview } from "../runs/review.ts";
import { print, printJson } from "../terminal.ts";

interface VerifyOptions {
  key?: string;
  commit?: string;
  base?: string;
  repo?: string;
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

async function describeCommit({ commit, base, repo }: VerifyOptions): Promise<Candidate | undefined> {
  if (!commit) {
    if (base) throw new Problem("invalid", "--base goes with --commit.");
    return undefined;
  }
  const repository = await Repository.find(userPath(repo));
  const git = repository.userGit;
  const resolve = (ref: string) =>
    git.text(["rev-parse", "--verify", "--end-of-options", `${ref}^{commit}`]).catch(() => {
      throw new Problem("invalid", `"${ref}" is not a commit in this repository. Fetch it first.`);
    });
  const [head, target] = [
    await resolve(commit),
    base ? await resolve(base) : (await defaultBranchOf(repository)).commit,
  ];
  const config = await configAt(git, target);
  return {
    tree: await git.text(["rev-parse", `${head}^{tree}`]),
    mergeBase: await mergeBase(git, head, target),
    configDigest: config && sha256(config),
  };
}

async function verify(file: string, options: VerifyOptions): Promise<void> {
  const [source, keys, candidate] = [readUserFile(file), trustedKeys(options.key), await describeCommit(options)];
  let chain: Chain | undefined;
  let problems: string[];
  try {
    chain = verifyChain(JSON.parse(source), keys);
    problems = objections(chain.seal, { ...options, candidate });
  } catch (error) {
    problems = [error instanceof SyntaxError ? `${file} is not whole JSON: ${error.message}` : messageOf(error)];
  }
  process.exitCode = problems.length ? 1 : 0;
  if (options.json)
    printJson({ ok: problems.length === 0, problems, runId: chain?.runId ?? null, seal: chain?.seal ?? null });
  else if (chain && options.markdown)
    print(markdownSummary(chain, problems, await markdownReview(chain, userPath(options.repo))));
  else {
    if (chain) print(`${chain.facts.length} receipts of ${chain.runId} are intact. The run is ${labelOfSeal(chain)}.`);
    if (chain?.seal.proof) print(describeProof(chain.seal.proof));
    for (const problem of problems) print(`REFUSED: ${problem}`);
    if (candidate && problems.length === 0)
      print(`It covers exactly ${options.commit} (tree ${candidate.tree.slice(0, 12)}).`);
  }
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
    .command("verify <file>")
    .description("check receipts offline; with --commit, that a verified run covers exactly that commit")
    .option("--key <FILE>", "trusted public keys (default: those of this machine's own instances)")
    .option("--commit <REF>")
    .option("--base <REF>", "the branch it is to be merged into (default: the default branch)")
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--allow-accepted", "admit a run that a person accepted")
    .option("--runner <NAME>", "admit only what the runner token of this name observed")
    .addOption(new Option("--require <level>", "admit a change to code only with this proof").choices(REQUIREMENTS))
    .option("--markdown", "a summary for a pull request, with the change")
    .option("--json")
    .action(verify);
}
