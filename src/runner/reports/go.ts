import { SUBTEST_FAILED, type TestCase } from "./cases.ts";
import { extended, failedToRun, type ReportFormat, type Results, testCase } from "./format.ts";
import { parentsOf } from "./names.ts";

/** The events of `go test -json`, as `go doc test2json` describes them. */
interface Event {
  Action: string;
  Package?: string;
  Test?: string;
  Output?: string;
  ImportPath?: string;
  FailedBuild?: string;
}

interface Package {
  cases: TestCase[];
  /** Tests that have begun and not ended, by name. */
  running: Map<string, TestCase>;
  output: string;
  /** The test binary printed its closing PASS or FAIL. */
  finished: boolean;
  /** Whether `go` printed its summary line for a binary that ran. It says "ok" for any that exits with 0. */
  exited: boolean;
  outcome?: string;
}

const STATUS: Record<string, TestCase["status"]> = { pass: "passed", fail: "failed", skip: "skipped" };
const FRAMING = /^\s*(=== (RUN|PAUSE|CONT|NAME) |--- (PASS|FAIL|SKIP): )/;
const NOT_BUILT = /^FAIL\s+(\S+) \[(build|setup) failed\]/;

function eventOf(line: string): Event | null {
  if (!line.startsWith("{")) return null;
  try {
    const event = JSON.parse(line);
    return typeof event.Action === "string" ? event : null;
  } catch {
    return null;
  }
}

function record(pkg: Package, { Action, Package: path = "", Test, Output = "" }: Event): void {
  const status = STATUS[Action];
  const test = Test ? pkg.running.get(Test) : undefined;
  if (Action === "run" && Test) {
    const begun = testCase([path], Test);
    pkg.running.set(Test, begun);
    pkg.cases.push(begun);
  } else if (Action === "output") {
    if (/^(ok {2}|FAIL)\t/.test(Output) && Output.split("\t")[1] === path) pkg.exited = true;
    else if (!test && /(PASS|FAIL)\r?\n$/.test(Output)) pkg.finished = true;
    else if (FRAMING.test(Output)) return;
    else if (test) test.message = extended(test.message, Output);
    else pkg.output = extended(pkg.output, Output);
  } else if (status && (!Test || pkg.exited)) {
    // When a test exits the process, the package's outcome carries that test's name.
    pkg.outcome = Action;
  } else if (status && test) {
    test.status = status;
    pkg.running.delete(test.name);
  }
}

function conclude(path: string, pkg: Package, { cases, gaps }: Results): void {
  // A benchmark has no closing event.
  const unended = [...pkg.running.values()].filter(({ name }) => !name.startsWith("Benchmark"));
  for (const test of unended) Object.assign(test, { status: "failed", message: `It never ended. ${test.message}` });
  const failed = pkg.cases.filter(({ status }) => status === "failed");
  const parents = new Set(failed.flatMap(({ name }) => parentsOf(name)));
  for (const test of pkg.cases) {
    if (test.status !== "failed") test.message = "";
    else if (test.message === "" && parents.has(test.name)) test.message = SUBTEST_FAILED;
    cases.push(test);
  }
  if (pkg.outcome === "fail" && failed.length === 0) cases.push(failedToRun(path, pkg.output));
  if (unended[0]) gaps.push(`${unended[0].name} in ${path} began and never ended`);
  else if (!pkg.outcome) gaps.push(`${path} reported no result`);
  else if (pkg.exited && !pkg.finished)
    gaps.push(`${path} exited before ${pkg.cases.length ? "the end of its tests" : "it ran any test"}`);
}

export const go: ReportFormat = {
  contentsName: "events of `go test -json`",
  printedBy: ([program, verb, ...rest]) =>
    program === "go" && verb === "test" && rest.some((word) => /^--?json(=true)?$/.test(word)),
  parse(text) {
    const packages = new Map<string, Package>();
    const packageAt = (path: string) => {
      const pkg = packages.get(path) ?? { cases: [], running: new Map(), output: "", finished: false, exited: false };
      packages.set(path, pkg);
      return pkg;
    };
    // The compiler's errors: events since Go 1.24, and before that plain lines under "# package".
    const builds = new Map<string, string>();
    const addBuild = (target: string, output: string) => {
      const [path = ""] = target.split(" ");
      builds.set(path, extended(builds.get(path) ?? "", output));
    };
    let building = "";
    for (const line of text.split(/\r?\n/)) {
      const event = eventOf(line);
      const [, unbuilt] = NOT_BUILT.exec(event ? (event.Test ? "" : (event.Output ?? "")) : line) ?? [];
      if (unbuilt)
        Object.assign(packageAt(unbuilt), { outcome: "fail", output: builds.get(unbuilt) ?? "It does not build." });
      else if (event?.ImportPath) addBuild(event.ImportPath, event.Output ?? "");
      else if (event?.Package) {
        const pkg = packageAt(event.Package);
        record(pkg, event);
        if (event.FailedBuild) pkg.output = builds.get(event.FailedBuild.split(" ")[0] as string) ?? pkg.output;
      } else if (line.startsWith("# ")) building = line.slice(2);
      else if (!event) addBuild(building, `${line}\n`);
    }
    if (packages.size === 0) return null;
    const results: Results = { cases: [], gaps: [] };
    for (const [path, pkg] of packages) conclude(path, pkg, results);
    return results;
  },
};
