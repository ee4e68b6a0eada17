import { constants, copyFileSync, mkdirSync, readlinkSync, type Stats, symlinkSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { counterpart, isInside, realPath, worktreesOf } from "../environment/worktrees.ts";
import type { Repository } from "../git/repository.ts";
import { hasStamp, parentOf, pathOf, remove, type Stamp, stampOf, statOf, textOf } from "./files.ts";

/** Makes the real folders down to `name`. False where a file or a link is in the way. */
function makeFolder(dir: string, name: string, made: Set<string>): boolean {
  if (made.has(name)) return true;
  if (!makeFolder(dir, parentOf(name), made)) return false;
  const stat = statOf(dir, name);
  if (stat && !stat.isDirectory()) return false;
  if (!stat) mkdirSync(pathOf(dir, name));
  made.add(name);
  return true;
}

/** Where a copied link is to point. One into a checkout, as workspaces and `npm link` make, points into `dir`. */
function targetFor(root: string, worktrees: string[], dir: string, name: string): string {
  const target = readlinkSync(pathOf(root, name));
  const path = join(root, textOf(name));
  const absolute = resolve(realPath(dirname(path)), target);
  const real = realPath(absolute);
  const staysRight = isInside(root, resolve(dirname(path), target)) && !target.startsWith("/");
  return staysRight ? target : (counterpart(worktrees, dir, real) ?? absolute);
}

/** Copies the user's files to `dir`, and gives the names written. No link in `dir` is followed. */
export function copyInto(
  repository: Repository,
  dir: string,
  files: Iterable<[string, Stats]>,
  { replace = false } = {},
): string[] {
  const { root } = repository;
  const worktrees = worktreesOf(repository);
  const folders = new Set([""]);
  const written: string[] = [];
  for (const [name, stat] of files) {
    if (stat.isDirectory()) makeFolder(dir, name, folders);
    else if (makeFolder(dir, parentOf(name), folders)) {
      const existing = statOf(dir, name);
      if (existing && (!replace || existing.isDirectory())) continue;
      if (existing) remove(dir, name);
      if (stat.isSymbolicLink()) symlinkSync(targetFor(root, worktrees, dir, name), pathOf(dir, name));
      else if (stat.isFile()) copyFileSync(pathOf(root, name), pathOf(dir, name), constants.COPYFILE_FICLONE);
      else continue;
      written.push(name);
    }
  }
  return written;
}

export type CopyRecord = [name: string, stamps: { source: Stamp; copy: Stamp }][];

/** The files that the `copy` setting names, and which of them a slot already holds. */
export class Copies {
  readonly #stamps: Map<string, CopyRecord[0][1]>;

  constructor(
    readonly files: Map<string, Stats>,
    record: CopyRecord | null,
  ) {
    this.#stamps = new Map(record?.filter(([name, { source }]) => hasStamp(files.get(name), source)));
  }

  /** Whether this is an untouched copy of the user's file as it is now. */
  holds(name: string, stat: Stats | undefined): boolean {
    return hasStamp(stat, this.#stamps.get(name)?.copy);
  }

  write(repository: Repository, dir: string, wanted: (name: string) => boolean): CopyRecord {
    const files = [...this.files].filter(([name]) => wanted(name));
    for (const name of copyInto(repository, dir, files)) {
      const [source, copy] = [this.files.get(name), statOf(dir, name)];
      if (source && copy) this.#stamps.set(name, { source: stampOf(source), copy: stampOf(copy) });
    }
    return [...this.#stamps];
  }
}
