import { readFileSync } from "node:fs";
import type { Git } from "../git.ts";
import { withIndex } from "../index-file.ts";
import { fieldsOf, folderOf, type Name } from "../names.ts";
import type { Repository } from "../repository.ts";
import { SUBMODULE_MODE } from "../trees.ts";
import { attributesIn, conversionOf } from "./conversion.ts";
import { Disk } from "./disk.ts";
import { indexStamp, Listing } from "./listing.ts";
import type { State, WorktreeCache } from "./state.ts";
import { untrackedIn } from "./untracked.ts";

/** A worktree's current state, compared with its last snapshot. */
export interface Survey {
  tracked: Listing;
  trackedChanged: boolean;
  stamp: string;
  untracked: Set<Name>;
  conversion: { digest: string; ignoresCase: boolean };
  /** The paths whose entries may be out of date, or null for all. */
  stale: Set<Name> | null;
  flattened: string[];
  leftOut: string[];
}

/** Finds what may have changed. It hashes no file, and writes nothing. */
export async function survey(
  repository: Repository,
  cache: WorktreeCache,
  last: State | null,
  isReport?: (path: string) => boolean,
): Promise<Survey> {
  const { git, root } = repository;
  const stamp = indexStamp(repository.gitDir);
  const asked = Promise.all([
    last && touchedFiles(withIndex(git, cache.path(last.index))),
    untrackedIn(repository, isReport),
    last?.stamp === stamp ? null : Listing.read(git),
    conversionOf(repository),
  ]);
  const sameAttributes = last?.attributes.every(([folder, digest]) => attributesIn(root, folder) === digest);
  const [touched, { names, ...remarks }, listed, conversion] = await asked;
  const wasTracked = new Listing(last ? readFileSync(cache.path(last.listing)) : Buffer.alloc(0));
  const tracked = listed ?? wasTracked;
  const untracked = new Set(names);
  const found = { ...remarks, tracked, stamp, untracked, conversion };
  if (!last || !touched || !sameAttributes || last.conversion !== conversion.digest) {
    return { ...found, trackedChanged: true, stale: null };
  }

  const disk = new Disk(root);
  const restaged = tracked.differences(wasTracked);
  const wasUntracked = new Set(last.untracked);
  const isStillSparse = ({ name, entry, deleted }: Touched) =>
    deleted && isSparse(name, found, disk) && entry === `${tracked.get(name)?.mode} ${tracked.get(name)?.id}`;
  const isBack = (name: Name) => {
    const kind = disk.kindOf(name);
    if (kind === "absent") return isSparse(name, found, disk);
    return kind !== "folder" || tracked.get(name)?.mode === SUBMODULE_MODE;
  };
  const stale = new Set([
    ...touched.filter((file) => !isStillSparse(file)).map(({ name }) => name),
    ...restaged,
    ...names.filter((name) => !wasUntracked.has(name)),
    ...last.untracked.filter((name) => !untracked.has(name)),
    ...last.missing.filter(isBack),
    ...last.repositories.filter((name) => !disk.holdsRepository(name)),
    ...last.unsure,
  ]);
  return { ...found, trackedChanged: restaged.length > 0, stale };
}

/** Whether a sparse checkout leaves this file off the disk, and no new file has taken the place of its folder. */
export function isSparse(name: Name, { tracked, untracked }: Pick<Survey, "tracked" | "untracked">, disk: Disk) {
  if (!tracked.get(name)?.sparse || disk.kindOf(name) !== "absent") return false;
  for (let folder = folderOf(name); folder; folder = folderOf(folder)) {
    if (untracked.has(folder.slice(0, -1))) return false;
  }
  return true;
}

interface Touched {
  name: Name;
  /** `<mode> <id>` in Waybill's index. */
  entry: string;
  deleted: boolean;
}

/**
 * The entries of an index whose files no longer have the size, times and inode that it recorded. Null if git could
 * not tell: it passes over a path that it cannot look at, with only a message.
 */
async function touchedFiles(indexed: Git): Promise<Touched[] | null> {
  const { exitCode, stdout, stderr } = await indexed
    .with({ env: { LC_ALL: "C" } })
    .run(["diff-files", "--raw", "-z", "--no-renames", "--ignore-submodules=dirty"]);
  if (exitCode !== 0 || /^(?!warning: ).*: /m.test(stderr)) return null;
  const fields = fieldsOf(stdout);
  return Array.from({ length: fields.length / 2 }, (_, at) => {
    const [mode, , id, , status] = (fields[2 * at] as string).slice(1).split(" ");
    return { name: fields[2 * at + 1] as Name, entry: `${mode} ${id}`, deleted: status === "D" };
  });
}
