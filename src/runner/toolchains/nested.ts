import { posix } from "node:path";
import type { TreeFiles } from "../tree-files.ts";
import { everyStep, planOf } from "./plan.ts";
import { foldersWith, isInTests } from "./source.ts";
import type { Detected } from "./toolchain.ts";

/** Projects below the root of a tree, whose tests the checks detected at the root may not run. */

const NOT_OURS = /(^|\/)(node_modules|vendor|third[-_]party|templates?|\.[^/]+)(\/|$)/;

export const isWithin = (path: string, folder: string) => path === folder || path.startsWith(`${folder}/`);

/** The folders below the root that hold one of these manifests, and a file that matches `holding`. */
export function projectsBelow(files: TreeFiles, manifests: string[], holding = /./): string[] {
  const holders = new Set<string>();
  for (const path of files.paths.filter((one) => holding.test(one))) {
    for (let at = posix.dirname(path); at !== "." && !holders.has(at); at = posix.dirname(at)) holders.add(at);
  }
  return [...new Set(manifests.flatMap((name) => foldersWith(files, name)))].filter(
    (folder) => holders.has(folder) && !isInTests(folder) && !NOT_OURS.test(folder),
  );
}

/** The outermost of `folders`, without those that a check's own script enters or names. */
export async function notReachedBy(found: Detected[], folders: string[], files: TreeFiles): Promise<string[]> {
  if (folders.length === 0) return [];
  const plans = await Promise.all(found.flatMap(({ checks }) => checks).map(({ command }) => planOf(command, files)));
  const reached = everyStep(plans.flat()).flatMap(({ folder, words }) => [
    folder,
    ...words.slice(1).map((word) => posix.join(folder, word.replace(/^--[\w-]+=/, ""))),
  ]);
  const left = [...new Set(folders)].filter((folder) => !reached.some((path) => isWithin(path, folder)));
  return left.filter((folder) => !left.some((other) => other !== folder && isWithin(folder, other))).sort();
}
