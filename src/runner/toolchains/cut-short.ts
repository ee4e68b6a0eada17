import { clip } from "../../platform/text.ts";
import type { TreeFiles } from "../tree-files.ts";
import { everyStep, type PlannedCommand } from "./plan.ts";
import { programOf } from "./shell.ts";
import type { Toolchain } from "./toolchain.ts";

interface Context {
  files: TreeFiles;
  toolchains: Toolchain[];
  reportPath?: string;
}

/** Programs that run tests, though no toolchain knows what they do after a failure. */
const OTHER_RUNNERS = /^(ava|tape?|jasmine|karma|playwright|cypress|turbo|nx|lerna|tox|nox|rspec|phpunit|dotnet)$/;
/** Programs that may name the report without writing it. */
const HOUSEKEEPING = /^(rm|rimraf|mkdir|export)$/;

const shown = ({ text }: PlannedCommand) => `\`${clip(text.replace(/\s+/g, " "), 80)}\``;

const toolchainOf = (step: PlannedCommand, { toolchains }: Context) =>
  step.branches.length > 0 ? undefined : toolchains.find(({ runsTests }) => runsTests(step));

function mayRunTests(step: PlannedCommand, context: Context): boolean {
  if (step.opaque || toolchainOf(step, context) || OTHER_RUNNERS.test(programOf(step))) return true;
  return !!context.reportPath && step.text.includes(context.reportPath) && !HOUSEKEEPING.test(programOf(step));
}

/**
 * Why a command may not have run to its end after a test failed. Undefined if it is known to have, which requires
 * that the first step that runs tests is also the last.
 */
export async function whyCutShort(plan: PlannedCommand[], context: Context): Promise<string | undefined> {
  const first = plan.findIndex((step) => everyStep([step]).some((inner) => mayRunTests(inner, context)));
  if (first < 0 && plan.length > 1) return "Waybill cannot tell which step of the command runs the tests";
  const [step, after] = plan.slice(Math.max(first, 0));
  if (!step) return "the command runs no test runner";
  if (step.opaque) return `Waybill cannot follow the steps of ${shown(step)}`;
  if (after && step.next === "&&") return `${shown(after)} runs only after the tests pass`;
  if (after) return `${shown(after)} follows the tests, so the exit code is not theirs alone`;
  if (step.across?.keepsGoing === false && step.branches.length > 1)
    return `${shown(step)} stops at the first package that fails`;
  for (const branch of step.branches) {
    const reason = await whyCutShort(branch, context);
    if (reason) return reason;
  }
  if (step.branches.length > 0) return undefined;
  const toolchain = toolchainOf(step, context);
  // A word that is a variable could be any option.
  if (toolchain && !step.words.some((word) => /^\$(\w+|[@*]|\{.*\})$/.test(word)))
    return toolchain.stopsEarly(step, context.files);
  return `Waybill cannot tell whether ${shown(step)} goes on after a failure`;
}
