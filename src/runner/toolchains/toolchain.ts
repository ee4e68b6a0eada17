import { parse } from "smol-toml";
import { messageOf, Problem } from "../../platform/errors.ts";
import type { Check } from "../../protocol/config.ts";
import { readText, type TreeFiles } from "../tree-files.ts";
import type { ShellCommand } from "./shell.ts";

/** One toolchain's share of a detected configuration. */
export interface Detected {
  checks: Check[];
  source: string[];
  protect: string[];
  allow: string[];
  setup?: string;
  /** The tree has the settings of this toolchain but none of its tests, so any other toolchain is the better guess. */
  hasNoTests?: boolean;
}

/** A shell command, with the folder of the tree in which it runs. The root is ".". */
export interface Invocation extends ShellCommand {
  folder: string;
}

/** How a test runner is told to run fewer tests. Each list holds arguments. */
export interface Selection {
  /** The arguments that run only these files, given relative to the runner's folder. Empty if none is its own. */
  only(paths: string[]): string[];
  /** Matches its test files. `only` replaces any argument that names one of them, or that `chooses` matches. */
  testFile?: RegExp;
  chooses?: RegExp;
  /** Arguments to add to every run (`always`), and to remove from it (`drop`). */
  always?: string[];
  drop?: RegExp;
  /** Arguments to add (`bail`) and to remove (`noBail`) so that a run stops at its first failure. */
  bail?: string[];
  noBail?: RegExp;
  /** The arguments that write `lcov.info` or `go.cover` into a folder. Undefined if the project has no such tool. */
  coverage?(folder: string): string[] | undefined;
  compiles?: boolean;
}

export interface Toolchain {
  /** Detects its configuration, or null if the tree has no such tests. Reads only the tree, so all machines agree. */
  detect(files: TreeFiles): Promise<Detected | null>;
  /** The folders below the root with a project of this kind whose tests are left out, whatever `detect` finds. */
  unchecked?(files: TreeFiles): Promise<string[]>;
  /** Whether a step is this toolchain's test runner. */
  runsTests(call: Invocation): boolean;
  /** Why that step, once a test has failed, may leave tests or other work undone or unreported. */
  stopsEarly(call: Invocation, files: TreeFiles): Promise<string | undefined>;
  select?(call: Invocation, files: TreeFiles): Promise<Selection>;
}

/** Wraps a tree so that each file is read once, since following scripts rereads the same manifests many times. */
export function readingOnce(files: TreeFiles): TreeFiles {
  const reads = new Map<string, Promise<Map<string, Buffer>>>();
  return {
    paths: files.paths,
    has: (path) => files.has(path),
    async read(paths) {
      const present = paths.filter((path) => files.has(path));
      const unread = present.filter((path) => !reads.has(path));
      const reading = unread.length > 0 ? files.read(unread) : undefined;
      if (reading) for (const path of unread) reads.set(path, reading);
      const contents = await Promise.all(present.map(async (path) => (await reads.get(path))?.get(path)));
      return new Map(present.flatMap((path, at) => (contents[at] ? [[path, contents[at]]] : [])));
    },
  };
}

/** The texts of those of `paths` that exist. */
export async function readTexts(files: TreeFiles, paths: string[]): Promise<Map<string, string>> {
  return new Map(Array.from(await files.read(paths), ([path, bytes]) => [path, new TextDecoder().decode(bytes)]));
}

/** Reads and parses a TOML file. A missing file gives an empty object. */
export async function readToml<Shape>(files: TreeFiles, path: string): Promise<Partial<Shape>> {
  const text = await readText(files, path);
  try {
    return parse(text ?? "") as Partial<Shape>;
  } catch (error) {
    throw new Problem("invalid", `${path} is not valid TOML: ${messageOf(error).split("\n")[0]}`);
  }
}

export const stopsAtFailure = (cause: string) => `${cause} stops the tests after a failure`;
