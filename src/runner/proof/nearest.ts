import { isCode } from "../languages/index.ts";
import { nameOf as functionName, ownerOf } from "../languages/shapes.ts";
import { escapeRegExp, nameOf, readTexts, type TreeChange } from "../protection/change.ts";
import { DATA_FOLDER } from "../protection/harness.ts";
import { testMatcher } from "../protection/index.ts";
import type { ChangedCode } from "./changed-code.ts";

const MOST_NEAR = 20;
const MOST_READ = 2000;

/** A file's name without its extensions and the marks of a test: `test_core.py` and `core.spec.ts` are "core". */
const stemOf = (path: string) =>
  nameOf(path)
    .replace(/\..*/, "")
    .replace(/^tests?[_-]|^_|[_-](test|spec)$|(Tests?|IT)$/g, "")
    .toLowerCase();

/** The texts of the delivered test files. */
export function testTexts({ config, delivered }: TreeChange): Promise<Map<string, string>> {
  const isTest = testMatcher(config);
  const tests = delivered.paths.filter((path) => isCode(path) && isTest(path) && !DATA_FOLDER.test(path));
  return readTexts(delivered, tests.slice(0, MOST_READ));
}

/**
 * The test files most likely to notice a change: those that it edits, else those named like its source, else those that
 * name its functions.
 */
export function nearestTests(
  { changed }: TreeChange,
  { paths, files }: ChangedCode,
  tests: Map<string, string>,
): string[] {
  const edited = changed.filter((path) => tests.has(path));
  if (edited.length > 0) return edited;
  const stems = new Set(paths.map(stemOf));
  const namesakes = [...tests.keys()].filter((path) => stems.has(stemOf(path)));
  const names = files.flatMap(({ hunks }) =>
    hunks.flatMap(({ added }) => {
      const owner = added[0]?.tokens[0] && ownerOf(added[0].tokens[0]);
      return owner ? (functionName(owner).match(/^[^_].{3,}/) ?? []) : [];
    }),
  );
  const mention = new RegExp(`\\b(${[...new Set(names)].map(escapeRegExp).join("|")})\\b`);
  const naming = names.length > 0 ? [...tests].flatMap(([path, text]) => (mention.test(text) ? path : [])) : [];
  return (namesakes.length > 0 ? namesakes : naming).slice(0, MOST_NEAR);
}
