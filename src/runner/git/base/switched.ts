import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import type { Pinned } from "../../../protocol/evidence.ts";
import type { Repository } from "../repository.ts";
import { isAncestor, reflogOf } from "./history.ts";
import { findBranch, readRefs, USUAL_NAMES } from "./refs.ts";

/** The branch or commit that is checked out, if that is no longer the line of work on which the run began. */
export async function switchedTo(
  repository: Repository,
  pinned: Pinned,
  startBranch: string | null,
): Promise<string | undefined> {
  const git = repository.userGit;
  const refs = await readRefs(git);
  const { branch, head } = refs;
  if (startBranch ? branch === startBranch || isRebasing(repository, startBranch) : !branch && head === pinned.head) {
    return undefined;
  }
  const start = findBranch(refs, startBranch ? [`refs/heads/${startBranch}`] : []);
  const tip = start?.commit ?? pinned.head;
  const [moves, ownLog, holdsTip, tipIsInBase] = await Promise.all([
    reflogOf(git, "HEAD"),
    start ? reflogOf(git, start.ref) : null,
    isAncestor(git, tip, head),
    isAncestor(git, tip, pinned.base),
  ]);
  if (
    moves.some(({ action }) => !start && action === `Branch: renamed refs/heads/${startBranch} to refs/heads/${branch}`)
  ) {
    return undefined;
  }

  // Containing the start branch's tip proves it is the same work only if that branch has commits of its own.
  const hasCommits = !tipIsInBase && (!ownLog || ownLog.some(({ action }) => /^(commit|cherry-pick)/.test(action)));
  if (holdsTip && hasCommits) return undefined;
  const isOwnLine = branch ? !isDefault(branch, pinned) : !startBranch;
  if (isOwnLine && (moves.length ? wasCutFromWork(moves, startBranch, pinned.head) : holdsTip)) return undefined;
  return branch ?? head.slice(0, 12);
}

const isDefault = (branch: string, { defaultBranch }: Pinned) =>
  [...USUAL_NAMES, defaultBranch, defaultBranch.replace(/^[^/]+\//, "")].includes(branch);

const isRebasing = ({ gitDir }: Repository, branch: string) =>
  ["rebase-merge", "rebase-apply"]
    .map((dir) => join(gitDir, dir, "head-name"))
    .some((file) => existsSync(file) && readFileSync(file, "utf8").trim() === `refs/heads/${branch}`);

/** Whether every checkout since the run's start stayed on its commit, as `git switch -c` does. */
function wasCutFromWork(moves: { commit: string; action: string }[], startBranch: string | null, startHead: string) {
  for (const [at, { commit, action }] of moves.entries()) {
    if (!startBranch && commit === startHead) return true;
    const from = /^checkout: moving from (\S+) to /.exec(action)?.[1];
    if (from && commit !== moves[at + 1]?.commit) return false;
    if (from && from === startBranch) return true;
  }
  return false;
}
