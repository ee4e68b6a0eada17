import { reflogOf } from "../../runner/git/base/history.ts";
import type { Git } from "../../runner/git/git.ts";

/** The commits that a session has made, read from its worktree's reflog. Those that it pulled are not among them. */

const MAKES_COMMIT =
  /^(commit|cherry-pick|revert|am)\b|^[^:]*\((pick|reword|edit|squash|fixup|continue)\)|: Merge made/;
const MOST_ENTRIES = 500;

/** The commits made in a worktree since a time, oldest first. */
export async function commitsSince(git: Git, since: number): Promise<string[]> {
  return (await reflogOf(git, "HEAD", { most: MOST_ENTRIES }))
    .filter(({ at, action }) => at >= Math.floor(since / 1000) && MAKES_COMMIT.test(action))
    .map(({ commit }) => commit)
    .reverse();
}

/** Those of `commits` that `tip` does not contain. */
async function missingFrom(git: Git, commits: string[], tip: string): Promise<string[]> {
  if (commits.length === 0) return [];
  const outside = new Set((await git.text(["rev-list", ...commits, "--not", tip, "--"])).split("\n"));
  return commits.filter((commit) => outside.has(commit));
}

/** The commit just before the first of `commits` that `tip` contains. Undefined if it contains none. */
export async function commitBefore(git: Git, commits: string[], tip: string): Promise<string | undefined> {
  const missing = await missingFrom(git, commits, tip);
  const first = commits.find((commit) => !missing.includes(commit));
  return first && git.text(["rev-parse", "--verify", `${first}^`]).catch(() => undefined);
}

/** Whether a branch has gone from one commit to another by `commits` alone. */
export async function movedOnlyBy(git: Git, commits: string[], from: string, to: string): Promise<boolean> {
  const between = await git.text(["rev-list", "--first-parent", `${from}..${to}`, "--"]);
  return between.split("\n").every((commit) => commits.includes(commit));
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
