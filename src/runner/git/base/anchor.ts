import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { z } from "zod";
import { writeJson } from "../../../local/files.ts";
import { waitForLock } from "../../../local/lock.ts";
import { messageOf, Problem } from "../../../platform/errors.ts";
import { type ClearedTree, objectId } from "../../../protocol/evidence.ts";
import type { Git } from "../git.ts";
import type { Repository } from "../repository.ts";
import { commonAncestor, isAncestor, mergeBase } from "./history.ts";

/**
 * The anchor is the last trusted commit of a repository with no remote, where anybody can commit to the default branch,
 * so its tip proves nothing. It starts as the first run's base, and moves only to commits whose trees were verified or
 * accepted.
 */
const Anchor = z.object({ version: z.literal(1), branch: z.string(), commit: objectId, tree: objectId });
export type Anchor = z.infer<typeof Anchor>;

const anchorFile = ({ commonDir }: Repository) => join(commonDir, "waybill", "anchor.json");

export const howToStartOver = (repository: Repository) =>
  `Choose a base with --base, or, if you trust the default branch as it stands, delete ${anchorFile(repository)}.`;

export function readAnchor(repository: Repository): Anchor | null {
  if (!existsSync(anchorFile(repository))) return null;
  try {
    return Anchor.parse(JSON.parse(readFileSync(anchorFile(repository), "utf8")));
  } catch {
    throw new Problem("invalid", `The record of the last trusted commit cannot be read. ${howToStartOver(repository)}`);
  }
}

/** Moves the anchor. Returns false and writes nothing if another run has moved it since `from` was read. */
export async function moveAnchor(repository: Repository, from: Anchor | null, to: Omit<Anchor, "version">) {
  const lock = await waitForLock(join(repository.cache, "anchor.lock"), repository.git.settings.signal);
  try {
    if (readAnchor(repository)?.commit !== from?.commit) return false;
    writeJson(anchorFile(repository), { version: 1, ...to });
    return true;
  } catch (error) {
    if (error instanceof Problem) throw error;
    const advice = "Run Waybill where it may write there, or choose a base with --base.";
    throw new Problem(
      "invalid",
      `With no remote, the base is recorded in the git folder: ${messageOf(error)}. ${advice}`,
    );
  } finally {
    lock.release();
  }
}

interface Position {
  head: string;
  /** The tip of the local default branch. */
  tip: string;
  cleared: ClearedTree[];
}

/** Returns the base for `head`, its fork point from the default branch, and whether to move the anchor to the base. */
export async function localBase(repository: Repository, anchor: Anchor | null, { head, tip, cleared }: Position) {
  const git = repository.userGit;
  const [fork, start] = await Promise.all([
    mergeBase(git, head, tip),
    anchor && commonAncestor(git, anchor.commit, head),
  ]);
  if (!anchor) return { base: fork, fork, moves: true };
  const newest = start === fork ? null : await newestCleared(git, anchor, { start, fork, cleared });
  if (newest) {
    const moves = start === anchor.commit || !(await isAncestor(git, anchor.commit, tip));
    return { base: newest, fork, moves };
  }
  if (start) return { base: start, fork, moves: false };
  throw new Problem(
    "conflict",
    `The last trusted commit, ${anchor.commit.slice(0, 12)}, is gone or shares no history with this one, as after ` +
      `history is rewritten. ${howToStartOver(repository)}`,
  );
}

/** The newest commit after `start`, up to `fork`, that is reached by a chain of verified or accepted trees. */
async function newestCleared(
  git: Git,
  anchor: Anchor,
  { start, fork, cleared }: { start: string | null; fork: string; cleared: ClearedTree[] },
): Promise<string | null> {
  const trees = new Set<string>();
  const trust = (commit: string | null) => {
    for (const { base, tree } of cleared) if (base === commit) trees.add(tree);
  };
  trust(anchor.commit);
  trust(start);
  // Rewording or squashing gives the anchor's own tree another commit.
  if (start !== anchor.commit) trees.add(anchor.tree);
  if (trees.size === 0) return null;

  const range = start ? [fork, `^${start}`] : [fork];
  const log = await git.text(["rev-list", "--topo-order", "--reverse", "--format=%H %T", ...range, "--"]);
  let newest: string | null = null;
  for (const [, commit = "", tree = ""] of log.matchAll(/^([\da-f]+) ([\da-f]+)$/gm)) {
    if (!trees.has(tree)) continue;
    newest = commit;
    trust(commit);
  }
  return newest;
}
