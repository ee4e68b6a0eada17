import { lutimesSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { sha256 } from "../../platform/crypto.ts";
import type { Config } from "../../protocol/config.ts";
import { lastPart, parentOf, pathOf, statOf } from "./files.ts";
import type { Layout } from "./layout.ts";
import type { TrackedFiles } from "./tracked-files.ts";

/** What the result of `setup` depends on. It runs again when any of that changes. */

/** Files that decide what is installed. Their mere presence can matter, so they count even if they were not read. */
const LOCKFILE =
  /^(package(-lock)?\.json|npm-shrinkwrap\.json|\.npmrc|\.yarnrc(\.yml)?|bunfig\.toml|binding\.gyp|\.pnpmfile\.[cm]js|pnpm-(lock|workspace)\.yaml|.+\.lockb?|(requirements|constraints).*\.txt|(pyproject|uv|poetry|Cargo|rust-toolchain)\.toml|setup\.(py|cfg)|Pipfile|Gemfile|composer\.json|go\.(mod|sum|work)|pom\.xml|.+\.gradle(\.kts)?|\.gitmodules|\.gitattributes|\.(python-version|tool-versions|nvmrc))$/s;
const PLAIN_DOC = /(^|\/)(README|CHANGELOG|CONTRIBUTING)(\.(md|rst|txt))?$|^(docs?\/.*|[^/]*)\.(md|rst)$/is;
const INSTALLER_SETTING =
  /^(NODE_ENV$|(npm_config|pnpm_config|YARN|BUN|PIP|UV|POETRY|BUNDLE|CGO)_|(CC|CXX|\w+FLAGS)$)/i;
const PURE_INSTALLER =
  /^((npm (ci|install)|(pnpm|yarn|bun) install|yarn|uv sync|poetry (install|sync)|go mod download|cargo fetch)( +--[\w=-]+)* *(&& *|$))+$/;
/** In a manifest: a script that an installer runs, or a dependency that it copies or builds from the tree. */
const BUILDS_ON_INSTALL =
  /"((pre|post)?(install|prepare)|prepublish|injected|patchedDependencies)"\s*:|"(file|patch):|\bpath\s*=|maturin|scikit.build|mesonpy|hooks|[Cc]ython|ext.modules/;

/** The tracked files that `setup` read and the folders that it listed. If unknown, "all": everything but documents. */
export type Reads = { files: string[]; folders: string[] } | "all";

export const lockfilesOf = (files: Layout["files"]) => [...files].filter(([name]) => LOCKFILE.test(lastPart(name)));

/** The variables that an installer heeds. The rest differ between runners, which would each install again. */
export function installerSettings({ setup = "", env: listed = [] }: Config, env: NodeJS.ProcessEnv) {
  const named = new Set([...listed, ...(setup.match(/\w+/g) ?? [])]);
  const heeded = (name: string) => named.has(name) || (INSTALLER_SETTING.test(name) && !/user_agent$/.test(name));
  return Object.entries(env)
    .filter(([name]) => heeded(name))
    .sort();
}

export function digestOfReads({ files, folders }: Layout, reads: Reads): string {
  if (reads === "all") return sha256(JSON.stringify([...files].filter(([name]) => !PLAIN_DOC.test(name))));
  const listed = new Set(reads.folders);
  const names = [...files.keys(), ...folders].filter((name) => listed.has(parentOf(name)));
  return sha256(JSON.stringify([reads.files.map((name) => files.get(name)), names]));
}

function zeroAtime(dir: string, name: string): void {
  const stat = statOf(dir, name);
  if (stat) lutimesSync(pathOf(dir, name), 0, stat.mtimeMs / 1000);
}

const wasRead = (dir: string, name: string) => statOf(dir, name)?.atimeMs !== 0;

/** Whether this file system records reads in atimes. One mounted with noatime or nodiratime does not. */
function recordsReads(dir: string): boolean {
  writeFileSync(pathOf(dir, "probe"), "probe");
  for (const name of ["probe", ""]) zeroAtime(dir, name);
  readFileSync(pathOf(dir, "probe"));
  readdirSync(dir);
  return wasRead(dir, "probe") && wasRead(dir, "");
}

/** Guesses what `setup` reads where atimes do not tell: an installer with nothing to build reads only lockfiles. */
export function assumedReads({ dir, layout }: TrackedFiles, command: string): Reads {
  const builds = ([name]: [string, unknown]) =>
    /^(setup\.py|binding\.gyp|\.pnpmfile\..*)$/.test(lastPart(name)) ||
    (/^(package\.json|pyproject\.toml|pnpm-workspace\.yaml)$/.test(lastPart(name)) &&
      statOf(dir, name)?.isFile() &&
      BUILDS_ON_INSTALL.test(readFileSync(pathOf(dir, name), "latin1")));
  const isPure = PURE_INSTALLER.test(command) && !command.includes("--no-editable");
  return isPure && !lockfilesOf(layout.files).some(builds) ? { files: [], folders: [] } : "all";
}

/** Zeroes the tree's atimes, and returns a function that lists what has been read since. */
export function watchReads(checkout: TrackedFiles, command: string, probeDir: string): () => Reads {
  const { dir, layout, head } = checkout;
  if (!recordsReads(probeDir)) {
    const assumed = assumedReads(checkout, command);
    return () => assumed;
  }
  // From the index and the HEAD commit, git can report on any file without reading it.
  const throughGit = [".git/index", `.git/objects/${head.slice(0, 2)}/${head.slice(2)}`];
  for (const name of [...layout.files.keys(), ...layout.folders, ...throughGit]) zeroAtime(dir, name);
  for (const name of layout.files.keys()) checkout.restamp(name);
  return () => {
    if (throughGit.some((name) => wasRead(dir, name))) return "all";
    // Making a hard link reads nothing, but moves the ctime.
    const files = [...layout.files.keys()].filter(
      (name) => wasRead(dir, name) || !checkout.holds(name, statOf(dir, name)),
    );
    // Looking for a file that is not there leaves no trace, so a new file beside one that was built counts too.
    const beside = files.filter((name) => !LOCKFILE.test(lastPart(name)) && !PLAIN_DOC.test(name)).map(parentOf);
    return { files, folders: [...new Set([...[...layout.folders].filter((name) => wasRead(dir, name)), ...beside])] };
  };
}

/** The tracked files of which `made` holds a copy. A copy-on-write clone reads nothing, and leaves no other trace. */
export function clonedFiles({ dir, layout }: TrackedFiles, made: Iterable<[name: string, size: number]>): string[] {
  const originals = new Map<string, string[]>();
  for (const name of layout.files.keys()) {
    const stat = statOf(dir, name);
    if (!stat?.isFile() || stat.size === 0) continue;
    const key = `${stat.size} ${lastPart(name)}`;
    if (!originals.get(key)?.push(name)) originals.set(key, [name]);
  }
  const cloned = new Set<string>();
  const read = (name: string) => readFileSync(pathOf(dir, name));
  for (const [copy, size] of made) {
    for (const name of originals.get(`${size} ${lastPart(copy)}`) ?? []) {
      if (!cloned.has(name) && read(name).equals(read(copy))) cloned.add(name);
    }
  }
  return [...cloned];
}
