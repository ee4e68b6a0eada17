import { posix } from "node:path";
import picomatch from "picomatch";
import { quote } from "shlex";
import type { Check } from "../../protocol/config.ts";
import { reportOf } from "../reports/index.ts";
import type { TreeFiles } from "../tree-files.ts";
import { everyStep, type PlannedCommand, planOf } from "./plan.ts";
import type { Selection, Toolchain } from "./toolchain.ts";

/** Rewrites a check so that it runs its tests, or some of them, and no linter, which a mutant need not satisfy. */

export interface TestChoice {
  /** The test files to run, and the changed source files. If absent, every test runs. */
  paths?: string[];
  /** Stop at the first failure. */
  bail?: boolean;
  /** The folder to write a coverage report to. */
  coverage?: string;
}

export interface ChosenCheck {
  check: Check;
  /** Whether the code is compiled first, so that a few tests may take as long as all. */
  compiles: boolean;
  /** Whether it will write the coverage that was asked for. */
  covers: boolean;
}

const LINTER =
  /^((python[\d.]* -m|npm run|pnpm|yarn|bun) )?(eslint|prettier|biome|oxlint|xo|standard|stylelint|knip|publint|attw|tsd|ruff|flake8|black|isort|mypy|pyright|pylint|golangci-lint|staticcheck|gofmt|shellcheck|go vet|cargo (\+\S+ )?(clippy|fmt)|(vue-)?tsc .*--noEmit|(g?make|just) (lint|fmt|format|typecheck))( |$)/;
const lineOf = ({ words: [program = "", ...args] }: PlannedCommand) => [posix.basename(program), ...args].join(" ");
const isLint = (step: PlannedCommand): boolean =>
  step.branches.length > 0 ? step.branches.flat().every(isLint) : LINTER.test(lineOf(step));

