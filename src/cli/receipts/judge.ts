import type { KeyObject } from "node:crypto";
import { sha256 } from "../../platform/crypto.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { type Chain, verifyChain } from "../../receipts/chain.ts";
import { type Candidate, type MergeRequirements, objections } from "../../receipts/merge-gate.ts";
import { commitOf, isAncestor } from "../../runner/git/base/history.ts";
import { configAt, defaultBranchOf, mergeBase } from "../../runner/git/base.ts";
import type { Git } from "../../runner/git/git.ts";
import type { Repository } from "../../runner/git/repository.ts";
import { publishedReceipts } from "./published.ts";

/** Applies the merge gate to a commit. */

export interface Commit extends Candidate {
  id: string;
  /** Whether it is the branch that the commit in question merges. */
  isMerged: boolean;
}

export interface GateResult {
  chain?: Chain;
  problems: string[];
  /** The commit that the receipts were held against. */
  commit?: Commit;
}

/** The branch that a merge commit brings into `target`, if the commit is their plain merge, as GitHub makes one. */
async function mergedBranch(git: Git, commit: string, target: string): Promise<string | null> {
  const [into, branch, other] = (await git.text(["rev-parse", `${commit}^@`])).split("\n");
  if (!into || !branch || other || !(await isAncestor(git, into, target))) return null;
  const plain = await git.run(["merge-tree", "--write-tree", into, branch]);
  const tree = await git.text(["rev-parse", `${commit}^{tree}`]);
  return plain.exitCode === 0 && plain.stdout.toString().trim() === tree ? branch : null;
}

/** The commits that receipts may cover for `commit` to pass: itself, or the branch that it merges. */
export async function commitsFor(repository: Repository, commit: string, base: string | undefined): Promise<Commit[]> {
  const git = repository.userGit;
  async function resolve(ref: string) {
    const found = await commitOf(git, ref);
    if (found) return found;
    throw new Problem("invalid", `"${ref}" is not a commit in this repository. Fetch it first.`);
  }
  const [head, target] = [
    await resolve(commit),
    base ? await resolve(base) : (await defaultBranchOf(repository)).commit,
  ];
  const [config, branch] = await Promise.all([configAt(git, target), mergedBranch(git, head, target)]);
  return Promise.all(
    [head, ...(branch ? [branch] : [])].map(async (id) => ({
      id,
      isMerged: id !== head,
      tree: await git.text(["rev-parse", `${id}^{tree}`]),
      mergeBase: await mergeBase(git, id, target),
      configDigest: config && sha256(config),
    })),
  );
}

export function judge(json: string, keys: KeyObject[], commits: Commit[], requirements: MergeRequirements): GateResult {
  try {
    const chain = verifyChain(JSON.parse(json), keys);
    const results = (commits.length > 0 ? commits : [undefined]).map((commit) => ({
      chain,
      commit,
      problems: objections(chain.seal, { ...requirements, candidate: commit }),
    }));
    return results.toSorted((a, b) => a.problems.length - b.problems.length)[0] as GateResult;
  } catch (error) {
    return {
      problems: [error instanceof SyntaxError ? `The receipts are not whole JSON: ${error.message}` : messageOf(error)],
    };
  }
}

/**
 * Judges by the newest run that was published for one of `commits` and signed by a trusted key. An older run counts only
 * if the newer ones began from another base, so a later failure, hold or rejection is never passed over.
 */
export async function judgePublished(
  { git, remote }: { git: Git; remote: string },
  keys: KeyObject[],
  commits: Commit[],
  requirements: MergeRequirements,
): Promise<GateResult> {
  const results: GateResult[] = [];
  for (const tree of new Set(commits.map(({ tree }) => tree)))
    for (const json of await publishedReceipts(git, remote, tree))
      results.push(judge(json, keys, commits, requirements));
  const signed = results.filter(({ chain }) => chain).sort((a, b) => (b.chain?.seal.at ?? 0) - (a.chain?.seal.at ?? 0));
  const none = `No receipts are published for this commit's tree on ${remote}. Run \`waybill publish\` where it was checked.`;
  return (
    signed.find(({ chain, commit }) => chain?.seal.base === commit?.mergeBase) ??
    signed[0] ??
    results[0] ?? { problems: [none] }
  );
}
