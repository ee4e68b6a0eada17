import { readFileSync } from "node:fs";
import { type Git, GitFailure } from "../git.ts";
import { withIndex } from "../index-file.ts";
import { fieldsOf, type Name } from "../names.ts";
import type { Repository } from "../repository.ts";
import { SUBMODULE_MODE } from "../trees.ts";
import { attributesIn, conversionOf } from "./conversion.ts";
import { Disk, unreadable } from "./disk.ts";
import { Listing } from "./listing.ts";
import type { State, WorktreeCache } from "./state.ts";
import { untrackedIn } from "./untracked.ts";

/** A worktree as it is now, beside its last snapshot. */
export interface Survey {
  tracked: Listing;
  trackedChanged: boolean;
  untracked: Set<Name>;
  conversion: { digest: string; ignoresCase: boolean };
  /** The paths whose entries may be out of date, or null for all. */
  stale: Set<Name> | null;
  flattened: string[];
  leftOut: string[];
}

/** Finds what may have changed. It reads no file's contents, and writes nothing. */
export async function survey(
  repository: Repository,
  cache: WorktreeCache,
  last: State | null,
  isReport?: (path: string) => boolean,
): Promise<Survey> {
  const { git, root } = repository;
  const asked = Promise.all([
    last ? touchedFiles(withIndex(git, cache.path(last.index))) : { touched: [], leftOut: [] },
    untrackedIn(repository, isReport),
    Listing.read(git),
    conversionOf(repository),
  ]);
  const sameAttributes = last?.attributes.every(([folder, digest]) => attributesIn(root, folder) === digest);
  const [{ touched, leftOut }, others, tracked, conversion] = await asked;
  const untracked = new Set(others.names);
  const found = {
    tracked,
    untracked,
    conversion,
    flattened: others.flattened,
    leftOut: [...leftOut, ...others.leftOut],
  };
  if (!last || !sameAttributes || last.conversion !== conversion.digest) {
    return { ...found, trackedChanged: true, stale: null };
  }

  const disk = new Disk(root);
  const restaged = tracked.differences(new Listing(readFileSync(cache.path(last.listing))));
  const wasUntracked = new Set(last.untracked);
  const isStillSparse = ({ name, entry, deleted }: Touched) => {
    const own = deleted ? tracked.get(name) : undefined;
    return own?.sparse && entry === `${own.mode} ${own.id}` && disk.kindOf(name) === "absent";
  };
  const isBack = (name: Name) => {
    const kind = disk.kindOf(name);
    return kind !== "absent" && (kind !== "folder" || tracked.get(name)?.mode === SUBMODULE_MODE);
  };
  const stale = new Set([
    ...touched.filter((file) => !isStillSparse(file)).map(({ name }) => name),
    ...restaged,
    ...others.names.filter((name) => !wasUntracked.has(name)),
    ...last.untracked.filter((name) => !untracked.has(name)),
    ...last.missing.filter(isBack),
    ...last.repositories.filter((name) => !disk.holdsRepository(name)),
    ...last.unsure,
  ]);
  return { ...found, trackedChanged: restaged.length > 0, stale };
}

interface Touched {
  name: Name;
  /** `<mode> <id>` in Waybill's index. */
  entry: string;
  deleted: boolean;
}

/** The entries of an index whose files no longer have the size, times and inode that it recorded. */
async function touchedFiles(indexed: Git): Promise<{ touched: Touched[]; leftOut: string[] }> {
  const args = ["diff-files", "--raw", "-z", "--no-renames", "--ignore-submodules=dirty"];
  const { exitCode, stdout, stderr } = await indexed
    .with({ env: { LC_ALL: "C" }, config: ["core.safecrlf=false"] })
    .run(args);
  if (exitCode !== 0) throw new GitFailure(args, stderr);
  const fields = fieldsOf(stdout);
  const touched = Array.from({ length: fields.length / 2 }, (_, at) => {
    const [mode, , id, , status] = (fields[2 * at] as string).slice(1).split(" ");
    return { name: fields[2 * at + 1] as Name, entry: `${mode} ${id}`, deleted: status === "D" };
  });
  // git passes over a file that it cannot look at, with only this message.
  const denied = stderr.matchAll(/^(?!warning: |error: )(.*): Permission denied$/gm);
  return { touched, leftOut: Array.from(denied, ([, path = ""]) => unreadable(path)) };
}
