import { posix } from "node:path";
import picomatch from "picomatch";
import { parse } from "yaml";
import { z } from "zod";
import { messageOf, Problem } from "../../platform/errors.ts";
import { readText, type TreeFiles } from "../tree-files.ts";
import { foldersWith } from "./source.ts";
import { readTexts } from "./toolchain.ts";

/** A JavaScript project's manifests, workspaces and package manager. */

const record = z.record(z.string(), z.unknown()).catch({});
const patterns = z.array(z.string());
const PackageJson = z.object({
  name: z.string().catch(""),
  packageManager: z.string().catch(""),
  scripts: record,
  dependencies: record,
  devDependencies: record,
  workspaces: z.union([patterns, z.object({ packages: patterns }).transform(({ packages }) => packages)]).catch([]),
  jest: z.unknown().optional(),
  mocha: z.unknown().optional(),
});
export type PackageJson = z.infer<typeof PackageJson>;

function parseManifest(path: string, text: string): PackageJson {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch (error) {
    throw new Problem("invalid", `${path} is not valid JSON: ${messageOf(error)}`);
  }
  const { data } = PackageJson.safeParse(value);
  if (!data) throw new Problem("invalid", `${path} must hold a JSON object.`);
  return data;
}

export async function manifestAt(files: TreeFiles, folder: string): Promise<PackageJson | null> {
  const path = posix.join(folder, "package.json");
  const text = (await readTexts(files, [path])).get(path);
  return text === undefined ? null : parseManifest(path, text);
}

/** A script's text. The one that `npm init` writes for `test` counts as none. */
export function scriptOf(manifest: PackageJson | null, name: string): string | undefined {
  const script = manifest?.scripts[name];
  return typeof script === "string" && script.trim() && !script.includes("no test specified") ? script : undefined;
}

export interface Workspace {
  /** The globs that include packages, without the negated ones. */
  patterns: string[];
  /** The packages' manifests by folder, without the root's. */
  members: Map<string, PackageJson>;
}

export async function workspaceOf(files: TreeFiles): Promise<Workspace> {
  const pnpm = await readText(files, "pnpm-workspace.yaml");
  let listed = (await manifestAt(files, "."))?.workspaces ?? [];
  try {
    if (pnpm !== null) listed = patterns.catch([]).parse(parse(pnpm)?.packages);
  } catch (error) {
    throw new Problem("invalid", `pnpm-workspace.yaml is not valid YAML: ${messageOf(error).split("\n")[0]}`);
  }
  const clean = (pattern: string) => posix.join(pattern, ".").replace(/\/$/, "");
  const taken = listed
    .filter((pattern) => !pattern.startsWith("!"))
    .map(clean)
    .filter((pattern) => !/^\.(\.|$)/.test(pattern));
  const ignore = listed.filter((pattern) => pattern.startsWith("!")).map((pattern) => clean(pattern.slice(1)));
  const isMember = picomatch(taken, { ignore: [...ignore, "**/node_modules/**"] });
  const folders = foldersWith(files, "package.json").filter((folder) => folder !== "." && isMember(folder));
  const texts = await readTexts(
    files,
    folders.map((folder) => `${folder}/package.json`),
  );
  return {
    patterns: taken,
    members: new Map([...texts].map(([path, text]) => [posix.dirname(path), parseManifest(path, text)])),
  };
}

/** `berry` is Yarn 2 and later. */
export type Manager = "npm" | "pnpm" | "yarn" | "berry" | "bun";

export const LOCKFILES: Record<Manager, string[]> = {
  pnpm: ["pnpm-lock.yaml"],
  yarn: ["yarn.lock"],
  berry: ["yarn.lock"],
  bun: ["bun.lock", "bun.lockb"],
  npm: ["package-lock.json", "npm-shrinkwrap.json"],
};

export async function managerOf(files: TreeFiles): Promise<Manager> {
  const declared = (await manifestAt(files, "."))?.packageManager ?? "";
  const [, name, major] = /^(npm|pnpm|yarn|bun)@(\d+)/.exec(declared) ?? [];
  if (name) return name === "yarn" && major !== "1" ? "berry" : (name as Manager);
  const locked = (["pnpm", "bun", "yarn", "npm"] as const).find((one) =>
    LOCKFILES[one].some((path) => files.has(path)),
  );
  if (locked === "yarn")
    return files.has(".yarnrc.yml") || /^__metadata:/m.test((await readText(files, "yarn.lock")) ?? "")
      ? "berry"
      : "yarn";
  return locked ?? (files.has("pnpm-workspace.yaml") ? "pnpm" : files.has("bunfig.toml") ? "bun" : "npm");
}
