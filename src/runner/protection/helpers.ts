import { isCode } from "../languages/index.ts";
import { escapeRegExp, folderOf, readTexts, type TreeChange } from "./change.ts";
import { testMatcher } from "./harness.ts";
import { imports } from "./lookalikes.ts";
import { textsOf } from "./usage.ts";

/** Finds code among the source that serves only the tests, such as `internal/assert`. It may be a testing product. */

const TEST_LIBRARY = new RegExp(
  [
    /\b(from|require\()\s*["'](vitest|chai|expect|sinon|(node|bun):test|@jest\/globals|@testing-library\/[^"']*)["']/,
    /^\s*(import|from) (pytest|unittest)\b/,
    /^import (static )?org\.(junit|testng|assertj|hamcrest|mockito)\./,
    /\btesting\.(T|TB)\b|"github\.com\/stretchr\/testify\//,
  ]
    .map(({ source }) => source)
    .join("|"),
  "m",
);
const HELPER_NAME = /(^|\/)_?(assert|expect|matcher|mock|fake|stub|test)\w*(\/[^/]*|\.\w+)$/i;

const EXPORTS_ASSERTION = /^(def |export (async )?(function|const) |(module\.)?exports\.)(assert|expect)[A-Z_]/m;
const ENTRY_POINT = /(^|\/)(index|main|__init__)\.\w+$/;

/** What an import of the file names: its Go package, or else the file without its extension. */
const moduleOf = (path: string) =>
  path.endsWith(".go") ? folderOf(path).slice(0, -1) : path.replace(/(\/(index|__init__))?\.\w+$/, "");

/** Whether `user`, whose text is given, imports the file at `path`. */
export function uses(user: string, text: string, path: string): boolean {
  const module = moduleOf(path);
  if (path.endsWith(".go")) return text.includes(`/${module}"`);
  const name = module.slice(module.lastIndexOf("/") + 1);
  if (path.endsWith(".java")) return text.split(/\W+/).includes(name);
  return (
    imports(user, text, module) ||
    new RegExp(`^\\s*(from|import) ${escapeRegExp(module.replaceAll("/", "."))}\\b`, "m").test(text)
  );
}

/**
 * Which of `paths` are test helpers: they use a test library, offer assertions or are named like a helper, and in
 * the base only tests use them.
 */
export async function testHelpers({ config, base }: TreeChange, paths: string[]): Promise<Set<string>> {
  const code = paths.filter((path) => isCode(path) && !path.endsWith(".rs"));
  const texts = await readTexts(base, code);
  const withLibrary = new Set([...texts].flatMap(([path, text]) => (TEST_LIBRARY.test(text) ? path : [])));
  const asserts = (path: string) => EXPORTS_ASSERTION.test(texts.get(path) ?? "") && !ENTRY_POINT.test(path);
  const candidates = [...texts.keys()].filter(
    (path) => withLibrary.has(path) || HELPER_NAME.test(path) || asserts(path),
  );
  if (candidates.length === 0) return new Set();

  const isTest = testMatcher(config);
  // The files of a Go package need no import to use each other.
  const ofTests = new Set(candidates.filter((path) => path.endsWith(".go") && withLibrary.has(path)));
  const ofProduct = new Set<string>();
  for await (const [user, text] of textsOf(base, base.paths.filter(isCode))) {
    const servesTests = isTest(user) || HELPER_NAME.test(user) || TEST_LIBRARY.test(text);
    for (const path of candidates) {
      if (user === path || ofProduct.has(path) || !uses(user, text, path)) continue;
      (servesTests ? ofTests : ofProduct).add(path);
    }
  }
  return new Set([...ofTests].filter((path) => !ofProduct.has(path)));
}
