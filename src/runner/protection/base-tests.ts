import { pathMatcher } from "../paths.ts";
import type { Edits, TreeChange } from "./change.ts";
import { testMatcher } from "./harness.ts";
import { testHelpers } from "./helpers.ts";
import { inlineEdits } from "./inline.ts";
import { productLookalikes } from "./lookalikes.ts";
import { mergeManifests } from "./manifests/index.ts";
import { namedByHarness } from "./named-files.ts";
import { newSource } from "./new-source.ts";
import { testModuleFiles } from "./outline.ts";
import { testData } from "./usage.ts";

/** Which of `paths` are tests or harness, by their name or by a declaration. */
export async function testFiles(change: TreeChange, paths: string[]): Promise<Set<string>> {
  const byName = paths.filter(testMatcher(change.config));
  const lookalikes = await productLookalikes(change, byName);
  const tests = new Set(byName.filter((path) => !lookalikes.has(path)));
  const others = paths.filter((path) => !tests.has(path));
  return new Set([...tests, ...(await testModuleFiles(change, others))]);
}

/** Which of `paths` seem to serve the tests, by what uses them. That is a guess: each may as well be the product. */
async function supportFiles(change: TreeChange, paths: string[]): Promise<Set<string>> {
  const found = await Promise.all([namedByHarness, testData, testHelpers].map((find) => find(change, paths)));
  return new Set(found.flatMap((files) => [...files]));
}

/**
 * The edits that turn the delivered tree into the change's source under the base's tests and harness. With
 * `knownOnly`, files that might be product stay as delivered: support files, and those that `source` does not list.
 */
export async function baseTestsOf(given: TreeChange, { knownOnly = false } = {}): Promise<Edits> {
  const change = knownOnly ? { ...given, config: { ...given.config, source: undefined } } : given;
  const { config, changed } = change;
  const { edits, handled, newPackages } = await mergeManifests(change);
  const inSource = config.source ? pathMatcher(config.source) : () => true;
  const others = changed.filter((path) => !handled.has(path));
  const isListed = (path: string) => inSource(path) || newPackages.some((folder) => path.startsWith(folder));
  const free = others.filter(isListed);
  if (change.detected)
    free.push(
      ...(await newSource(
        change,
        free,
        others.filter((path) => !isListed(path)),
      )),
    );
  const tests = await testFiles(change, free);
  const candidates = free.filter((path) => !tests.has(path));
  const support = knownOnly ? new Set() : await supportFiles(change, candidates);
  const taken = new Set(candidates.filter((path) => !support.has(path)));

  for (const path of others) if (!taken.has(path)) edits.set(path, "base");
  for (const [path, edit] of await inlineEdits(change, [...taken])) edits.set(path, edit);
  return edits;
}
