import type { z } from "zod";
import { Problem } from "../../platform/errors.ts";
import { LIMITS } from "../../platform/limits.ts";
import { clip } from "../../platform/text.ts";
import type { Check, Config } from "../../protocol/config.ts";
import type { TreeFiles } from "../tree-files.ts";
import { cmake } from "./cmake.ts";
import { go } from "./go.ts";
import { gradle } from "./gradle.ts";
import { make } from "./make.ts";
import { maven } from "./maven.ts";
import { node } from "./node.ts";
import { everyStep, type Planned, planOf } from "./plan.ts";
import { python } from "./python.ts";
import { rust } from "./rust.ts";
import { DOCS, testFolders } from "./source.ts";
import type { Detected } from "./toolchain.ts";

const LANGUAGES = [node, python, go, rust, maven, gradle];
/** These often only drive a language's own tools, so the first that fits is used where no language has tests. */
const BUILD_TOOLS = [cmake, make];

async function detectAll(files: TreeFiles): Promise<Detected[]> {
  const found = (await Promise.all(LANGUAGES.map(({ detect }) => detect(files)))).filter((one) => one !== null);
  const proven = found.filter(({ unproven }) => !unproven);
  if (proven.length > 0) return proven;
  for (const { detect } of BUILD_TOOLS) {
    const detected = await detect(files);
    if (detected) return [detected];
  }
  return found;
}

/** The configuration for a tree that has none. It depends on the tree alone, so it is as fixed as a committed one. */
export async function detectConfig(files: TreeFiles): Promise<z.input<typeof Config>> {
  const found = await detectAll(files);
  if (found.length === 0) return { checks: [], protect: [], allow: [] };
  const all = (key: "source" | "protect" | "allow", more: string[] = []) =>
    [...new Set([...found.flatMap((detected) => detected[key]), ...more])].slice(0, LIMITS.listLength);
  return {
    checks: found.flatMap(({ checks }) => checks),
    source: all("source", DOCS),
    protect: all("protect", testFolders(files)),
    allow: all("allow"),
    setup: found.flatMap(({ setup }) => setup ?? []).join(" && ") || undefined,
  };
}

const toolchainOf = (step: Planned) =>
  step.branches.length > 0 ? undefined : [...LANGUAGES, ...BUILD_TOOLS].find(({ runsTests }) => runsTests(step));
const shown = ({ text }: Planned) => `\`${clip(text.replace(/\s+/g, " "), 80)}\``;

/** The exit code is that of the failed tests, and of nothing else, only if a test runner is the one last step. */
async function whyCutShort(
  plan: Planned[],
  files: TreeFiles,
  reportName: string | undefined,
): Promise<string | undefined> {
  const mayTest = (step: Planned) =>
    everyStep([step]).some(
      (inner) =>
        inner.opaque ||
        toolchainOf(inner) ||
        (reportName && !/^(rm|mkdir|export)$/.test(inner.words[0] ?? "") && inner.text.includes(reportName)),
    );
  const first = plan.findIndex(mayTest);
  const [step, after] = first < 0 ? plan.slice(-1) : plan.slice(first);
  if (!step) return "the command runs no test runner";
  if (step.opaque) return `Waybill cannot follow the steps of ${shown(step)}`;
  if (after && step.next === "&&") return `${shown(after)} runs only after the tests pass`;
  if (after) return `${shown(after)} follows the tests, so the exit code is not theirs alone`;
  if (step.across?.keepsGoing === false && step.branches.length > 1)
    return `${shown(step)} stops at the first package that fails`;
  for (const branch of step.branches) {
    const reason = await whyCutShort(branch, files, reportName);
    if (reason) return reason;
  }
  if (step.branches.length > 0) return undefined;
  const toolchain = toolchainOf(step);
  return toolchain
    ? toolchain.stopsEarly(step, files)
    : `Waybill cannot tell whether ${shown(step)} goes on after a failure`;
}

/** For a check whose tests failed: why later steps or tests may not have run. Undefined if they are known to have. */
export async function cutShort({ check, files }: { check: Check; files: TreeFiles }): Promise<string | undefined> {
  try {
    return await whyCutShort(await planOf(check.command, files), files, check.junit ?? check.report?.path);
  } catch (error) {
    if (error instanceof Problem) return error.message;
    throw error;
  }
}
