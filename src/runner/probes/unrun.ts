import { subtract } from "../../platform/collections.ts";
import type { NewTest } from "../protection/index.ts";
import type { ObservedPass } from "./pass.ts";

/** Matches a test name that is computed or filled in for each case, and so is reported differently. */
const TEMPLATE = /[%$\\`{+]|^\w+(\.\w+)+$/;

const idsOf = ({ checks }: ObservedPass) => checks.flatMap(({ cases }) => (cases ?? []).map(({ id }) => id));

/** The files none of whose new tests the pass reported, as when they are where the test runner does not look. */
export function unrunFiles(added: NewTest[], pass: ObservedPass, baseline: ObservedPass): string[] {
  if (added.length === 0 || pass.checks.length === 0 || pass.checks.some(({ cases }) => !cases)) return [];
  const ids = subtract(idsOf(pass), idsOf(baseline), String);
  if (ids.length >= added.length) return [];
  const named = added.filter(({ name }) => name.trim() && !TEMPLATE.test(name));
  const reported = ids.join("\n");
  // JUnit may report a test by a display name, but keeps its class.
  const nameOf = ({ path, name }: NewTest) => /(\w+)\.java$/.exec(path)?.[1] ?? name.trim();
  const ran = new Set<string>();
  for (const test of named) if (!ran.has(test.path) && reported.includes(nameOf(test))) ran.add(test.path);
  return [...new Set(named.map(({ path }) => path))].filter((path) => !ran.has(path));
}
