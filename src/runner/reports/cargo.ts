import { stripVTControlCharacters } from "node:util";
import type { TestCase } from "./cases.ts";
import { extended, failedToRun, type ReportFormat, type Results, testCase } from "./format.ts";
import { SEPARATOR } from "./names.ts";

/** Parses the output of `cargo test`. Stable Rust has no machine format, so each run is checked against its totals. */

const BINARY = /^ {5}Running (unittests )?(.+) \(.*?([^/\\]+)-[\da-f]{16}(?:\.\w+)?\)$/;
const DOCTESTS = /^ {3}Doc-tests (\S+)$/;
const START = /^running (\d+) tests?$/;
/** Matches a test's result line. Not anchored, since the test's own output may come before it on the line. */
const TEST =
  /test (\S+|\S.{0,500}? - .{0,500}?\(line \d+\))( - should panic| - compile fail| - compile)? \.\.\. ?(.*)$/;
const SUMMARY = /^test result: \w+\. (\d+) passed; (\d+) failed; (\d+) ignored; (\d+) measured/;

interface Target {
  scope: string[];
  /** Whether it may print no results. Only an integration test is likely to have a custom harness that does so. */
  mayBeSilent: boolean;
  started: boolean;
  failed: boolean;
}

interface Run {
  announced: number;
  /** The tests by the name that the harness prints, each with the verdict printed after it. */
  tests: Map<string, { test: TestCase; verdict: string }>;
  /** Whether the reader is past the list of tests, in the output of those that failed. */
  inDetails: boolean;
  explaining?: TestCase;
  /** The names under the last "failures:". */
  failures: Set<string>;
}

function caseOf(scope: string[], printed: string, mode = ""): TestCase {
  const [, file, item] = /^(.+?) - (.*?) ?\(line \d+\)$/.exec(printed) ?? [];
  if (!file) return { ...testCase(scope, printed), name: printed.split("::").at(-1) as string };
  // A doctest that is only compiled gets another name, so that it does not pass for the test that used to run.
  const name = `${item || "crate"} (doctest${mode === " - compile" ? ", not run" : ""})`;
  return { ...testCase([...scope, file], name), name: name.split("::").at(-1) as string };
}

class Reader {
  readonly results: Results = { cases: [], gaps: [] };
  private target: Target = { scope: [], mayBeSilent: true, started: true, failed: false };
  private run?: Run;
  private errors = "";
  sawTests = false;

  private get label() {
    return this.target.scope.join(SEPARATOR) || "a test binary";
  }

  read(line: string): void {
    const [, unit, file, crate = ""] = BINARY.exec(line) ?? [];
    const [, documented] = DOCTESTS.exec(line) ?? [];
    const [, announced] = START.exec(line) ?? [];
    if (file || documented) {
      this.endTarget();
      const scope = file ? [unit ? crate : "", file].filter(Boolean) : [documented as string];
      this.target = { scope, mayBeSilent: !unit, started: false, failed: false };
      this.sawTests = true;
    } else if (announced && !this.run?.inDetails) {
      this.endRun();
      this.run = { announced: Number(announced), tests: new Map(), inDetails: false, failures: new Set() };
      this.target.started = this.sawTests = true;
    } else if (/^error: (doc)?test failed, to rerun/.test(line) && !this.run?.inDetails) {
      this.endRun();
      if (!this.target.failed) this.results.cases.push(failedToRun(this.label, "It failed outside any test."));
      this.target.started = this.target.failed = true;
    } else if (this.run) this.readRun(this.run, line);
    else if (line.startsWith("error: could not compile")) {
      this.results.cases.push(failedToRun(/`(.+?)`/.exec(line)?.[1] ?? "build", this.errors || line));
      this.results.gaps.push("the tests did not compile");
      this.sawTests = true;
    } else if (this.errors || /^error[:[]/.test(line)) this.errors = extended(this.errors, `${line}\n`);
  }

  private readRun(run: Run, line: string): void {
    const totals = SUMMARY.exec(line)?.slice(1).map(Number);
    if (totals && totals.reduce((sum, count) => sum + count) === run.announced) this.endRun(totals);
    else if (line === "failures:" || line === "successes:") {
      Object.assign(run, { inDetails: true, explaining: undefined, failures: new Set() });
    } else if (run.inDetails) {
      const [, heading] = /^---- (.+) stdout ----$/.exec(line) ?? [];
      if (heading) run.explaining = run.tests.get(heading)?.test;
      else if (run.explaining) run.explaining.message = extended(run.explaining.message, `${line}\n`);
      else run.failures.add(line.trim());
    } else if (line.includes(" ...")) {
      const [, printed, mode, verdict = ""] = TEST.exec(line) ?? [];
      if (printed) run.tests.set(printed, { test: caseOf(this.target.scope, printed, mode), verdict });
    }
  }

  /** Ends a run. A finished one's failures come from its closing list, as output can split a name from its verdict. */
  private endRun(totals?: number[]): void {
    const { run, label, results } = this;
    if (!run) return;
    this.run = undefined;
    const counts = { passed: 0, failed: 0, skipped: 0 };
    for (const [printed, { test, verdict }] of run.tests) {
      const failed = totals ? totals[1] !== 0 && run.failures.has(printed) : !/^(ok$|ignored)/.test(verdict);
      test.status = failed ? "failed" : /^ignored(,|$)/.test(verdict) ? "skipped" : "passed";
      test.message = failed ? (test.message.split("stack backtrace:")[0] as string) : "";
      counts[test.status]++;
      results.cases.push(test);
    }
    this.target.failed ||= counts.failed > 0;
    if (!totals) results.gaps.push(`${label} exited after ${run.tests.size} of its ${run.announced} tests`);
    else if (run.tests.size !== run.announced || counts.failed !== totals[1] || counts.skipped !== totals[2])
      results.gaps.push(`the tests that ${label} named do not add up to its totals (is --quiet or --nocapture set?)`);
  }

  endTarget(): void {
    this.endRun();
    if (this.target.started) return;
    if (this.target.mayBeSilent) this.results.cases.push(testCase([], this.label, { placeholder: true }));
    else this.results.gaps.push(`${this.label} exited before it ran any test`);
  }
}

export const cargo: ReportFormat = {
  contentsName: "results of `cargo test`",
  printedBy: ([program, ...rest]) =>
    program === "cargo" &&
    rest.find((word) => !/^[+-]/.test(word)) === "test" &&
    !rest.some((word) => /^(-q|--quiet|--no-run|--list|--format(=.*)?)$/.test(word)),
  parse(text) {
    const reader = new Reader();
    // The harness resets colours through terminfo, whose `ESC ( B` Node does not strip.
    for (const line of stripVTControlCharacters(text.replaceAll("\x1b(B", "")).split(/\r?\n/)) reader.read(line);
    reader.endTarget();
    return reader.sawTests ? reader.results : null;
  },
};
