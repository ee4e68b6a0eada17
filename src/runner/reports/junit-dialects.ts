import type { TestCase } from "./cases.ts";
import { type Results, testCase } from "./format.ts";

/** Interprets JUnit XML, which each test runner writes in its own dialect. */

export interface JunitCase {
  suites: string[];
  classname: string;
  /** Null for an error of the suite itself, outside any case. */
  name: string | null;
  status: string;
  outcomes: { tag: string; type: string; message: string; text: string }[];
}

export interface JunitDocument {
  /** The name of the outermost element. */
  title: string;
  cases: JunitCase[];
  /** The sum of the suites' own counts of tests. */
  declared: number;
  properties: Set<string>;
  comments: string[];
}

/** Suite and class names to ignore: pytest, Mocha, node:test and CTest give every case the same one. */
const NO_SCOPE = new Set(["", "pytest", "Mocha Tests", "test", "(empty)"]);
const JAVASCRIPT_TITLES = new Set(["vitest tests", "jest tests", "Mocha Tests", "bun test"]);
const SCRIPT = /\.[cm]?[jt]sx?$/;
const TEST_SCRIPT = /^\/|^(\S*\/)?tests?[/.-]|^\S*[._-](test|spec)\.\w+$/;
const TEST_FUNCTION = /^[Tt]est[A-Z_]\S*$/;
const JVM_CLASS = /^([\w$]+\.)*[A-Z][\w$]*$/;
/** A method, as against a display name such as `[1] true`, which several methods of a class can share. */
const JVM_METHOD = /^([\w$]+|[^[(]+\([^)]*\))(\[.*\])?$/s;

const isPytest = ({ suites }: JunitCase) => suites[0] === "pytest";
const isCtest = ({ name, classname, status }: JunitCase) => name === classname && status !== "";

function outcomeOf(raw: JunitCase): Pick<TestCase, "status" | "message" | "retried"> {
  const find = (...tags: string[]) => raw.outcomes.find(({ tag }) => tags.includes(tag));
  const [failure, skip] = [find("failure", "error"), find("skipped")];
  const outcome = (status: TestCase["status"], message = "") => ({ status, message, retried: false });
  // node:test runs a `todo` test, and lets it fail.
  if (skip?.type === "todo") return outcome("skipped");
  if (failure) {
    const { message, text } = failure;
    // node:test says no more than this of a file that did not load.
    if (message === "test failed") return outcome("failed");
    return outcome("failed", message.length < 20 ? `${message} ${text}`.trim() : message);
  }
  // CTest writes a test that it could not start as skipped, and counts it as failed.
  if (isCtest(raw) && raw.status === "notrun" && skip?.message && !/^(SKIP_|Disabled)/.test(skip.message))
    return outcome("failed", skip.message);
  if (skip || /^(disabled|notrun|skipped)$/.test(raw.status)) return outcome("skipped");
  if (/^fail(ed)?$/.test(raw.status)) return outcome("failed");
  return { ...outcome("passed"), retried: find("flakyFailure", "flakyError") !== undefined };
}

function isPlaceholder({ suites, classname, name, outcomes }: JunitCase): boolean {
  const says = (pattern: RegExp) => outcomes.some(({ message }) => pattern.test(message));
  if (name === null || says(/^collection (failure|skipped)$/)) return true;
  // The placeholders that Surefire, gotestsum, Bun, JUnit 4 and Gradle write.
  if (name === "") return outcomes.some(({ tag }) => tag !== "skipped");
  if (classname === "" && (name === "TestMain" || name === "(unhandled error)")) return true;
  if (/^(initializationError|executionError|classMethod)$/.test(name)) return true;
  if (!SCRIPT.test(name)) return false;
  // node:test reports a file in place of its tests when it has none, fails to load or exits early.
  if (suites.length === 0) return TEST_SCRIPT.test(name) || says(/^test failed$/);
  return outcomes.length > 0 && (name === classname || name === suites.at(-1));
}

/** A test's name without the prefix that runners add: suites (Vitest), modules (nextest), top suite (jest-junit). */
function ownName(name: string, { suites, classname }: JunitCase): string {
  if (SCRIPT.test(classname)) return name.split(/ [>›] /).at(-1) as string;
  if (/^\w+(::\w+)+$/.test(name)) return name.split("::").at(-1) as string;
  return name === classname && name.startsWith(`${suites[0]} `) ? name.slice(`${suites[0]} `.length) : name;
}

function caseOf(raw: JunitCase, { title }: JunitDocument): TestCase {
  const name = raw.name || raw.classname || (raw.suites.at(-1) ?? "");
  // Bun's class repeats the suites, and CTest's suite is named after the machine.
  const given = isCtest(raw) ? [] : title === "bun test" ? raw.suites : [...raw.suites, raw.classname];
  const scope = [...new Set(given)].filter((part) => !NO_SCOPE.has(part) && part !== name);
  const placeholder = isPlaceholder(raw);
  return { ...testCase(scope, name, { ...outcomeOf(raw), placeholder }), name: ownName(name, raw) };
}

/** Whether tests may share a name. JavaScript runners and CTest allow it, and write no extra case for a retry. */
const allowsNamesakes = (raw: JunitCase, { title }: JunitDocument) =>
  JAVASCRIPT_TITLES.has(title) || isCtest(raw) || raw.classname === "test" || SCRIPT.test(raw.classname);

/** Whether a case is named after a function. That name is unique in its scope, so a duplicate case is a retry. */
function isFunction(raw: JunitCase, { properties }: JunitDocument): boolean {
  const name = raw.name ?? "";
  if (properties.has("go.version") || TEST_FUNCTION.test(name)) return true;
  return JVM_CLASS.test(raw.classname) && JVM_METHOD.test(name);
}

/** Merges a retry into the test's earlier attempt. Returns false if `next` is a separate run. */
function absorb(first: TestCase, next: TestCase, raw: JunitCase): boolean {
  // pytest-rerunfailures gives a retried attempt no outcome, so a failure in pytest's report is final.
  if (isPytest(raw)) {
    if (first.status !== "failed") Object.assign(first, next, { retried: next.status === "passed" });
    return true;
  }
  if (first.status !== "failed" && !first.retried) return false;
  if (next.status !== "skipped") Object.assign(first, next, { retried: next.status === "passed" });
  return true;
}

/** Whether node:test's totals count a failure that no case shows: a test with subtests is a suite, with no outcome. */
function hidesFailure({ cases, comments }: JunitDocument): boolean {
  const counted = comments.reduce((sum, text) => sum + Number(/^(?:fail|cancelled) (\d+)$/.exec(text)?.[1] ?? 0), 0);
  if (counted === 0) return false;
  const failed = cases.filter((raw) => outcomeOf(raw).status === "failed");
  const parents = new Set(failed.flatMap(({ suites }) => suites.map((_, at) => suites.slice(0, at + 1).join("\n"))));
  return counted > failed.length + parents.size;
}

export function resultsOf(document: JunitDocument): Results {
  const results: Results = { cases: [], gaps: [] };
  const tries = new Map<string, TestCase>();
  // If the declared count equals the number of distinct names but there are more cases, the extra ones are retries.
  const names = new Set(document.cases.map((raw) => caseOf(raw, document).id)).size;
  const countsTriesOnce = document.declared === names && names < document.cases.length;
  for (const raw of document.cases) {
    if (isPytest(raw) && raw.name === "" && raw.outcomes.length === 0) {
      results.gaps.push("pytest was stopped in the middle of a test");
      continue;
    }
    const test = caseOf(raw, document);
    const first = tries.get(test.id);
    if (first && absorb(first, test, raw)) continue;
    const unique = isPytest(raw) || (!allowsNamesakes(raw, document) && (countsTriesOnce || isFunction(raw, document)));
    if (unique && !test.placeholder) tries.set(test.id, test);
    results.cases.push(test);
  }
  if (hidesFailure(document)) results.gaps.push("node:test counted a failure that its report does not name");
  return results;
}
