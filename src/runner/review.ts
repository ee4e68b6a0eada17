import { posix } from "node:path";
import { structuredPatch } from "diff";
import { privateKeySpans } from "../platform/private-keys.ts";
import type { FileDiff } from "../protocol/review.ts";
import type { Git } from "./git/git.ts";
import { type Change, readObjects, SUBMODULE_MODE } from "./git/trees.ts";

/** A change's diff for a person to read: protected files first, and within a size that a run can store. */

const MOST_FILES = 100;
const MOST_CHARACTERS = 150_000;
const MOST_IN_ONE_FILE = 40_000;
const LARGEST_FILE_BYTES = 2_000_000;
const LONGEST_LINE = 1000;
const TIMEOUT_MS = 1000;
const LOCKFILE = /[.-](lock\w*|sum)(\.\w+)?$/;

type Mask = (text: string, length: number) => string;

/** A line of base64, or a long run of it. Code that stands between a key's lines is still shown. */
const KEY_TEXT = /^[A-Za-z0-9+/=]+$|[A-Za-z0-9+/=]{24,}/gm;

/** Masks private keys. A key spans several lines, and each is masked separately to preserve line numbers. */
const maskKeys = (text: string) =>
  privateKeySpans(text).reduceRight(
    (masked, [start, end]) =>
      masked.slice(0, start) + masked.slice(start, end).replace(KEY_TEXT, "[masked]") + masked.slice(end),
    text,
  );

function hunksOf(before: Buffer, after: Buffer, mask: Mask): Pick<FileDiff, "hunks" | "note"> {
  if ([before, after].some((bytes) => bytes.includes(0))) return { hunks: [], note: "A binary file." };
  const [old, now] = [before, after].map((bytes) => maskKeys(new TextDecoder().decode(bytes))) as [string, string];
  const options = { context: 3, stripTrailingCr: true, timeout: TIMEOUT_MS };
  const patch =
    old.length + now.length > LARGEST_FILE_BYTES ? undefined : structuredPatch("", "", old, now, "", "", options);
  if (!patch) return { hunks: [], note: "Too large to show." };
  if (patch.hunks.length === 0) return { hunks: [], note: "No line differs." };
  const hunks = patch.hunks.map(({ oldStart, newStart, lines }) => ({
    oldStart,
    newStart,
    lines: lines.filter((line) => !line.startsWith("\\")).map((line) => mask(line, LONGEST_LINE)),
  }));
  return { hunks };
}

/** The first lines of a file's hunks that fit in `room` characters. */
function cutTo(room: number, { hunks, note }: Pick<FileDiff, "hunks" | "note">) {
  let [used, left] = [0, 0];
  const fits = (line: string) => {
    used += line.length + 4;
    if (used > room) left++;
    return used <= room;
  };
  const kept = hunks
    .map((hunk) => ({ ...hunk, lines: hunk.lines.filter(fits) }))
    .filter(({ lines }) => lines.length > 0);
  return { used: Math.min(used, room), hunks: kept, note: left ? `${left} more lines are not shown.` : note };
}

/** Detects renames: merges a deleted file with an added one that has the same contents, or else the same name. */
function withMoves(changes: Change[]): (Change & { from?: string })[] {
  const deleted = new Set(changes.filter(({ after }) => !after).slice(0, MOST_FILES));
  const moves = new Map<Change, Change>();
  for (const added of changes.filter(({ before }) => !before).slice(0, MOST_FILES)) {
    const origin =
      [...deleted].find(({ before }) => before?.id === added.after?.id) ??
      [...deleted].find(({ path }) => posix.basename(path) === posix.basename(added.path));
    if (origin && deleted.delete(origin)) moves.set(added, origin);
  }
  const origins = new Set(moves.values());
  return changes
    .filter((change) => !origins.has(change))
    .map((change) => ({
      ...change,
      from: moves.get(change)?.path,
      before: moves.get(change)?.before ?? change.before,
    }));
}

export async function diffForReview(
  git: Git,
  changes: Change[],
  protectedPaths: string[],
  mask: Mask,
): Promise<FileDiff[]> {
  const guarded = new Set<string | undefined>(protectedPaths);
  const isProtected = ({ path, from }: { path: string; from?: string }) => guarded.has(path) || guarded.has(from);
  // Protected files that the base had come first, since a person has to decide on those. Lockfiles come last.
  const rank = (change: Change) => (LOCKFILE.test(change.path) ? 3 : !isProtected(change) ? 2 : change.before ? 0 : 1);
  const shown = withMoves(changes)
    .toSorted((a, b) => rank(a) - rank(b))
    .slice(0, MOST_FILES);
  const sides = shown.flatMap(({ before, after }) => [before, after]);
  const blobs = sides.flatMap((entry) => (entry && entry.mode !== SUBMODULE_MODE ? entry.id : []));
  const read = await readObjects(git, blobs);
  const contents = sides.map((entry) =>
    Buffer.from(
      entry?.mode === SUBMODULE_MODE ? `Submodule at ${entry.id}\n` : (entry && read[blobs.indexOf(entry.id)]) || "",
    ),
  );
  let room = MOST_CHARACTERS;
  return shown.map(({ path, from, before, after }, at): FileDiff => {
    const whole = hunksOf(contents[2 * at] as Buffer, contents[2 * at + 1] as Buffer, mask);
    const { used, hunks, note } = cutTo(Math.min(room, MOST_IN_ONE_FILE), whole);
    room -= used;
    const mode =
      before && after && before.mode !== after.mode && `Its mode changed from ${before.mode} to ${after.mode}.`;
    const status = !before ? "added" : after ? "edited" : "deleted";
    return {
      path,
      status,
      from,
      protected: isProtected({ path, from }),
      hunks,
      note: [mode, note].filter(Boolean).join(" ") || undefined,
    };
  });
}
