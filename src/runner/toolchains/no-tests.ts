/** Patterns for test runners' summary lines. Each captures the number of tests that passed; no number means none. */
const SUMMARIES = [
  // Vitest and Jest.
  /^\s*Tests:?\s{2,}(?:.*?(\d+) passed|.*(?:skipped|todo|total|no tests))/gm,
  /^No test(?:s| files) found, exiting with code 0/gm,
  // node:test, Mocha and Bun.
  /^[#ℹ] pass (\d+)$/gm,
  /^\s+(\d+) passing \(/gm,
  /^ (\d+) pass$/gm,
  // pytest and unittest.
  /^=* ?(?:(?:\d+ \w+, )*?(\d+) passed.*|no tests ran|(?:\d+ (?:skipped|deselected|warnings?|tests? collected),? ?)+?) in [\d.]+s/gm,
  /^Ran (\d+) tests? in /gm,
  // Go gives no number.
  /^(?:ok|\?)\s+\S+\s.*\[no test(?:s to run| files)\]$/gm,
  /^test result: ok\. (\d+) passed/gm,
  /^\[\w+\] (?:Tests run: (\d+),|No tests to run|Tests are skipped)/gm,
  /^> Task \S*:test (?:NO-SOURCE|SKIPPED)$|^No tests were found!!!/gm,
];
const GO_PASSED = /^ok\s+\S+\s+(?:[\d.]+s|\(cached\))(?!.*\[no tests to run\])|^\s*--- PASS: /m;
/** Matches a file listed as a passed test, as Node 20 does for one whose tests were all skipped. */
const NODE_FILES = /^(?:ok \d+ -|✔) \/.*\.[cm]?[jt]s\b/gm;

/** Whether a command's output is a test runner's, and says that no test ran. */
export function ranNoTest(output: string): boolean {
  const counts = SUMMARIES.flatMap((pattern) =>
    Array.from(output.matchAll(pattern), ([, count]) => Number(count ?? 0)),
  );
  const passed = counts.reduce((sum, count) => sum + count, 0) - (output.match(NODE_FILES)?.length ?? 0);
  return counts.length > 0 && passed <= 0 && !GO_PASSED.test(output);
}
