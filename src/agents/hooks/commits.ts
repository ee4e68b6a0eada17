import { reflogOf } from "../../runner/git/base/history.ts";
import type { Git } from "../../runner/git/git.ts";
import type { Repository } from "../../runner/git/repository.ts";
import { recordedMoves } from "./writes.ts";

/** A session's commits, read from reflogs. Those that it pulled are not among them. */

const MAKES_COMMIT =
  /^(commit|cherry-pick|revert|am)\b|^[^:]*\((pick|reword|edit|squash|fixup|continue)\)|: Merge made/;
const MOST_ENTRIES = 500;

/** A session, and the time from which its commits count. */
export interface Stretch {
  session: string;
  since: number;
}

const seconds = (ms: number) => Math.floor(ms / 1000);

const listed = async (git: Git, ...args: string[]) =>
  (await git.text(["rev-list", ...args, "--"]).catch(() => "")).split("\n").filter(Boolean);

/** What a session's calls pushed to the default branch, or merged here. It may be from a worktree that is gone. */
async function commitsMoved(repository: Repository, stretch: Stretch): Promise<string[]> {
  const { userGit: git } = repository;
  const moves = recordedMoves(stretch, stretch.since);
  if (moves.length === 0) return [];
  const { defaultBranchOf } = await import("../../runner/git/base/default-branch.ts");
  const { name } = await defaultBranchOf(repository);
  const pushes = (await reflogOf(git, name, { most: MOST_ENTRIES })).flatMap(({ at, action, commit }, back) =>
    action === "update by push" && moves.some(({ from, to }) => at >= seconds(from) && at <= seconds(to))
      ? listed(git, `${name}@{${back + 1}}..${commit}`)
      : [],
  );
  const merged = listed(git, `--max-age=${seconds(stretch.since)}`, "HEAD", "--not", "--remotes");
  return (await Promise.all([...pushes, merged])).flat();
}

/** The commits that were made in a worktree during a stretch, and those that the session pushed or merged there. */
export async function commitsOf(repository: Repository, stretch: Stretch): Promise<string[]> {
  const made = (await reflogOf(repository.userGit, "HEAD", { most: MOST_ENTRIES }))
    .filter(({ at, action }) => at >= seconds(stretch.since) && MAKES_COMMIT.test(action))
    .map(({ commit }) => commit);
  return [...new Set([...made, ...(await commitsMoved(repository, stretch))])];
}

/** Those of `commits` that `tip` does not contain. */
async function missingFrom(git: Git, commits: string[], tip: string): Promise<string[]> {
  if (commits.length === 0) return [];
  const outside = new Set((await git.text(["rev-list", ...commits, "--not", tip, "--"])).split("\n"));
  return commits.filter((commit) => outside.has(commit));
}

/** Those of `commits` that `tip` contains. */
export async function containedIn(git: Git, commits: string[], tip: string): Promise<string[]> {
  const missing = await missingFrom(git, commits, tip);
  return commits.filter((commit) => !missing.includes(commit));
}

/** The newest commit that those of `commits` in `tip` were built on, and that has none of them. Undefined if none is. */
export async function commitBefore(git: Git, commits: string[], tip: string): Promise<string | undefined> {
  const own = await containedIn(git, commits, tip);
  if (own.length === 0) return undefined;
  const parents = await listed(git, "--no-walk", ...own.map((commit) => `${commit}^@`));
  const before: string[] = [];
  for (const parent of parents.filter((commit) => !own.includes(commit)))
    if ((await containedIn(git, own, parent)).length === 0) before.push(parent);
  return before.length > 0 ? (await git.text(["merge-base", "--independent", ...before])).split("\n")[0] : undefined;
}

/** Whether a branch has gone from one commit to another by `commits` alone. */
export async function movedOnlyBy(git: Git, commits: string[], from: string, to: string): Promise<boolean> {
  return (await listed(git, `${from}..${to}`)).every((commit) => commits.includes(commit));
}

/** The branches, local and remote, that hold one of `commits` which HEAD does not. */
export async function branchesLeftWith(git: Git, commits: string[]): Promise<string[]> {
  const holding = (await missingFrom(git, commits, "HEAD")).map((commit) => `--contains=${commit}`);
  if (holding.length === 0) return [];
  const format = "--format=%(if)%(symref)%(then)%(else)%(refname:short)%(end)";
  return (await git.text(["for-each-ref", format, ...holding, "refs/heads", "refs/remotes"]))
    .split("\n")
    .filter(Boolean);
}
