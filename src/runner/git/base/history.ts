import { Problem } from "../../../platform/errors.ts";
import type { Git } from "../git.ts";

/** Queries on commit history. */

/** The commit that a revision names, or null. The revision is never taken for an option. */
export async function commitOf(git: Git, revision: string): Promise<string | null> {
  if (revision.includes("\0")) return null;
  const { stdout } = await git.run(["rev-parse", "--quiet", "--verify", "--end-of-options", `${revision}^{commit}`]);
  return /^([\da-f]{40,64})\n$/.exec(stdout.toString())?.[1] ?? null;
}

/** The merge-base of two commits. Null if they share no history here, or if one of them is missing. */
export async function commonAncestor(git: Git, a: string, b: string): Promise<string | null> {
  if (a === b) return a;
  const { exitCode, stdout } = await git.run(["merge-base", "--end-of-options", a, b]);
  return exitCode === 0 ? stdout.toString().trim() : null;
}

export const isAncestor = async (git: Git, a: string, b: string) => (await commonAncestor(git, a, b)) === a;

export async function mergeBase(git: Git, a: string, b: string): Promise<string> {
  const found = await commonAncestor(git, a, b);
  if (found) return found;
  const advice = "In a shallow clone, run `git fetch --unshallow`.";
  throw new Problem("invalid", `${a} and ${b} share no history here. ${advice}`);
}

/** A ref's log, newest first, with each entry's time in seconds. Empty where git keeps none. */
export async function reflogOf(git: Git, ref: string, { most }: { most?: number } = {}) {
  const format = ["--no-show-signature", "--date=unix", "--format=%H %gd %gs"];
  const { stdout } = await git.run(["log", "--walk-reflogs", ...format, ...(most ? [`-${most}`] : []), ref, "--"]);
  const entries = stdout.toString().matchAll(/^([\da-f]+) \S*@\{(\d+)\} (.*)$/gm);
  return Array.from(entries, ([, commit = "", at, action = ""]) => ({ commit, at: Number(at), action }));
}
