import { readdirSync, readFileSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import type { Repository } from "../git/repository.ts";

/** Helpers to read files that may be missing, and to tell which paths are in the user's worktrees. */

function orElse<Value>(absent: Value, read: () => Value): Value {
  try {
    return read();
  } catch {
    return absent;
  }
}

export const realPath = (path: string) => orElse(resolve(path), () => realpathSync.native(path));
export const listing = (dir: string) => orElse([], () => readdirSync(dir).sort());
export const contentsOf = (file: string) => orElse("", () => new TextDecoder().decode(readFileSync(file)));

export const isInside = (dir: string, path: string) => `${path}/`.startsWith(`${dir}/`);

/** The linked worktrees that git has registered. */
export function linkedWorktrees({ commonDir }: Repository): string[] {
  return listing(join(commonDir, "worktrees")).flatMap((name) => {
    const admin = join(commonDir, "worktrees", name);
    const link = contentsOf(join(admin, "gitdir")).replace(/\n$/, "");
    return link ? [realPath(dirname(resolve(admin, link)))] : [];
  });
}

/** Every worktree of the repository. One that lies inside another comes before it. */
export function worktreesOf(repository: Repository): string[] {
  const { root, commonDir } = repository;
  const main = basename(commonDir) === ".git" ? [dirname(commonDir)] : [];
  return [...new Set([root, ...main, ...linkedWorktrees(repository)])].sort((a, b) => b.length - a.length);
}

/** Maps a path in one of the worktrees to the same place in `dir`. Undefined if it is in none. */
export function counterpart(worktrees: string[], dir: string, path: string): string | undefined {
  const worktree = isInside(dir, path) ? undefined : worktrees.find((root) => isInside(root, path));
  return worktree && dir + path.slice(worktree.length);
}
