import { isUtf8 } from "node:buffer";
import { copyFileSync, writeFileSync } from "node:fs";
import { newId } from "../../../platform/crypto.ts";
import { type Git, GitFailure } from "../git.ts";
import { setEntries, withIndex } from "../index-file.ts";
import { bytesOf, folderOf, inputOf, type Name, textOf } from "../names.ts";
import type { Repository } from "../repository.ts";
import { SUBMODULE_MODE } from "../trees.ts";
import { attributesIn } from "./conversion.ts";
import { Disk, unreadable } from "./disk.ts";
import type { State, WorktreeCache } from "./state.ts";
import { isSparse, type Survey } from "./survey.ts";

/**
 * How recently a file must have changed for the next snapshot to read it again. git compares ctime, the one time that a
 * program cannot set back, in whole seconds. So a file that changed within a second and a clock tick of being read
 * could change again unseen.
 */
const RACY_MS = 1100;

/**
 * Settings for hashing files. A line-ending warning must not stop a run, and all objects must be loose so that the
 * store can remove them one by one.
 */
const HASHING = ["core.safecrlf=false", "core.bigFileThreshold=1024g", "core.looseCompression=1"];

/** Brings Waybill's index up to date. It is not written if nothing is stale. */
export async function update(repository: Repository, cache: WorktreeCache, last: State | null, found: Survey) {
  const { stamp } = found;
  if (last && found.stale?.size === 0) {
    if (stamp !== last.stamp) cache.write({ ...last, stamp });
    return { state: last, leftOut: [] };
  }
  const { root } = repository;
  const earlier = found.stale && last;
  const stale = found.stale ?? new Set([...found.tracked.entries.keys(), ...found.untracked]);
  const [disk, began] = [new Disk(root), Date.now()];
  const plan = planFor(stale, found, disk);

  const attributes = new Map(earlier?.attributes);
  for (const name of plan.read) {
    for (let folder = folderOf(name); !attributes.has(folder); folder = folderOf(folder)) {
      attributes.set(folder, attributesIn(root, folder));
    }
  }

  const index = newId("index");
  if (earlier) copyFileSync(cache.path(earlier.index), cache.path(index));
  const indexed = withIndex(repository.git, cache.path(index)).with({ config: HASHING });
  const removals = earlier ? plan.remove.map((name) => `0 ${"0".repeat(earlier.tree.length)}\t${name}`) : [];
  // Each git command rewrites the whole index, so a few entries, as is usual, are set by the one that reads the files.
  const isFew = removals.length === 0 && plan.reset.length <= 20 && plan.reset.every((line) => isUtf8(bytesOf(line)));
  if (!isFew) await setEntries(indexed, [...removals, ...plan.reset]);
  const refused = await readFiles(indexed, plan.read, isFew ? plan.reset : []);
  const tree = await indexed.text(["write-tree", "--missing-ok"]);

  const listing = earlier && !found.trackedChanged ? earlier.listing : newId("listing");
  if (listing !== earlier?.listing) writeFileSync(cache.path(listing), found.tracked.bytes, { flush: true });
  const settled = (names: Name[] = []) => names.filter((name) => !stale.has(name));
  const racy = plan.read.filter((name) => disk.changedSince(name, began - RACY_MS));
  const state: State = {
    root,
    tree,
    index,
    listing,
    stamp,
    conversion: found.conversion.digest,
    attributes: [...attributes],
    untracked: [...found.untracked],
    missing: [...settled(earlier?.missing), ...plan.missing],
    unsure: [...racy, ...plan.leftOut.keys(), ...refused],
    repositories: [...settled(earlier?.repositories), ...plan.repositories],
  };
  cache.write(state);
  const badNames = refused.map((name) => `${textOf(name)} (git does not allow this name: rename or ignore it)`);
  return { state, leftOut: [...plan.leftOut.values(), ...badNames] };
}

/**
 * Plans the index update for each stale path. Its entry is first reset to the user's, as `git add` would find it: that
 * decides the mode where the file system has none, and whether line endings are converted.
 */
function planFor(stale: Set<Name>, found: Survey, disk: Disk) {
  const { tracked, untracked } = found;
  const plan = {
    remove: [] as Name[],
    reset: [] as Name[],
    read: [] as Name[],
    missing: [] as Name[],
    repositories: [] as Name[],
    leftOut: new Map<Name, string>(),
  };
  for (const name of stale) {
    const entry = tracked.get(name);
    const kind = entry || untracked.has(name) ? disk.kindOf(name) : "absent";
    const isSubmodule = kind === "folder" && entry?.mode === SUBMODULE_MODE;
    const isRepository = kind === "folder" && (isSubmodule || untracked.has(name)) && disk.holdsRepository(name);
    const stays = kind === "file" || kind === "unreadable" || isSubmodule || isSparse(name, found, disk);

    if (entry && stays) plan.reset.push(`${entry.mode} ${entry.id}\t${name}`);
    else plan.remove.push(name);
    if (kind === "file" || isSubmodule || isRepository) plan.read.push(name);
    else if (!(entry && stays) && (entry || untracked.has(name))) plan.missing.push(name);
    if (isRepository) plan.repositories.push(name);
    if (kind === "unreadable") plan.leftOut.set(name, unreadable(textOf(name)));
    if (kind === "special")
      plan.leftOut.set(name, `${textOf(name)} (git cannot hold a pipe, socket or device: remove it)`);
  }
  return plan;
}

/** Hashes files into the index, after setting `entries`. Returns those whose names git refuses. */
async function readFiles(indexed: Git, names: Name[], entries: Name[]): Promise<Name[]> {
  const set = entries.flatMap((line) => ["--cacheinfo", textOf(line).replace(" ", ",").replace("\t", ",")]);
  const args = ["update-index", "--add", "--remove", "--replace", ...set, "-z", "--stdin"];
  // With sorted names, git only appends to its index, and reads each folder's attributes once.
  const { exitCode, stderr } = await indexed.run(args, { input: inputOf(names.toSorted()) });
  if (exitCode !== 0) throw new GitFailure(args, stderr);
  if (!stderr.includes("Ignoring path ")) return [];
  const held = new Set(await indexed.list(["ls-files", "-z"]));
  return names.filter((name) => !held.has(textOf(name)));
}
