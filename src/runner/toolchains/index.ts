import type { z } from "zod";
import { Problem } from "../../platform/errors.ts";
import { LIMITS } from "../../platform/limits.ts";
import type { Check, Config } from "../../protocol/config.ts";
import type { TreeFiles } from "../tree-files.ts";
import { type ChosenCheck, choose, type TestChoice } from "./choose.ts";
import { cmake } from "./cmake.ts";
import { whyCutShort } from "./cut-short.ts";
import { go } from "./go.ts";
import { gradle } from "./gradle.ts";
import { make } from "./make.ts";
import { maven } from "./maven.ts";
import { notReachedBy } from "./nested.ts";
import { node } from "./node.ts";
import { planOf } from "./plan.ts";
import { python } from "./python.ts";
import { rust } from "./rust.ts";
import { DOCS, testFolders } from "./source.ts";
import { type Detected, readingOnce } from "./toolchain.ts";

export type { ChosenCheck as Chosen, TestChoice as Choice };

const LANGUAGES = [node, python, go, rust, maven, gradle];
/** Fallbacks, tried in order where no language has tests, since they often only drive a language's own tools. */
const BUILD_TOOLS = [cmake, make];

async function detectAll(files: TreeFiles): Promise<{ found: Detected[]; unchecked: string[] }> {
  const found = (await Promise.all(LANGUAGES.map(({ detect }) => detect(files)))).filter((one) => one !== null);
  const proven = found.filter(({ hasNoTests: unproven }) => !unproven);
  if (proven.length > 0) {
    const nested = await Promise.all(LANGUAGES.map(({ unchecked }) => unchecked?.(files) ?? []));
    return { found: proven, unchecked: await notReachedBy(proven, nested.flat(), files) };
  }
  for (const { detect } of BUILD_TOOLS) {
    const detected = await detect(files);
    if (detected) return { found: [detected], unchecked: [] };
  }
  return { found, unchecked: [] };
}

/** Joins patterns in braces if there are more than a list may hold, as in a large tree. */
function withinLimit(patterns: string[]): string[] {
  if (patterns.length <= LIMITS.listLength) return patterns;
  // Inside braces, a leading `**/` does not match the root.
  const standsAlone = (pattern: string) => /^\*\*|[{},[(]/.test(pattern);
  const groups: string[][] = [];
  for (const pattern of patterns.filter((one) => !standsAlone(one))) {
    const group = groups.at(-1);
    if (group && group.join().length + pattern.length < LIMITS.lineLength / 2) group.push(pattern);
    else groups.push([pattern]);
  }
  return [...patterns.filter(standsAlone), ...groups.map((group) => (group[1] ? `{${group.join()}}` : group.join()))];
}

/** Detects the configuration of a tree that has none. It reads only the tree, so it is as fixed as a committed one. */
export async function detectConfig(files: TreeFiles): Promise<z.input<typeof Config>> {
  const { found, unchecked } = await detectAll(readingOnce(files));
  if (found.length === 0) return { checks: [], protect: [], allow: [] };
  const all = (key: "source" | "protect" | "allow", more: string[] = []) =>
    withinLimit([...new Set([...found.flatMap((detected) => detected[key]), ...more])]);
  return {
    checks: found.flatMap(({ checks }) => checks),
    source: all("source", DOCS),
    protect: all("protect", testFolders(files)),
    ...(unchecked.length > 0 && { unchecked: withinLimit(unchecked) }),
    allow: all("allow"),
    setup: found.flatMap(({ setup }) => setup ?? []).join(" && ") || undefined,
  };
}

/** For a check whose tests failed: why later steps or tests may not have run. Undefined if they are known to have. */
export async function cutShort({ check, files }: { check: Check; files: TreeFiles }): Promise<string | undefined> {
  const context = {
    files: readingOnce(files),
    toolchains: [...LANGUAGES, ...BUILD_TOOLS],
    reportPath: check.junit ?? check.report?.path,
  };
  try {
    return await whyCutShort(await planOf(check.command, context.files), context);
  } catch (error) {
    if (error instanceof Problem) return error.message;
    throw error;
  }
}

/** Rewrites the checks to run only the chosen tests. Those that would run none are left out. */
export async function chooseTests(checks: Check[], choice: TestChoice, files: TreeFiles): Promise<ChosenCheck[]> {
  const chosen = await Promise.all(checks.map((check) => choose(check, choice, files, LANGUAGES)));
  return chosen.filter((one) => one !== null);
}
