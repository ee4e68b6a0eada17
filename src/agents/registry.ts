import { existsSync, readFileSync, realpathSync, statSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { stateHome } from "../local/home.ts";
import type { AgentName } from "../protocol/config.ts";

/** The repositories in which each agent is set up: a file for each agent, with a git folder on each line, as JSON. */

export const registryFile = (agent: AgentName) => join(stateHome(), "set-up", agent);

export function repositoriesOf(agent: AgentName): string[] {
  const lines = existsSync(registryFile(agent)) ? readFileSync(registryFile(agent), "utf8").split("\n") : [];
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

/** The root of the worktree that holds `dir`. Asking git would double a hook's time. */
export const worktreeOf = (dir: string): string | undefined =>
  existsSync(join(dir, ".git")) ? dir : dirname(dir) === dir ? undefined : worktreeOf(dirname(dir));

/** The git folder that the worktrees of `from`'s repository share. */
function commonDirOf(from: string): string | null {
  const dir = worktreeOf(from);
  if (!dir) return null;
  const link = join(dir, ".git");
  const follow = (from: string, file: string) =>
    resolve(from, readFileSync(file, "utf8").replace(/^gitdir: |\r?\n$/g, ""));
  const gitDir = statSync(link).isDirectory() ? link : follow(dir, link);
  const shared = existsSync(join(gitDir, "commondir")) ? follow(gitDir, join(gitDir, "commondir")) : gitDir;
  return existsSync(shared) ? realpathSync(shared) : null;
}

export const isSetUp = (agent: AgentName, dir: string) =>
  repositoriesOf(agent).includes(commonDirOf(resolve(dir)) ?? "");
