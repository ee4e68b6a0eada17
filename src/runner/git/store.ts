import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type Lock, tryLock } from "../../local/lock.ts";
import { sha256 } from "../../platform/crypto.ts";
import { isOrphan, type Repository } from "./repository.ts";
import { WorktreeCache } from "./snapshot/state.ts";

/** What stays in a repository's private object store, and for how long. */

const MINUTE = 60_000;
const MONTH = 30 * 24 * 60 * MINUTE;
const MOST_HELD = 20;
const LARGE_BYTES = 1 << 20;

/** How long an unreferenced object is safe from pruning, since the process that wrote it may be about to keep it. */
const graceFor = (bytes: number) => (bytes >= LARGE_BYTES ? MINUTE : 60 * MINUTE);

const namesIn = (dir: string) => (existsSync(dir) ? readdirSync(dir) : []);
/** A file's age in ms, or zero if another process has just removed it. */
const ageOf = (path: string) => Date.now() - (statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Date.now());

/** The folder that records kept trees, as one empty file for each name and tree, so that keeping needs no lock. */
const keptDir = ({ cache }: Repository) => join(cache, "kept");
const prefixOf = (name: string) => `${encodeURIComponent(name)}@`;

/** Keeps a tree's objects until `name` is dropped, or for 30 days. One name can keep several trees. */
export function keepTree(repository: Repository, name: string, tree: string): void {
  mkdirSync(keptDir(repository), { recursive: true, mode: 0o700 });
  writeFileSync(join(keptDir(repository), prefixOf(name) + tree), "");
}

export function dropTree(repository: Repository, name: string): void {
  for (const file of namesIn(keptDir(repository))) {
    if (file.startsWith(prefixOf(name))) rmSync(join(keptDir(repository), file), { force: true });
  }
}

/** Keeps a tree for a minute, since a snapshot may be replaced before the process that took it has kept it. */
export const keepBriefly = (repository: Repository, tree: string) => keepTree(repository, "recent", tree);

/**
 * Deletes unneeded objects, old configurations and orphaned caches. While a snapshot is being taken, objects are left
 * for the next call.
 */
export async function pruneStore(repository: Repository): Promise<void> {
  repository.ensureStore();
  const worktrees = WorktreeCache.all(repository);
  const locks: (Lock | null)[] = worktrees.map(({ lockFile }) => tryLock(lockFile));
  try {
    if (locks.every(Boolean)) await pruneObjects(repository, [...currentTrees(worktrees), ...keptTrees(repository)]);
  } finally {
    for (const lock of locks) lock?.release();
  }
  const configs = join(repository.cache, "configs");
  for (const file of namesIn(configs)) {
    if (ageOf(join(configs, file)) > MONTH) rmSync(join(configs, file), { force: true });
  }
  const caches = dirname(repository.cache);
  for (const cache of namesIn(caches).map((name) => join(caches, name))) {
    // Another repository's leftovers are no reason to fail this one's job.
    if (isOrphan(cache)) await rm(cache, { recursive: true, force: true }).catch(() => {});
  }
}

/** The tree of each worktree's last snapshot. Deletes the state of worktrees that no longer exist. */
function currentTrees(worktrees: WorktreeCache[]): string[] {
  return worktrees.flatMap((worktree) => {
    const state = worktree.read();
    if (!state || existsSync(state.root)) return state ? [state.tree] : [];
    rmSync(worktree.dir, { recursive: true, force: true });
    return [];
  });
}

/** The trees that are still kept. Deletes expired entries, and the oldest held trees beyond `MOST_HELD`. */
function keptTrees(repository: Repository): string[] {
  const dir = keptDir(repository);
  const newestFirst = namesIn(dir)
    .map((file) => ({ file, age: ageOf(join(dir, file)) }))
    .sort((a, b) => a.age - b.age);
  let held = 0;
  return newestFirst.flatMap(({ file, age }) => {
    const evicted = file.startsWith("held-") && ++held > MOST_HELD;
    if (!evicted && age <= (file.startsWith(prefixOf("recent")) ? MINUTE : MONTH))
      return [file.split("@")[1] as string];
    rmSync(join(dir, file), { force: true });
    return [];
  });
}

function isPastGrace(file: string): boolean {
  const stats = statSync(file, { throwIfNoEntry: false });
  return !!stats && Date.now() - stats.mtimeMs > graceFor(stats.size);
}

/** Deletes old loose objects that `trees` do not reach. `git prune` would walk the history of all the user's refs. */
async function pruneObjects({ git, objects, cache }: Repository, trees: string[]): Promise<void> {
  const old = namesIn(objects)
    .filter((folder) => /^[\da-f]{2}$/.test(folder))
    .flatMap((folder) => namesIn(join(objects, folder)).map((file) => `${folder}/${file}`))
    .filter((path) => isPastGrace(join(objects, path)));
  const roots = [...new Set(trees)].sort();
  const stampFile = join(cache, "pruned");
  const stampOf = (paths: string[]) => sha256([...roots, ...paths].join());
  if (old.length === 0 || (existsSync(stampFile) && readFileSync(stampFile, "utf8") === stampOf(old))) return;

  const walk = ["rev-list", "--objects", "--no-object-names", "--no-walk", "--missing=allow-any", "--ignore-missing"];
  const input = roots.map((tree) => `${tree}\n`).join("");
  const needed = new Set(roots.length ? (await git.text([...walk, "--stdin"], { input })).split("\n") : []);
  const isNeeded = (path: string) => needed.has(path.replace("/", ""));
  for (const path of old) {
    // Checks the age again: git touches an object instead of rewriting it, so one may have been reused in the walk.
    if (!isNeeded(path) && isPastGrace(join(objects, path))) rmSync(join(objects, path), { force: true });
  }
  writeFileSync(stampFile, stampOf(old.filter(isNeeded)));
}
