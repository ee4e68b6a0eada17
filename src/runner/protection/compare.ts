import { isCode, languageOf } from "../languages/index.ts";
import { textOf } from "../languages/syntax.ts";
import { pathMatcher } from "../paths.ts";
import { keyOf } from "./assertions.ts";
import { testFiles } from "./base-tests.ts";
import { groupBy, readTexts, subtract, type TreeChange } from "./change.ts";
import { DATA_FOLDER, testMatcher } from "./harness.ts";
import { type Gain, likeness, lostCases, unreplaced } from "./replacements.ts";
import { assertionReader, readTestCode, type Unit } from "./test-code.ts";

export interface TestCodeChanges {
  /** Tests and helpers that are still there, and lost assertions with nothing in their place, as "path: name". */
  weakened: string[];
  /** Tests that are gone, with assertions that are nowhere else in the change. */
  removed: string[];
  /** The own names of the base's tests whose body changed. */
  edited: string[];
  /** Test files that lost lines and cannot be parsed. */
  unparsed: string[];
}

const isFixture = (path: string) => DATA_FOLDER.test(path) || /(^|\/)fixtures?\/.*\//.test(path);
const linesOf = (text = "") => text.match(/\S(.*\S)?/g) ?? [];

/** The units of the changed test files and inline tests, before and after. */
async function readChanged(change: TreeChange) {
  const { config, base, delivered, changed } = change;
  const tests = await testFiles(change, changed.filter(isCode));
  const inSource = config.source ? pathMatcher(config.source) : () => true;
  const isTest = testMatcher(config);
  const isData = (path: string) => isTest(path) && /\.(json|ya?ml|toml|[ct]sv|txt)$/.test(path);
  const paths = changed.filter(
    (path) => isData(path) || (!isFixture(path) && (tests.has(path) || languageOf(path)?.inline)),
  );
  const [oldTexts, newTexts] = await Promise.all([readTexts(base, paths), readTexts(delivered, paths)]);
  const read = {
    olds: [] as Unit[],
    news: [] as Unit[],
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
    const [old, now] = [await readTestCode(path, before, { inline }), await readTestCode(path, after, { inline })];
    read.olds.push(...old.units);
    read.news.push(...now.units);
    for (const value of subtract(now.shared, old.shared, String)) read.shared.add(value);
    if (!old.broken && !now.broken) continue;
    if (now.broken) read.broken.add(path);
    const lostLines = subtract(linesOf(before), linesOf(after), String).length > 0;
    if (lostLines && (!inline || old.units.length)) read.unparsed.push(path);
  }
  return read;
}

