import { subtract } from "../../platform/collections.ts";
import { textOf } from "../languages/syntax.ts";
import { keyOf } from "./assertions.ts";
import type { TreeChange } from "./change.ts";
import { readChanged, unchangedHelpers } from "./changed-tests.ts";
import { likeness, successorsOf } from "./likeness.ts";
import { type AddedAssertions, type LostAssertions, lostCases, unreplaced } from "./replacements.ts";
import { assertionReader, type ParsedFunction, type TestAssertion } from "./test-code.ts";

export type NewTest = Pick<ParsedFunction, "path" | "name">;

export interface TestCodeChanges {
  /** Tests and helpers that are still there, and lost assertions with nothing in their place, as "path: name". */
  weakened: string[];
  /** Tests that are gone, with assertions that are nowhere else in the change. */
  removed: string[];
  /** The names, without suites, of the base's tests whose body changed. */
  edited: string[];
  /** Tests that the base does not have, other than doctests. */
  added: NewTest[];
  /** Test files that lost lines and cannot be parsed. */
  unparsed: string[];
}

const MOST_CASES = 100;

const literalsOf = ({ tokens, rows }: ParsedFunction) =>
  [...tokens, ...rows.flat()].filter(({ kind }) => kind === "literal");
const alwaysChecks = (made: TestAssertion[]) => made.some(({ conditions }) => conditions === 0);

/** What a change did to the base's test code. */
export async function compareTestCode(change: TreeChange): Promise<TestCodeChanges> {
  const { olds, news, broken, unparsed, shared } = await readChanged(change);
  const successors = successorsOf(olds, news);
  const predecessors = new Map(Array.from(successors, ([old, now]) => [now, old]));
  // Adding or removing a helper changes what a call of that name does, as defining a new `expect` would.
  const unpaired = [...olds, ...news].filter(
    (unit) => unit.kind === "helper" && !successors.has(unit) && !predecessors.has(unit),
  );
  const redefined = new Set<string | undefined>(unpaired.map(({ name }) => name));
  const differs = (unit: ParsedFunction, other?: ParsedFunction) =>
    other?.code !== unit.code || unit.steps.some(({ call }) => redefined.has(call?.name));
  const touched = olds.filter((old) => differs(old, successors.get(old)));
  const added = news
    .filter((now) => now.kind === "test" && !predecessors.has(now) && !now.name.endsWith("(doctest)"))
    .map(({ path, name }) => ({ path, name }));
  if (touched.length === 0) return { weakened: [], removed: [], edited: [], added, unparsed };

  const fresh = news.filter((now) => differs(now, predecessors.get(now)));
  const helpers = await unchangedHelpers(change, [...touched, ...fresh]);
  const [madeBefore, madeAfter] = [assertionReader([...olds, ...helpers]), assertionReader([...news, ...helpers])];
  const gainOf = (unit: ParsedFunction): AddedAssertions => {
    const old = predecessors.get(unit);
    const all = madeAfter(unit);
    const had = old ? madeBefore(old) : [];
    const spare = subtract(all, had, keyOf);
    const rows = subtract(unit.rows, old?.rows ?? [], textOf);
    const general = (rows.length ? all : spare).filter(({ repeated }) => repeated);
    // An assertion that runs on several new cases counts once for each.
    const again = rows.slice(1, MOST_CASES).flatMap(() => spare.filter(({ repeated }) => repeated));
    const values = literalsOf(unit);
    return {
      unit,
      all,
      spare: [...spare, ...again],
      owed: subtract(had, all, keyOf).length,
      rows,
      general,
      values,
      newValues: subtract(values, old ? literalsOf(old) : [], ({ text }) => text),
    };
  };
  const gains = new Map(fresh.map((unit) => [unit, gainOf(unit)]));
  // A helper's assertions count in the tests that call it, and nowhere if none does.
  const running = [...gains.values()].filter(({ unit }) => unit.kind !== "helper");
  const remaining = new Set(news.flatMap(({ kind, code }) => (kind === "test" ? code : [])));

  const losses = touched.flatMap((old): LostAssertions[] => {
    const now = successors.get(old);
    const needsNoSuccessor = old.kind !== "test" || broken.has(old.path) || remaining.has(old.code);
    if (old.broken || (now ? now.broken : needsNoSuccessor)) return [];
    const own = now && gains.get(now);
    // What a helper hands back to its callers also counts for those callers.
    const others = own && old.kind === "helper" ? [own, ...running.map(({ unit }) => gainOf(unit))] : running;
    return [{ old, made: madeBefore(old), own, around: { gains: others, isShared: (value) => shared.has(value) } }];
  });
  const lostRows = new Set(losses.filter(lostCases));
  const lost = unreplaced(losses);

  const [weakened, removed] = [new Set<string>(), new Set<string>()];
  for (const loss of losses) {
    const { old, made, own } = loss;
    // A test with no assertion still checks that its calls do not throw.
    const onlyRan = old.kind === "test" && made.length === 0 && old.steps.length > 0;
    if (own) {
      const mayNotCheck = old.kind === "test" && alwaysChecks(made) && !alwaysChecks(own.all);
      const emptied = onlyRan && own.unit.steps.length === 0;
      if (lost.has(old) || lostRows.has(loss) || mayNotCheck || emptied)
        weakened.add(`${own.unit.path}: ${own.unit.name}`);
    } else if (lost.has(old) || (onlyRan && !running.some(({ unit }) => likeness(old, unit).part >= 0.5))) {
      removed.add(`${old.path}: ${old.name}`);
    }
  }
  const edited = touched
    .filter((old) => old.kind === "test" && (successors.get(old) ?? old).code !== old.code)
    .map(({ name }) => name);
  return { weakened: [...weakened], removed: [...removed], edited: [...new Set(edited)], added, unparsed };
}
