import { posix } from "node:path";
import picomatch from "picomatch";
import { join } from "shlex";
import type { TreeFiles } from "../tree-files.ts";
import { managerOf, manifestAt, type PackageJson, scriptOf, workspaceOf } from "./packages.ts";
import { programOf, valuesOf } from "./shell.ts";
import type { Invocation } from "./toolchain.ts";

/** What a call to npm, pnpm, Yarn or Bun runs. */
export interface ScriptRun {
  /** For each package: its script with the caller's arguments, between its `pre` and `post` scripts. */
  packages: { folder: string; scripts: string[] }[];
  /** Set where it runs in a workspace's packages: whether it goes on to the others after one fails. */
  across?: { keepsGoing: boolean };
}

const FILTERS = ["--filter", "-F", "--workspace", "--include"];
const FOLDERS = ["--prefix", "-C", "--dir", "--cwd"];
const VALUED = [...FILTERS, ...FOLDERS, "--exclude", "--workspace-concurrency", "--loglevel", "--jobs", "-j"];
const VERBS = /^(run|run-script|workspaces|foreach|recursive)$/;
const BUILT_IN = /^(install|i|ci|add|exec|dlx|x)$/;

/** Divides the words into the manager's own, the script's name, and the script's arguments. */
function divide(program: string, words: string[]) {
  const valued = (word: string) =>
    VALUED.includes(word) || word === "workspace" || (program === "npm" && word === "-w");
  let at = 1;
  while (at < words.length && (/^-|^workspace$/.test(words[at] as string) || VERBS.test(words[at] as string)))
    at += valued(words[at] as string) ? 2 : 1;
  const [own, name = "", after] = [words.slice(1, at), words[at], words.slice(at + 1)];
  // npm takes every option before `--` for itself. Of the others, only pnpm passes a `--` on.
  if (program !== "npm") return { own, name, args: program !== "pnpm" && after[0] === "--" ? after.slice(1) : after };
  const end = after.includes("--") ? after.indexOf("--") : after.length;
  const before = after.slice(0, end);
  const plain = before.filter((word, index) => !word.startsWith("-") && !valued(before[index - 1] ?? ""));
  return { own: [...own, ...before], name: name === "t" ? "test" : name, args: [...plain, ...after.slice(end + 1)] };
}

/** The workspace packages that name or folder filters select. Any other filter, like "changed since", selects all. */
function selected(members: Map<string, PackageJson>, filters: string[]): [string, PackageJson][] {
  if (filters.length === 0 || filters.some((filter) => /^$|^!|\.\.\.|[[{]/.test(filter))) return [...members];
  const matches = picomatch(
    filters.map((filter) => posix.join(filter, ".")),
    { bash: true },
  );
  return [...members].filter(([folder, { name }]) =>
    [folder, posix.dirname(folder), name || folder].some((one) => matches(one)),
  );
}

/** Resolves a package manager call to the scripts that it runs. Null if it runs no script of a package.json. */
export async function scriptRunOf(call: Invocation, files: TreeFiles): Promise<ScriptRun | null> {
  const program = programOf(call);
  if (!/^(npm|pnpm|yarn|bun)$/.test(program)) return null;
  const { own, name, args } = divide(program, call.words);
  const filters = valuesOf(own, ...FILTERS, "workspace", ...(program === "npm" ? ["-w"] : []));
  const across = filters.length > 0 || own.some((word) => /^(-r|(--)?recursive|(--)?workspaces|-ws)$/.test(word));
  // `bun test` is Bun's test runner, whatever the scripts say.
  if (!own.includes("run") && (BUILT_IN.test(name) || (program === "bun" && name === "test" && !across))) return null;
  const berry = program === "yarn" && (await managerOf(files)) === "berry";
  const folder = posix.join(call.folder, valuesOf(own, ...FOLDERS)[0] ?? ".");
  const manifests = across
    ? selected((await workspaceOf(files)).members, filters)
    : [[folder, await manifestAt(files, folder)] as const];
  const packages = manifests.flatMap(([at, manifest]) => {
    const script = scriptOf(manifest, name);
    if (!script) return [];
    const hook = (prefix: string) => (berry ? undefined : scriptOf(manifest, prefix + name)) ?? [];
    return { folder: at, scripts: [hook("pre"), `${script} ${join(args)}`.trim(), hook("post")].flat() };
  });
  if (packages.length === 0) return null;
  // Yarn goes on after a failure only where it runs packages side by side, in no order.
  const sideBySide =
    own.some((word) => /^(-[a-zA-Z]*p[a-zA-Z]*|--parallel)$/.test(word)) &&
    valuesOf(own, "--jobs", "-j").some((jobs) => jobs !== "1");
  const ordered = own.some((word) => /^(-[a-zA-Z]*t[a-zA-Z]*|--topological.*)$/.test(word));
  const keepsGoing =
    program === "pnpm" ? own.includes("--no-bail") : program === "yarn" ? sideBySide && !ordered : true;
  return { packages, across: across ? { keepsGoing } : undefined };
}
