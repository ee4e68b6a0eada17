import { pathMatcher } from "../paths.ts";
import type { Edits, TreeChange } from "./change.ts";
import { testMatcher } from "./harness.ts";
import { inlineEdits } from "./inline.ts";
import { productLookalikes } from "./lookalikes.ts";
import { mergeManifests } from "./manifests/index.ts";
import { namedByHarness } from "./named-files.ts";
import { testModuleFiles } from "./outline.ts";
import { testData } from "./usage.ts";

/** Which of `paths` are tests or harness, by their name or by what uses them. */
export async function testFiles(change: TreeChange, paths: string[]): Promise<Set<string>> {
  const byName = paths.filter(testMatcher(change.config));
  const lookalikes = await productLookalikes(change, byName);
  const tests = new Set(byName.filter((path) => !lookalikes.has(path)));
  const others = paths.filter((path) => !tests.has(path));
  const byUse = await Promise.all([namedByHarness(change, others), testModuleFiles(change, others)]);
  return new Set([...tests, ...byUse.flatMap((found) => [...found])]);
}

/** The edits that turn the delivered tree into the change's source under the base's tests and harness. */
export async function baseTestsOf(change: TreeChange): Promise<Edits> {
  const { config, changed } = change;
  const { edits, handled, newPackages } = await mergeManifests(change);
  const inSource = config.source ? pathMatcher(config.source) : () => true;
  const others = changed.filter((path) => !handled.has(path));
  const free = others.filter((path) => inSource(path) || newPackages.some((folder) => path.startsWith(folder)));
  const tests = await testFiles(change, free);
  const candidates = free.filter((path) => !tests.has(path));
  const data = await testData(change, candidates);
  const taken = new Set(candidates.filter((path) => !data.has(path)));

  for (const path of others) if (!taken.has(path)) edits.set(path, "base");
  for (const [path, edit] of await inlineEdits(change, [...taken])) edits.set(path, edit);
  return edits;
}
