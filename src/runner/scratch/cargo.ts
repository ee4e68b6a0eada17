import { homedir } from "node:os";
import { dirname, join } from "node:path";
import { contentsOf } from "../environment/worktrees.ts";
import { lastPart, parentOf } from "./files.ts";
import type { Layout } from "./layout.ts";

/** Cargo's build cache, the only thing that a check may leave for the next pass. */

const CACHE = /^([^/]+\/){1,2}(deps|\.fingerprint|build|incremental)$/;

/** Returns a function that tells whether a folder is part of the cache, or on the way to it from a `target` folder. */
export function cargoFolders({ files }: Layout): (name: string) => "cache" | "above" | undefined {
  const manifests = [...files.keys()].filter((name) => lastPart(name) === "Cargo.toml");
  const projects = new Set(manifests.length > 0 ? ["", ...manifests.map(parentOf)] : []);
  return (name) => {
    const [, project = "", rest] = (projects.size > 0 && /^(?:(.*?)\/)??target(\/.*|)$/s.exec(name)) || [];
    if (rest === undefined || !projects.has(project)) return undefined;
    if (CACHE.test(rest.slice(1))) return "cache";
    return rest.split("/").length <= 3 ? "above" : undefined;
  };
}

/**
 * Overrides a configured build folder outside scratch. Cargo judges by mtime, so in a folder shared with the user's
 * checkout, each would take the other's programs for its own.
 */
export function cargoEnvironment(dir: string, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const configOf = (folder: string) => contentsOf(join(folder, "config.toml")) + contentsOf(join(folder, "config"));
  let outer = configOf(env.CARGO_HOME || join(env.HOME || homedir(), ".cargo"));
  for (let at = dir; at !== dirname(at); at = dirname(at)) outer += configOf(join(dirname(at), ".cargo"));
  const leavesTree = /(target|build)-dir["']?\s*=\s*["'](\/|\.\.|\{)/.test(configOf(join(dir, ".cargo")));
  if (!leavesTree && !/(target|build)-dir/.test(outer)) return {};
  return { CARGO_TARGET_DIR: join(dir, "target"), CARGO_BUILD_BUILD_DIR: join(dir, "target") };
}
