import type { Git } from "../../runner/git/git.ts";

/** The commits that a session has made, read from its worktree's reflog. Those that it pulled are not among them. */

const MAKES_COMMIT =
  /^(commit|cherry-pick|revert|am)\b|^[^:]*\((pick|reword|edit|squash|fixup|continue)\)|: Merge made/;
const MOST_ENTRIES = 500;

/** The commits made in a worktree since a time, oldest first. */
export async function commitsSince(git: Git, since: number): Promise<string[]> {
  const { stdout } = await git.run([
    "log",
    "-g",
    `-${MOST_ENTRIES}`,
    "--date=unix",
    "--format=%H %gd %gs",
    "HEAD",
    "--",
  ]);
  return [...stdout.toString().matchAll(/^(\w+) \S*@\{(\d+)\} (.*)$/gm)]
    .filter(([, , at, action = ""]) => Number(at) >= Math.floor(since / 1000) && MAKES_COMMIT.test(action))
    .map(([, commit]) => commit as string)
    .reverse();
}

/** The commit just before the first of `commits` that `tip` contains. Undefined if it contains none. */
export async function commitBefore(git: Git, commits: string[], tip: string): Promise<string | undefined> {
  if (commits.length === 0) return undefined;
  const outside = new Set((await git.text(["rev-list", ...commits, "--not", tip, "--"])).split("\n"));
  const first = commits.find((commit) => !outside.has(commit));
  return first && git.text(["rev-parse", "--verify", `${first}^`]).catch(() => undefined);
}

/** The branches that hold one of `commits` and are not part of HEAD. */
export async function branchesLeftWith(git: Git, commits: string[]): Promise<string[]> {
  if (commits.length === 0) return [];
  const holding = commits.map((commit) => `--contains=${commit}`);
  const names = await git.text([
    "for-each-ref",
    "--format=%(refname:short)",
    "--no-merged=HEAD",
    ...holding,
    "refs/heads",
  ]);
  return names.split("\n").filter(Boolean);
}
