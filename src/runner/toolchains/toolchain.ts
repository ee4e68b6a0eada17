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
  unproven?: boolean;
}

/** A step, with the folder of the tree in which it runs. The root is ".". */
export interface Invocation extends ShellCommand {
  folder: string;
}

/** How a test runner is told to run fewer tests. Each list holds arguments. */
export interface Selection {
  /** For those of these files, relative to its folder, that are its own. Empty if none is. */
  only(paths: string[]): string[];
  /** Its test files. An argument that names any of them gives way to `only`, and so does one that `chooses` matches. */
  testFile?: RegExp;
  chooses?: RegExp;
  /** Added to every run, and taken out of it. */
  always?: string[];
  drop?: RegExp;
  /** Added to a run that is to stop at its first failure, and taken out of it. */
  bail?: string[];
  noBail?: RegExp;
  /** To write `lcov.info` or `go.cover` into a folder, where the project has the means. */
  coverage?(folder: string): string[] | undefined;
  compiles?: boolean;
}

export interface Toolchain {
  /** Null where the tree has no tests of this kind. Reads nothing but the tree, so every machine finds the same. */
  detect(files: TreeFiles): Promise<Detected | null>;
  /** The folders below the root with a project of this kind whose tests are left out, whatever `detect` finds. */
  unchecked?(files: TreeFiles): Promise<string[]>;
  /** Whether a step is this toolchain's test runner. */
  runsTests(call: Invocation): boolean;
  /** Why that step, once a test has failed, may leave tests or other work undone or unreported. */
  stopsEarly(call: Invocation, files: TreeFiles): Promise<string | undefined>;
  select?(call: Invocation, files: TreeFiles): Promise<Selection>;
}

/** The same tree, with each file read once. Following scripts comes back to the same manifests many times. */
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

/** A TOML file, which is empty if it is not there. */
export async function readToml<Shape>(files: TreeFiles, path: string): Promise<Partial<Shape>> {
  const text = await readText(files, path);
  try {
    return parse(text ?? "") as Partial<Shape>;
  } catch (error) {
    throw new Problem("invalid", `${path} is not valid TOML: ${messageOf(error).split("\n")[0]}`);
  }
}

export const stopsAtFailure = (cause: string) => `${cause} stops the tests after a failure`;
