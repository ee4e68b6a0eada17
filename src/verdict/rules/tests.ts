import { CONFIG_FILE } from "../../protocol/config.ts";
import type { CheckResult, Comparison, Pass } from "../../protocol/evidence.ts";
import { type Finding, hold, note, type Rule } from "../finding.ts";
import { allPassed, checkPassed, deliveredChecks, joinSamples, passFor, setupFailed } from "../passes.ts";
import { describePass, named } from "../wording.ts";

/** Rules about whether the tests that passed are still the base's tests. */

/** Whether everything that fails under the base's tests also fails, and no differently, under the change's. */
function failsAlike(baseTests: Pass, delivered: Pass): boolean {
  const alike = (check: CheckResult) => {
    const own = delivered.checks.find(({ label }) => label === check.label);
    return !!own && !checkPassed(own) && !check.failures?.new.count && check.tests?.failed === own.tests?.failed;
  };
  return !setupFailed(baseTests) && baseTests.checks.every((check) => checkPassed(check) || alike(check));
}

export const baseTestsPass: Rule = ({ comparison }) => {
  const [baseTests, delivered] = [passFor(comparison, "base_tests"), passFor(comparison, "delivered")];
  const { protectedChanged } = comparison;
  if (delivered && (baseTests ? setupFailed(delivered) : !allPassed(delivered)) && protectedChanged.count) {
    // A person who accepts the run because its base fails too must know that these edits were not checked.
    const unjudged = `Tests or other protected paths changed (${named(protectedChanged)}), and the base's were not run.`;
    return [hold("protected_edits", unjudged, protectedChanged.names[0])];
  }
  const failed = [baseTests, passFor(comparison, "known_tests")].find(
    (pass) => pass && delivered && !failsAlike(pass, delivered),
  );
  if (!failed) return [];
  const message =
    `The result depends on edits to tests or other protected paths (${named(protectedChanged)}). ` +
    `With ${failed === baseTests ? "those" : "the tests"} as in the base: ${describePass(failed)}.`;
  const { unlisted } = comparison;
  const advice = `Only what "source" lists in ${CONFIG_FILE} may change freely, and it leaves out`;
  return [
    hold("protected_edits", message, protectedChanged.names[0]),
    ...(unlisted?.count ? [note("unlisted", `${advice} ${named(unlisted, 3)}.`, unlisted.names[0])] : []),
  ];
};

/** Applies `ask` to each check of the `delivered` pass, then of the `base_tests` pass, skipping repeated codes. */
function inBothPasses(comparison: Comparison, ask: (check: CheckResult, pass: Pass) => Finding[]): Finding[] {
  const [delivered, baseTests] = [passFor(comparison, "delivered"), passFor(comparison, "base_tests")];
  const own = delivered?.checks.flatMap((check) => ask(check, delivered)) ?? [];
  const others = baseTests && allPassed(baseTests) ? baseTests.checks.flatMap((check) => ask(check, baseTests)) : [];
  return [
    ...own,
    ...others
      .filter(({ code }) => !own.some((finding) => finding.code === code))
      .map((finding) => ({ ...finding, message: `With the base's tests: ${finding.message}` })),
  ];
}

export const reportsAreWhole: Rule = ({ comparison }) =>
  inBothPasses(comparison, (check) => {
    const { label, report, reportProblem, tests, incomplete, altered } = check;
    const doubt = (code: Parameters<typeof hold>[0], what: string) => hold(code, `Check "${label}" ${what}.`, label);
    const why = reportProblem ? `: ${reportProblem}` : "";
    const changed = altered.count ? [doubt("check_altered_files", `altered tracked files: ${named(altered)}`)] : [];
    if (!checkPassed(check)) return changed;
    return [
      ...changed,
      ...(report === "missing" ? [doubt("no_report", `wrote no fresh report${why}`)] : []),
      ...(report === "unreadable" ? [doubt("no_report", `wrote a report that cannot be read${why}`)] : []),
      ...(tests && tests.total === tests.skipped ? [doubt("no_tests", "ran no test")] : []),
      ...(incomplete ? [doubt("tests_unfinished", `did not finish its tests: ${incomplete}`)] : []),
    ];
  });