/** The helpers that `units` call in test files that the change left alone. */
async function unchangedHelpers({ config, base, changed }: TreeChange, units: Unit[]): Promise<Unit[]> {
  const [isTest, touched] = [testMatcher(config), new Set(changed)];
  const languages = new Set(units.map(({ path }) => languageOf(path)));
  const called = new Set(units.flatMap(({ steps }) => steps.map(({ call }) => call?.name)));
  const paths = base.paths.filter(
    (path) => languages.has(languageOf(path)) && !touched.has(path) && isTest(path) && !isFixture(path),
  );
  const DEFINES =
    /^(?:export (?:async |default )?(?:function|const)|(?:async )?function|\s*(?:async )?def|func(?: \(.*?\))?|\s*pub\S* fn|\s*(?:static|protected|public) .*?) (\w+)\s*[(<=[]/gm;
  const helpers: Unit[] = [];
  for (const [path, text] of await readTexts(base, paths)) {
    if (!Array.from(text.matchAll(DEFINES)).some(([, name]) => called.has(name))) continue;
    helpers.push(...(await readTestCode(path, text, { inline: false })).units.filter(({ kind }) => kind === "helper"));
  }
  return helpers;
}

/** Finds each unit's new version: by name and place, then by code, then by name alone, and last by resemblance. */
function successorsOf(olds: Unit[], news: Unit[]): Map<Unit, Unit> {
  const successors = new Map<Unit, Unit>();
  const free = new Set(news);
  const pair = (old: Unit, now: Unit | undefined) => now && free.delete(now) && successors.set(old, now);
  const waiting = () => olds.filter((old) => !successors.has(old));
  const keys: ((unit: Unit) => unknown[])[] = [
    ({ path, suite, name, code }) => [path, suite, name, code],
    ({ path, suite, name }) => [path, suite, name],
    ({ name, code }) => [name, code],
    ({ code }) => [code],
    ({ path, name }) => [path, name],
    ({ name }) => [name],
  ];
  for (const parts of keys) {
    const key = (unit: Unit) => JSON.stringify([unit.kind, parts(unit)]);
    const candidates = groupBy(free, key);
    for (const old of waiting()) pair(old, candidates.get(key(old))?.shift());
  }
  const alike = waiting().flatMap((old) =>
    [...free].flatMap((now) => {
      const { part, whole } = likeness(old, now);
      const emptied =
        now.path === old.path &&
        now.steps.every(({ assertion }) => !assertion) &&
        (part >= 0.5 || now.steps.length === 0);
      return now.kind === old.kind && (whole >= 0.4 || emptied) ? { old, now, whole } : [];
    }),
  );
  for (const { old, now } of alike.sort((a, b) => b.whole - a.whole)) if (!successors.has(old)) pair(old, now);
  return successors;
}

/** What a change did to the base's test code. */
export async function compareTestCode(change: TreeChange): Promise<TestCodeChanges> {
  const { olds, news, broken, unparsed, shared } = await readChanged(change);
  const successors = successorsOf(olds, news);
  const touched = olds.filter((old) => successors.get(old)?.code !== old.code);
  if (touched.length === 0) return { weakened: [], removed: [], edited: [], unparsed };

  const predecessors = new Map(Array.from(successors, ([old, now]) => [now, old]));
  const fresh = news.filter((now) => predecessors.get(now)?.code !== now.code);
  const helpers = await unchangedHelpers(change, [...touched, ...fresh]);
  const [madeBefore, madeAfter] = [assertionReader([...olds, ...helpers]), assertionReader([...news, ...helpers])];
  const gainOf = (unit: Unit): Gain => {
    const old = predecessors.get(unit);
    const all = madeAfter(unit);
    const spare = subtract(all, old ? madeBefore(old) : [], keyOf);
    const rows = subtract(unit.rows, old?.rows ?? [], textOf);
    return { unit, all, spare, rows, general: (rows.length ? all : spare).filter(({ repeated }) => repeated) };
  };
  const gains = new Map(fresh.map((unit) => [unit, gainOf(unit)]));
  // A helper's assertions count in the tests that call it, and nowhere if none does.
  const running = [...gains.values()].filter(({ unit }) => unit.kind !== "helper");
  const remaining = new Set(news.flatMap(({ kind, code }) => (kind === "test" ? code : [])));

  const [weakened, removed] = [new Set<string>(), new Set<string>()];
  for (const old of touched) {
    const now = successors.get(old);
    const own = now && gains.get(now);
    if (old.broken || now?.broken || (!now && (old.kind !== "test" || broken.has(old.path) || remaining.has(old.code))))
      continue;
    const made = madeBefore(old);
    const others = old.kind === "helper" ? running.map(({ unit }) => gainOf(unit)) : running;
    const around = {
      gains: own && old.kind === "helper" ? [own, ...others] : others,
      isShared: (value: string) => shared.has(value),
    };
    const lostRows = !!own && made.length > 0 && lostCases(old, own, around);
    const lost = unreplaced(old, made, own, around).length > 0;
    // A test with no assertion still checks that its calls do not throw.
    const onlyRan = old.kind === "test" && made.length === 0 && old.steps.length > 0;
    if (!now) {
      const livesOn = () => running.some(({ unit }) => likeness(old, unit).part >= 0.5);
      if (lost || (onlyRan && !livesOn())) removed.add(`${old.path}: ${old.name}`);
    } else if (
      lost ||
      lostRows ||
      (onlyRan && now.steps.length === 0) ||
      (made.length && now.escapes && !old.escapes)
    ) {
      weakened.add(`${now.path}: ${now.name}`);
    }
  }
  const edited = touched.filter((old) => old.kind === "test" && successors.has(old)).map(({ name }) => name);
  return { weakened: [...weakened], removed: [...removed], edited: [...new Set(edited)], unparsed };
}
