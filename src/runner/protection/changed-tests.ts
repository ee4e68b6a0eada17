import { subtract } from "../../platform/collections.ts";
import { isCode, languageOf } from "../languages/index.ts";
import { pathMatcher } from "../paths.ts";
import { testFiles } from "./base-tests.ts";
import { readTexts, type TreeChange } from "./change.ts";
import { DATA_FOLDER, testMatcher } from "./harness.ts";
import { namedByHarness } from "./named-files.ts";
import { type ParsedFunction, readTestCode } from "./test-code.ts";

const isFixture = (path: string) => DATA_FOLDER.test(path) || /(^|\/)fixtures?\/.*\//.test(path);
const linesOf = (text = "") => text.match(/\S(.*\S)?/g) ?? [];

/** Reads the tests, hooks and helpers of the changed test files and inline tests, before and after. */
export async function readChanged(change: TreeChange) {
  const { config, base, delivered, changed } = change;
  const code = changed.filter(isCode);
  const tests = new Set([...(await testFiles(change, code)), ...(await namedByHarness(change, code))]);
  const inSource = config.source ? pathMatcher(config.source) : () => true;
  const isTest = testMatcher(config);
  const isData = (path: string) => isTest(path) && /\.(json|ya?ml|toml|[ct]sv|txt)$/.test(path);
  const paths = changed.filter(
    (path) => isData(path) || (!isFixture(path) && (tests.has(path) || languageOf(path)?.inline)),
  );
  const [oldTexts, newTexts] = await Promise.all([readTexts(base, paths), readTexts(delivered, paths)]);
  const read = {
    olds: [] as ParsedFunction[],
    news: [] as ParsedFunction[],
    broken: new Set<string>(),
    unparsed: [] as string[],
    shared: new Set<string>(),
  };

  for (const path of paths) {
    const [before = "", after = ""] = [oldTexts.get(path), newTexts.get(path)];
    if (isData(path)) {
      for (const [, quoted, bare] of after.matchAll(/"([^"\n]*)"|([\w.]+)/g)) read.shared.add(quoted ?? bare ?? "");
      continue;
    }
    const declaresTests = /^\s*(test|it|describe)\b[.(]/m.test(before);
    const inline = !tests.has(path) && (inSource(path) || !declaresTests);
    const hint = languageOf(path)?.inline?.hint;
    if (before === after || (inline && !hint?.test(before) && !hint?.test(after))) continue;
    const options = { inline, readings: new Map() };
    const [old, now] = [await readTestCode(path, before, options), await readTestCode(path, after, options)];
    read.olds.push(...old.units);
    read.news.push(...now.units);
    for (const value of subtract(now.shared, old.shared, String)) read.shared.add(value);
    if (!old.broken && !now.broken) continue;
    if (now.broken) read.broken.add(path);
    const lostLines = subtract(linesOf(before), linesOf(after), String).length > 0;
    const isMoved = !delivered.has(path) && [...newTexts.values()].includes(before);
    if (lostLines && !isMoved && (!inline || old.units.length)) read.unparsed.push(path);
  }
  return read;
}

/** The helpers that `units` call in test files that the change left alone. */
export async function unchangedHelpers(
  { config, base, changed }: TreeChange,
  units: ParsedFunction[],
): Promise<ParsedFunction[]> {
  const [isTest, touched] = [testMatcher(config), new Set(changed)];
  const languages = new Set(units.map(({ path }) => languageOf(path)));
  const called = new Set(units.flatMap(({ steps }) => steps.map(({ call }) => call?.name)));
  const paths = base.paths.filter(
    (path) => languages.has(languageOf(path)) && !touched.has(path) && isTest(path) && !isFixture(path),
  );
  const DEFINES =
    /^(?:export (?:async |default )?(?:function|const)|(?:async )?function|\s*(?:async )?def|func(?: \(.*?\))?|\s*pub\S* fn|\s*(?:static|protected|public) .*?) (\w+)\s*[(<=[]/gm;
  const helpers: ParsedFunction[] = [];
  for (const [path, text] of await readTexts(base, paths)) {
    if (!Array.from(text.matchAll(DEFINES)).some(([, name]) => called.has(name))) continue;
    helpers.push(...(await readTestCode(path, text, { inline: false })).units.filter(({ kind }) => kind === "helper"));
  }
  return helpers;
}
