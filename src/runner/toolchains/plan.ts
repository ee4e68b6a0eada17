import { posix } from "node:path";
import { join } from "shlex";
import { readText, type TreeFiles } from "../tree-files.ts";
import { scriptRunOf } from "./package-scripts.ts";
import { programOf, stepsOf, valuesOf } from "./shell.ts";
import type { Invocation } from "./toolchain.ts";

/** A step of a command, followed into the package scripts and shell scripts that it runs. */
export interface PlannedCommand extends Invocation {
  /** What it runs: one list of steps, or one for each package of a workspace. Empty for a program. */
  branches: PlannedCommand[][];
  across?: { keepsGoing: boolean };
  /** Whether it is a script whose steps could not be worked out. */
  opaque?: boolean;
}

const DEEPEST = 8;
const SHELL = /^(ba|da|z)?sh$/;

type Place = Pick<Invocation, "folder" | "variables"> & { depth: number };

/** The text that a call hands to a shell: undefined if it calls none, and null if the text is not in the tree. */
async function shellScriptOf(call: Invocation, files: TreeFiles): Promise<string | null | undefined> {
  const viaShell = SHELL.test(programOf(call));
  const [inline] = viaShell ? valuesOf(call.words, "-c", "-ec", "-lc") : [];
  if (inline !== undefined) return inline;
  const at = viaShell ? call.words.findIndex((word, index) => index > 0 && !word.startsWith("-")) : 0;
  const word = call.words[at] ?? "";
  if (!viaShell && (!word.includes("/") || /^(mvnw|gradlew)$/.test(programOf(call)))) return undefined;
  const path = posix.join(call.folder, word);
  const text = files.has(path) ? await readText(files, path) : null;
  if (!viaShell && !word.endsWith(".sh") && !/^#!.*\b(ba|da|z)?sh\b/.test(text ?? "")) return undefined;
  return text?.replaceAll('"$@"', () => join(call.words.slice(at + 1))) ?? null;
}

async function follow(call: Invocation, files: TreeFiles, depth: number): Promise<PlannedCommand> {
  if (depth > DEEPEST) return { ...call, branches: [], opaque: true };
  const place = { folder: call.folder, variables: call.variables, depth: depth + 1 };
  const run = await scriptRunOf(call, files);
  if (run) {
    const branches: PlannedCommand[][] = [];
    for (const { folder, scripts } of run.packages) {
      const steps: PlannedCommand[] = [];
      for (const script of scripts) {
        const before = steps.at(-1);
        if (before) before.next = "&&";
        steps.push(...(await planAt(script, files, { ...place, folder })));
      }
      branches.push(steps);
    }
    return { ...call, branches, across: run.across };
  }
  const script = await shellScriptOf(call, files);
  if (script === undefined) return { ...call, branches: [] };
  if (script === null || !stepsOf(script)) return { ...call, branches: [], opaque: true };
  return { ...call, branches: [await planAt(script, files, place)] };
}

async function planAt(
  command: string,
  files: TreeFiles,
  { folder, variables, depth }: Place,
): Promise<PlannedCommand[]> {
  const steps = stepsOf(command);
  if (!steps)
    return [{ text: command, words: [], variables, redirected: false, next: ";", folder, branches: [], opaque: true }];
  const planned: PlannedCommand[] = [];
  for (const step of steps) {
    const [program, ...args] = step.words;
    planned.push(await follow({ ...step, folder, variables: [...variables, ...step.variables] }, files, depth));
    // `cd "$(dirname "$0")/.."` and the like are taken to stay where they are.
    if (program === "cd" && args[0] && !args[0].includes("$")) folder = posix.join(folder, args[0]);
    if (program === "export") variables = [...variables, ...args];
  }
  return planned;
}

/** Expands a command into the steps that it would run in this tree. */
export const planOf = (command: string, files: TreeFiles, folder = ".") =>
  planAt(command, files, { folder, variables: [], depth: 0 });

/** Every step of a plan, each before those that it runs. */
export const everyStep = (plan: PlannedCommand[]): PlannedCommand[] =>
  plan.flatMap((step) => [step, ...step.branches.flatMap(everyStep)]);
