import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import picomatch from "picomatch";
import type { Config } from "../../protocol/config.ts";
import { type GitOptions, git, gitBytes, gitList } from "./git.ts";

/** A pattern covers the paths it matches and everything below them. */
export function pathMatcher(patterns: string[]): (path: string) => boolean {
  const clean = patterns.map((pattern) => pattern.replace(/^\.\/|\/$/g, ""));
  if (clean.length === 0) return () => false;
  const matches = picomatch([...clean, ...clean.map((pattern) => `${pattern}/**`)], { dot: true, nonegate: true });
  return (path) => matches(path);
}

export const reportPaths = (config: Config) => config.checks.flatMap(({ junit }) => (junit ? [junit] : []));

async function withFreshIndex<Result>(work: (options: GitOptions) => Promise<Result>): Promise<Result> {
  const dir = mkdtempSync(join(tmpdir(), "waybill-index-"));
  try {
    return await work({ env: { GIT_INDEX_FILE: join(dir, "index") } });
  } finally {
    rmSync(dir, { recursive: true, force: true });
  }
}

/**
 * The tree of a working directory, uncommitted files included. The user's index lends only its list of paths, so
 * neither its cached times nor an assume-unchanged flag can hide an edit, and it is never written.
 */
export function snapshot(dir: string, config: Config): Promise<string> {
  return withFreshIndex(async (index) => {
    const tracked = await gitBytes(dir, ["ls-files", "--stage", "-z"]);
    await git(dir, ["update-index", "-z", "--index-info"], { ...index, input: tracked });
    await git(dir, ["add", "--all"], index);
    const reports = reportPaths(config).map((path) => `:(glob)${path}`);
    if (reports.length) await git(dir, ["rm", "-qrf", "--cached", "--ignore-unmatch", "--", ...reports], index);
    return git(dir, ["write-tree"], index);
  });
}

export interface Change {
  path: string;
  /** The entry in the first tree, as `update-index` reads it. Mode 0 means that there was none. */
  before: string;
}

export async function changesBetween(root: string, from: string, to: string): Promise<Change[]> {
  if (from === to) return [];
  const fields = await gitList(root, ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to]);
  return Array.from({ length: fields.length / 2 }, (_, at) => {
    const [mode, , object] = (fields[2 * at] as string).slice(1).split(" ");
    return { path: fields[2 * at + 1] as string, before: `${mode} ${object}` };
  });
}

/** `tree` with these changes undone. */
export function revert(root: string, tree: string, changes: Change[]): Promise<string> {
  return withFreshIndex(async (index) => {
    await git(root, ["read-tree", tree], index);
    const input = changes.map(({ before, path }) => `${before}\t${path}\0`).join("");
    await git(root, ["update-index", "-z", "--index-info"], { ...index, input });
    return git(root, ["write-tree"], index);
  });
}
