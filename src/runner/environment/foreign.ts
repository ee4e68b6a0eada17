import { existsSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { programFinder, wordsOf } from "./tools.ts";
import { isPythonEnvironment } from "./variables.ts";
import { contentsOf, counterpart, realPath } from "./worktrees.ts";

/** Ways in which a check can reach another copy of the project than the one in scratch. */

/** A tree in scratch, and the other places that hold a copy of the project. */
export interface ProjectPaths {
  /** The user's checkout. */
  root: string;
  dir: string;
  /** The tree's files. */
  paths: string[];
  worktrees: string[];
  /** The Python environment of the user's checkout. */
  venv?: string;
}

/** A program on PATH that is a link to one of the project's files in a checkout, as `npm link` makes. */
export function foreignProgram(
  { dir, worktrees }: ProjectPaths,
  env: NodeJS.ProcessEnv,
  command: string,
): string | undefined {
  const scripts = /\b(npm|pnpm|yarn|bun)\b/.test(command) ? Object.values(manifestIn(dir).scripts ?? {}) : [];
  const find = programFinder({ PATH: `${join(dir, "node_modules", ".bin")}:${env.PATH}` });
  const steps = [command, ...scripts].flatMap((text) => String(text).split(/[;&|(\n]/));
  return steps
    .flatMap((step) => wordsOf(step.replace(/^\s*(\w+=\S*\s+)*/, "")).slice(0, 1))
    .flatMap((name) => find(name) ?? [])
    .map(realPath)
    .find((path) => counterpart(worktrees, dir, path) && !isPythonEnvironment(dirname(dirname(path))));
}

function manifestIn(dir: string): {
  name?: unknown;
  scripts?: object;
  dependencies?: object;
  devDependencies?: object;
} {
  try {
    return JSON.parse(contentsOf(join(dir, "package.json"))) ?? {};
  } catch {
    return {};
  }
}

/**
 * Finds one of the tree's own packages in a node_modules above scratch, where Node looks when scratch has none. It
 * counts if it is a link to a checkout, or if the tree depends on it. Any other merely shares the name.
 */
export function foreignNodeCode({ dir, paths, worktrees }: ProjectPaths): string | undefined {
  const outer: string[] = [];
  for (let at = dir; at !== dirname(at); at = dirname(at)) {
    if (existsSync(join(dirname(at), "node_modules"))) outer.push(join(dirname(at), "node_modules"));
  }
  if (outer.length === 0) return undefined;
  const manifests = paths
    .filter((path) => basename(path) === "package.json")
    .map((path) => manifestIn(join(dir, dirname(path))));
  const needed = new Set(
    manifests.flatMap((manifest) => Object.keys({ ...manifest.dependencies, ...manifest.devDependencies })),
  );
  const isLinked = (path: string) => realPath(path) !== path && counterpart(worktrees, dir, realPath(path));
  const isInstalled = (name: string) =>
    paths.some(
      (path) => basename(path) === "package.json" && existsSync(join(dir, dirname(path), "node_modules", name)),
    );
  return manifests
    .map(({ name }) => name)
    .filter((name): name is string => typeof name === "string" && name !== "")
    .flatMap((name) => outer.map((folder) => ({ name, path: join(folder, name) })))
    .find(({ name, path }) => existsSync(path) && (needed.has(name) || isLinked(path)) && !isInstalled(name))?.path;
}