const WORD = /(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\S)+/gs;
const ASSIGNMENTS = /^(?:\w+=(?:'[^']*'|"(?:[^"\\]|\\.)*"|\\.|\S)*\s+)+/s;
/** Options whose value is a folder or a glob, and no test to run. */
const TAKES_PATH =
  /^(-[cCrpfk]|--(root\w*|dir|cov|ignore\S*|exclude|require|import|config|file|project|deselect|include))$/;

/** Whether a word of a command names some of `paths`, as a file, a folder or a glob. */
function names(word: string, paths: string[]): boolean {
  const pattern = posix.normalize(word.replace(/["']/g, "")).replace(/\/$/, "");
  if (word.startsWith("-") || !pattern) return false;
  const matches = picomatch([pattern, `${pattern}/**`]);
  return paths.some((path) => pattern === "." || matches(path));
}

class Rewriter {
  compiles = false;
  covers = false;
  /** Whether any of its test runners was given tests to run. */
  runs = false;

  constructor(
    private readonly choice: TestChoice,
    private readonly files: TreeFiles,
    private readonly toolchains: Toolchain[],
  ) {}

  #toolchainOf = (step: PlannedCommand) =>
    step.branches.length > 0 ? undefined : this.toolchains.find(({ runsTests }) => runsTests(step));

  runsTests = (step: PlannedCommand) => everyStep([step]).some((inner) => this.#toolchainOf(inner)?.select);

  #runner(step: PlannedCommand, selection: Selection): string {
    const { paths, bail, coverage } = this.choice;
    const inFolder = (list: readonly string[]) =>
      list.map((path) => posix.relative(step.folder, path)).filter((path) => !path.startsWith("../"));
    const only = paths && selection.only(inFolder(paths));
    if (only?.length === 0) return ":";
    const reports = posix.join(coverage ?? "", step.folder);
    const covering = coverage ? selection.coverage?.(reports) : undefined;
    this.runs = true;
    this.compiles ||= !!selection.compiles;
    this.covers ||= !!covering;

    const words: string[] = step.text.match(WORD) ?? [];
    const tests =
      only && selection.testFile ? inFolder(this.files.paths).filter((path) => selection.testFile?.test(path)) : [];
    const firstArgument = words.indexOf(step.words[0] ?? "") + (/^(bun|go|cargo)$/.test(step.words[0] ?? "") ? 2 : 1);
    const isReplaced = (word: string, at: number) =>
      at >= firstArgument &&
      !TAKES_PATH.test(words[at - 1] ?? "") &&
      (selection.chooses?.test(word) || names(word, tests));
    const kept = words.filter(
      (word, at) =>
        !selection.drop?.test(word) && !(bail && selection.noBail?.test(word)) && !(only && isReplaced(word, at)),
    );
    const added = [selection.always, bail ? selection.bail : [], covering, only].flatMap((list) => list ?? []);
    const end = kept.lastIndexOf("--") >= firstArgument ? kept.lastIndexOf("--") : kept.length;
    const line = [...kept.slice(0, end), ...added.map(quote), ...kept.slice(end)].join(" ");
    return covering ? `mkdir -p ${quote(reports)} && ${line}` : line;
  }

  /** Rewrites a list of steps as one shell line. Null where they are joined in a way that cannot be taken apart. */
  async steps(plan: PlannedCommand[]): Promise<string | null> {
    const needed = plan.slice(0, plan.findLastIndex(this.runsTests) + 1 || undefined).filter((step) => !isLint(step));
    if (plan.some(({ next, opaque }) => opaque || !["&&", ";"].includes(next))) return null;
    const lines: string[] = [];
    for (const step of needed) {
      const line = await this.#step(step);
      if (line === null) return null;
      lines.push(line, this.runsTests(step) ? ";" : step.next);
    }
    return lines.slice(0, -1).join(" ") || ":";
  }

  async #step(step: PlannedCommand): Promise<string | null> {
    const selection = await this.#toolchainOf(step)?.select?.(step, this.files);
    if (selection) return this.#runner(step, selection);
    const inner = everyStep([step]);
    if (!this.runsTests(step) && (step.branches.length === 0 || !inner.some(isLint))) return step.text;
    // Give an inlined script what the package manager would have: its folder, its PATH and the caller's variables.
    const variables = ASSIGNMENTS.exec(step.text.replace(/^(cross-)?env /, ""))?.[0];
    const branches: string[] = [];
    for (const branch of step.branches) {
      const line = await this.steps(branch);
      if (line === null) return null;
      const enter = `cd "$root"/${quote(branch[0]?.folder ?? ".")} && PATH="$PWD/node_modules/.bin:$root/node_modules/.bin:$PATH"`;
      branches.push(`(${enter}${variables ? ` && export ${variables}` : ""} && { ${line}; })`);
    }
    return branches.length > 1 ? `{ ${branches.join("; ")}; }` : branches.join();
  }
}

/**
 * Rewrites a check to run the chosen tests. Null if it only lints, or has none of them. A check that cannot be
 * rewritten is returned as it is.
 */
export async function choose(
  check: Check,
  choice: TestChoice,
  files: TreeFiles,
  toolchains: Toolchain[],
): Promise<ChosenCheck | null> {
  const plan = await planOf(check.command, files);
  if (plan.every(isLint)) return null;
  const rewriter = new Rewriter(choice, files, toolchains);
  const command = await rewriter.steps(plan);
  if (command === null) return { check, compiles: true, covers: false };
  const known = plan.some(rewriter.runsTests);
  if (known && !rewriter.runs) return null;
  const { compiles, covers } = rewriter;
  // Set the report explicitly: its format was inferred from the original command, which has been rewritten.
  const report = check.junit ? undefined : (reportOf(check) ?? undefined);
  return {
    check: { ...check, report, command: command.includes('"$root"') ? `root=$PWD; ${command}` : command },
    compiles: compiles || !known,
    covers,
  };
}
