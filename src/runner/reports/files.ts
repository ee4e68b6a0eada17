import { lstat, mkdir, readdir } from "node:fs/promises";
import { join, posix } from "node:path";
import picomatch from "picomatch";

/** Finds report files. Nothing here deletes, or follows a symbolic link, so nothing outside the folder is touched. */

/** The size, times and inode of each report that was there before the check, by path. */
export type ReportMarks = Record<string, string>;

const GLOB_SYNTAX = /[*?[{(\\]/;
const UNSEARCHED = ["node_modules", ".git"];
const MANIFESTS = [
  "package.json",
  "pom.xml",
  "build.gradle",
  "build.gradle.kts",
  "Cargo.toml",
  "pyproject.toml",
  "go.mod",
];

const statOf = (path: string) => lstat(path, { bigint: true }).catch(() => null);
const isUnsearched = (name: string, pattern: string) => UNSEARCHED.includes(name) && !pattern.split("/").includes(name);

/** Matches the files that a pattern names. Brackets and parentheses are read both as glob syntax and as themselves. */
export function fileMatcher(pattern: string): (path: string) => boolean {
  const clean = posix.normalize(pattern);
  const matches = picomatch([clean, clean.replace(/[()[\]|+@!]/g, "\\$&")], { dot: true, nonegate: true, flags: "s" });
  return (path) => matches(path) && !path.split("/").some((name) => isUnsearched(name, clean));
}

/** The folders at the start of a pattern that are free of wildcards, and the rest of it. */
function splitPattern(pattern: string): { fixed: string[]; rest: string[] } {
  const parts = posix.normalize(pattern).split("/");
  const end = parts.findIndex((part, at) => GLOB_SYNTAX.test(part) || at === parts.length - 1);
  return { fixed: parts.slice(0, end), rest: parts.slice(end) };
}

/** Makes the folder of a report, which Mocha and node:test do not. Stops at anything that is not a real folder. */
export async function makeReportFolder(dir: string, pattern: string): Promise<void> {
  let folder = dir;
  for (const name of splitPattern(pattern).fixed) {
    folder = join(folder, name);
    const stat = await statOf(folder);
    if (!stat) await mkdir(folder);
    else if (!stat.isDirectory()) return;
  }
}

/** The regular files that match, in order of path. */
export async function findReports(dir: string, pattern: string) {
  const { fixed, rest } = splitPattern(pattern);
  const deepest = rest.join("/").includes("**") ? Number.POSITIVE_INFINITY : fixed.length + rest.length - 1;
  const matches = fileMatcher(pattern);
  const found: { path: string; bytes: number; mark: string }[] = [];
  async function search(folder: string, depth: number): Promise<void> {
    // A folder that cannot be listed, such as a database's own, holds no report that could be read.
    for (const entry of await readdir(join(dir, folder), { withFileTypes: true }).catch(() => [])) {
      const path = folder + entry.name;
      if (entry.isDirectory()) {
        const wanted = depth < fixed.length ? entry.name === fixed[depth] : !isUnsearched(entry.name, pattern);
        if (wanted && depth < deepest) await search(`${path}/`, depth + 1);
      } else if (entry.isFile() && matches(path)) {
        const stat = await statOf(join(dir, path));
        if (!stat) continue;
        found.push({ path, bytes: Number(stat.size), mark: [stat.size, stat.mtimeNs, stat.ctimeNs, stat.ino].join() });
      }
    }
  }
  await search("", 0);
  return found.sort((a, b) => (a.path < b.path ? -1 : 1));
}

/**
 * The package that wrote a report, where the pattern spans several: the nearest folder above it with a manifest, or ""
 * for the root. The report's own folder will not do, since some are named after a time or a shard.
 */
export async function packageOf(dir: string, pattern: string, path: string): Promise<string> {
  if (splitPattern(pattern).rest.length === 1) return "";
  for (let folder = posix.dirname(path); folder !== "."; folder = posix.dirname(folder)) {
    const manifests = await Promise.all(MANIFESTS.map((name) => statOf(join(dir, folder, name))));
    if (manifests.some(Boolean)) return folder;
  }
  return "";
}
