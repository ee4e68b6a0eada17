import { spawnSync } from "node:child_process";
import { existsSync } from "node:fs";
import { posix } from "node:path";
import { nameIn, REMOTE_URL, repositoryName } from "../runner/git/repository-name.ts";

/** A repository's name, and its folder as the log spells it. */
export interface Repository {
  name: string | undefined;
  root: string;
}

const LONGEST_PATH = 4096;
const HOME = String.raw`^(?:(?:\w:)?/(?:Users|home)/[^/]+|/root)`;
/** Where agents, their managers and people keep further worktrees. The first group of each is the repository. */
const WORKTREES = [
  String.raw`${HOME}/\.codex/worktrees/[^/]+/([^/]+)`,
  String.raw`${HOME}/(?:conductor/workspaces|\.[\w-]+[/-]worktrees|\.?worktrees)/([^/]+)/.`,
  String.raw`/([^/]+?)(?:/\.[\w-]+/|/\.?|[.-])worktrees/.`,
].map((source) => new RegExp(source));

/** The name of a repository that is not on this machine. */
const nameByPath = (path: string) => WORKTREES.map((place) => place.exec(path)?.[1]).find(Boolean) ?? nameIn(path);

function git(cwd: string, ...args: string[]): string {
  const { status, stdout } = spawnSync("git", args, { cwd, encoding: "utf8" });
  return status === 0 ? stdout.trim() : "";
}

function lookUp(cwd: string): Repository {
  const places = existsSync(cwd)
    ? git(cwd, "rev-parse", "--path-format=absolute", "--show-toplevel", "--git-common-dir")
    : "";
  const [root, commonDir = ""] = places.split("\n");
  if (!root) return { name: nameByPath(cwd.replaceAll("\\", "/").slice(0, LONGEST_PATH)), root: cwd };
  return { name: repositoryName(git(cwd, ...REMOTE_URL), { root, commonDir }), root };
}

const known = new Map<string, Repository>();

/** The repository of an agent's folder: by its remote if the folder is on this machine, and else by its name. */
export function repositoryAt(cwd: string | undefined): Repository | undefined {
  if (cwd && !known.has(cwd)) known.set(cwd, lookUp(cwd));
  return known.get(cwd ?? "");
}

/** A path from the repository's root. Undefined if it is outside. */
export function pathWithin({ root }: Repository, path: string): string | undefined {
  const [from = "", to = ""] = [root, path].map((text) =>
    text.replaceAll("\\", "/").replace(/^\w:/, (drive) => `/${drive.toLowerCase()}`),
  );
  const inside = posix.relative(from, posix.resolve(from, to));
  return /^(\.\.(\/|$)|~|$)/.test(inside) ? undefined : inside;
}
