import type { Check } from "../../protocol/config.ts";
import { succeeded } from "../../protocol/evidence.ts";
import type { ObservedPass } from "../probes/pass.ts";
import type { TestCase } from "../reports/cases.ts";
import { testCase } from "../reports/format.ts";
import { readsOutput, reportOf } from "../reports/index.ts";

/** Matches errors from compilers, loaders and linters, as against a test that failed. */
const NOT_BUILT =
  /SyntaxError|ImportError|ModuleNotFoundError|ERR_MODULE_NOT_FOUND|Cannot find module|does not provide an export|LoadError|Can't locate .* in @INC|\berror( TS\d+|\[E\d+\]):|:\d+(:\d+)?: (fatal )?error\b|undefined reference|No rule to make|\[build failed\]|COMPILATION ERROR|: (command )?not found|No such file or directory|\d+ problems? \(|Code style issues/;

/** The test results of one pass over a tree. */
export interface Trial {
  cases: TestCase[];
  passed: Set<string>;
  failed: TestCase[];
  /** Whether a file or package did not build or load. */
  unbuilt: boolean;
  /** The name of a check whose tests began and never ended, because of a loop or a crash. */
  stopped?: string;
  /** Whether every check succeeded, and some test passed. */
  green: boolean;
}

/** The checks that run tests. One without a report counts as a single test, under its own name. */
function testsOf(checks: Check[]): Check[] {
  const tests = checks.filter((check) => reportOf(check) || /test|spec|e2e/i.test(`${check.name} ${check.command}`));
  return tests.length > 0 ? tests : checks.filter(({ name }) => !/lint|format|type|build/i.test(name));
}

type Result = ObservedPass["checks"][number];

const hasFailed = ({ status }: TestCase) => status === "failed";

/** A check's tests, and whether it fell short of running them all. */
function readResult(
  result: Result,
  check: Check,
  passing: Set<string>,
): { cases: TestCase[]; fault?: "unbuilt" | "stopped" } {
  const { label, outcome, report, incomplete, excerpt = "" } = result;
  const cases = (result.cases ?? []).filter((test) => !(test.placeholder && hasFailed(test)) || passing.has(test.id));
  if (cases.length < (result.cases?.length ?? 0)) return { cases, fault: "unbuilt" };
  // If the output is the report, a timeout with no results means that it was still compiling.
  if (outcome === "timed_out") return { cases, fault: readsOutput(check) && !result.cases ? "unbuilt" : "stopped" };
  if (incomplete) return { cases, fault: "stopped" };
  if (result.cases) return { cases };
  if (report !== "none" || (!succeeded(result) && NOT_BUILT.test(excerpt))) return { cases, fault: "unbuilt" };
  return { cases: [testCase([], label, { status: succeeded(result) ? "passed" : "failed", message: excerpt })] };
}

/**
 * Summarises a pass as a `Trial`. `passing` is the ids that pass on the change. A file among them has no tests
 * inside, but is itself one test: a script of assertions.
 */
export function trialOf({ setup, checks }: ObservedPass, all: Check[], passing = new Set<string>()): Trial {
  const tests = testsOf(all);
  const read = checks.map((result): ReturnType<typeof readResult> => {
    const check = tests.find(({ name }) => name === result.label);
    return check ? readResult(result, check, passing) : { cases: [], fault: succeeded(result) ? undefined : "unbuilt" };
  });
  const cases = read.flatMap(({ cases }) => cases);
  const unreliable = new Set(cases.filter((test) => hasFailed(test) || test.retried).map(({ id }) => id));
  const passed = new Set(
    cases.filter(({ id, status }) => status === "passed" && !unreliable.has(id)).map(({ id }) => id),
  );
  return {
    cases,
    passed,
    green: passed.size > 0 && unreliable.size === 0 && checks.every(succeeded) && read.every(({ fault }) => !fault),
    failed: cases.filter(hasFailed),
    unbuilt: (!!setup && !succeeded(setup)) || read.some(({ fault }) => fault === "unbuilt"),
    stopped: checks.find((_, at) => read[at]?.fault === "stopped")?.label,
  };
}

export const passesAll = ({ passed }: Trial, ids: Set<string>) =>
  ids.size > 0 && [...ids].every((id) => passed.has(id));
