import { groupBy } from "../../platform/collections.ts";
import type { TestCounts } from "../../protocol/evidence.ts";
import { listedIn, parentsOf } from "./names.ts";

export interface TestCase {
  /** Package, file, suite and name, as far as the report gives them. Two cases may share one. */
  id: string;
  /** Its own name, without file, module or suite. The id ends with it. */
  name: string;
  status: "passed" | "failed" | "skipped";
  message: string;
  /** Not a test, but the outcome of a whole file or package that reported none, as when it could not be loaded. */
  placeholder: boolean;
  /** It failed, and passed when the test runner tried it again. */
  retried: boolean;
}

/** The message of a Go test whose only fault is a failed subtest. */
export const SUBTEST_FAILED = "A subtest failed.";

/** Whether a case is one of the tests that have these names in their code, or a case or subtest of one. */
export const isNamed = ({ id, name }: TestCase, names: string[]) =>
  names.some(
    (own) => name === own || name.startsWith(`${own}[`) || name.startsWith(`${own}(`) || id.includes(`${own}/`),
  );

const noTests = (): TestCounts => ({ total: 0, passed: 0, failed: 0, skipped: 0 });
const ran = ({ total, skipped }: TestCounts) => total - skipped;
const isTest = ({ placeholder }: TestCase) => !placeholder;
const hasFailed = ({ status }: TestCase) => status === "failed";

/** Counts cases by status. A file that failed to load is a failure; one that passed with no test is not counted. */
export function countTests(cases: TestCase[]): TestCounts {
  const counts = noTests();
  for (const { status, placeholder } of cases) {
    if (placeholder && status === "passed") continue;
    counts.total++;
    counts[status]++;
  }
  return counts;
}

function tally(cases: TestCase[], key: "id" | "name"): Map<string, TestCounts> {
  const tallies = new Map<string, TestCounts>();
  for (const test of cases) {
    const counts = tallies.get(test[key]) ?? noTests();
    counts.total++;
    counts[test.status]++;
    tallies.set(test[key], counts);
  }
  return tallies;
}

export type TestChanges = Record<"vanished" | "skipped" | "broken" | "fixed" | "moved", string[]> & { gained: number };

/** Lists what became of the baseline's tests, by their ids there. Duplicate ids are counted, so losing one shows. */
export function compareTests(baseline: TestCase[], now: TestCase[]): TestChanges {
  // A placeholder that passed may be a script of plain assertions, so its loss matters.
  const expected = baseline.filter((test) => isTest(test) || test.status === "passed");
  const names = new Map(expected.map(({ id, name }) => [id, name]));
  const after = tally(now, "id");
  const arrivals = tally(
    now.filter((test) => isTest(test) && !names.has(test.id)),
    "name",
  );
  const gained = ran(countTests(now.filter(isTest))) - ran(countTests(baseline.filter(isTest)));
  const changes: TestChanges = { vanished: [], skipped: [], broken: [], fixed: [], moved: [], gained };
  for (const [id, before] of tally(expected, "id")) {
    const current = after.get(id) ?? noTests();
    const gone = before.total - current.total;
    const stopped = ran(before) - ran(current);
    if (gone > 0) {
      const unclaimed = arrivals.get(names.get(id) as string);
      if (!unclaimed || unclaimed.total < gone) {
        changes.vanished.push(id);
        continue;
      }
      const running = Math.min(ran(unclaimed), gone, Math.max(stopped, gone - unclaimed.skipped, 0));
      unclaimed.total -= gone;
      unclaimed.skipped -= gone - running;
      (running < stopped ? changes.skipped : changes.moved).push(id);
    } else if (stopped > 0) changes.skipped.push(id);
    else if (current.failed > before.failed) changes.broken.push(id);
    else if (current.failed < before.failed) changes.fixed.push(id);
  }
  return changes;
}

const byId = (cases: TestCase[]) => groupBy(cases, ({ id }) => id);

/** The failed cases that fail at the base too. Cases that share an id are matched by order, or else by message. */
function failingAsBefore(cases: TestCase[], baseline: TestCase[]): Set<TestCase> {
  const atBase = byId(baseline);
  const old = [...byId(cases)].flatMap(([id, now]) => {
    const before = atBase.get(id) ?? [];
    if (before.length === now.length) return now.filter((_, at) => before[at]?.status === "failed");
    const messages = before.filter(hasFailed).map(({ message }) => message);
    if (messages.length === before.length) return now.filter(hasFailed).slice(0, messages.length);
    return now.filter((test) => hasFailed(test) && messages.includes(test.message)).slice(0, messages.length);
  });
  return new Set(old);
}

/** Sorts the failed cases: `old` ones fail at the base too, and `known` ones do and are listed in `knownFailures`. */
export function sortFailures(cases: TestCase[], baseline: TestCase[] | null, knownFailures: string[]) {
  const old = failingAsBefore(cases, baseline ?? []);
  const isListed = listedIn(knownFailures);
  const failures = cases.filter(hasFailed).map((test) => {
    if (!old.has(test)) return { test, kind: "new" as const };
    return { test, kind: isTest(test) && isListed(test) ? ("known" as const) : ("old" as const) };
  });
  // Go fails a test along with its subtests, so listing those is enough.
  const unforgiven = new Set(
    failures.flatMap(({ test, kind }) =>
      kind === "known" || (kind === "old" && test.message === SUBTEST_FAILED) ? [] : parentsOf(test.id),
    ),
  );
  const sorted: Record<"new" | "old" | "known", string[]> = { new: [], old: [], known: [] };
  for (const { test, kind } of failures) {
    const forgiven = kind === "old" && test.message === SUBTEST_FAILED && !unforgiven.has(test.id);
    sorted[forgiven ? "known" : kind].push(test.id);
  }
  return sorted;
}