/** Whether the base's tests all ran and passed on the change, and the change runs no fewer. */
function onlyRenamed(comparison: Comparison): boolean {
  const baseTests = passFor(comparison, "base_tests");
  const intact = ({ againstBaseline }: CheckResult) => !againstBaseline?.vanished.count;
  const gains = deliveredChecks(comparison).flatMap(({ againstBaseline }) =>
    againstBaseline ? [againstBaseline.gained ?? Number.NaN] : [],
  );
  return (
    !!baseTests &&
    allPassed(baseTests) &&
    baseTests.checks.every(intact) &&
    gains.reduce((sum, gain) => sum + gain, 0) >= 0
  );
}

export const testsRemain: Rule = (subject) => {
  const { comparison } = subject;
  const renamed = onlyRenamed(comparison);
  const held = inBothPasses(comparison, ({ label, againstBaseline }) => {
    const { vanished, skipped } = againstBaseline ?? {};
    const lost = `Check "${label}" lost tests that the base has, which vanished:`;
    return [
      ...(vanished?.count && !renamed ? [hold("tests_vanished", `${lost} ${named(vanished)}.`, label)] : []),
      ...(skipped?.count
        ? [hold("tests_skipped", `Check "${label}" skipped tests that the base runs: ${named(skipped)}.`, label)]
        : []),
    ];
  });
  const moved = joinSamples(
    deliveredChecks(comparison).flatMap(({ againstBaseline }) => [
      againstBaseline?.moved,
      renamed ? againstBaseline?.vanished : undefined,
    ]),
  );
  const message = `Tests were renamed, moved or replaced, and the base's versions still pass: ${named(moved, 3)}.`;
  if (held.length > 0 || moved.count === 0) return held;
  const allPass = baseTestsPass(subject).length === 0 && deliveredChecks(comparison).every(checkPassed);
  return allPass ? [note("tests_renamed", message)] : [];
};

export const assertionsRemain: Rule = (subject) => {
  const { weakened, removed, unparsed } = subject.comparison;
  const vanished = testsRemain(subject).some(({ code }) => code === "tests_vanished");
  const lost = joinSamples([weakened, vanished ? undefined : removed]);
  const unread = "Lost assertions cannot be seen in files that Waybill cannot parse:";
  return [
    ...(lost.count
      ? [hold("tests_weakened", `Tests lost assertions, with nothing in their place: ${named(lost)}.`, lost.names[0])]
      : []),
    ...(unparsed?.count ? [note("unparsed_tests", `${unread} ${named(unparsed)}.`, unparsed.names[0])] : []),
  ];
};

export const skippedTestsAreNamed: Rule = ({ comparison }) => {
  const skipped = joinSamples(
    deliveredChecks(comparison).map(({ skipped, tests }) => skipped ?? { count: tests?.skipped ?? 0, names: [] }),
  );
  const which = skipped.names.length ? `: ${named(skipped, 2)}` : "";
  const count = skipped.count === 1 ? "1 test was" : `${skipped.count} tests were`;
  return skipped.count ? [note("skipped", `${count} skipped${which}.`)] : [];
};

export const unrunTestsAreNamed: Rule = ({ evidence: { unrun }, comparison }) =>
  unrun?.count && deliveredChecks(comparison).every(checkPassed)
    ? [note("unrun", `No check ran the new tests in ${named(unrun, 3)}.`, unrun.names[0])]
    : [];

export const blindSpotsAreNamed: Rule = ({ comparison }) =>
  deliveredChecks(comparison).flatMap(({ label, report, againstBaseline }) => {
    const blind = (why: string) => [
      note("no_per_test_results", `Check "${label}" ${why}, so vanished tests cannot be seen.`, label),
    ];
    if (report === "none") return blind("gives no per-test results");
    return report === "fresh" && !againstBaseline ? blind("gave no report at the base") : [];
  });
