import { type CheckResult, type Comparison, type Pass, succeeded } from "../protocol/evidence.ts";
import type { Sample } from "../protocol/sample.ts";

/** Helpers for passes (one execution of all checks on one tree): which one counts, and whether it passed. */

/** Whether a check's only failures are listed in `knownFailures`, and it ran to its end, so that none can be hidden. */
export const isForgiven = ({ outcome, tests, failures, cutShort, incomplete }: CheckResult) =>
  outcome === "exited" && !!tests?.failed && failures?.known.count === tests.failed && !cutShort && !incomplete;

export const checkPassed = (check: CheckResult) => (succeeded(check) && !check.tests?.failed) || isForgiven(check);

export const setupFailed = ({ setup }: Pass) => !!setup && !succeeded(setup);

export const allPassed = (pass: Pass) => !setupFailed(pass) && pass.checks.every(checkPassed);

/** The pass that counts for a purpose: the first try, unless it failed and a retry passed. */
export function passFor({ passes }: Pick<Comparison, "passes">, purpose: string): Pass | undefined {
  const tries = passes.filter((pass) => pass.purpose === purpose);
  return tries.find(allPassed) ?? tries[0];
}

export const deliveredChecks = (comparison: Pick<Comparison, "passes"> | null) =>
  (comparison && passFor(comparison, "delivered")?.checks) ?? [];

export const joinSamples = (samples: (Sample | undefined)[]): Sample => ({
  count: samples.reduce((sum, sample) => sum + (sample?.count ?? 0), 0),
  names: samples.flatMap((sample) => sample?.names ?? []),
});

/** The tests that made a check fail or, where it names none, the check. */
function whatFailed(check: CheckResult): string[] {
  if (checkPassed(check)) return [];
  const { failures, failing, label } = check;
  const names = failures ? [...failures.new.names, ...failures.old.names] : failing.map(({ name }) => name);
  return names.length ? names : [label];
}

/** Tests that failed and then passed on the same tree. */
export function flakyTests(comparison: Comparison): string[] {
  const names = comparison.passes.flatMap((pass) => {
    const counted = passFor(comparison, pass.purpose) as Pass;
    if (pass === counted) return pass.checks.flatMap(({ retried }) => retried?.names ?? []);
    return allPassed(counted) ? pass.checks.flatMap(whatFailed) : [];
  });
  return [...new Set(names)];
}

/** Finds new failures by the names of failing and broken tests, as protocol 1 does not sort them. Null if unknown. */
function newByName(check: CheckResult, before: CheckResult): string[] | null {
  const listsAll = ({ failing, tests }: CheckResult) => failing.length === tests?.failed;
  if (listsAll(check) && listsAll(before)) {
    return check.failing.map(({ name }) => name).filter((name) => !before.failing.some((old) => old.name === name));
  }
  return check.againstBaseline?.broken.count ? check.againstBaseline.broken.names : null;
}

/** What fails in a check and not at the base. Null where the evidence cannot tell. */
function newFailuresOf(check: CheckResult, baseline: Pass): string[] | null {
  if (checkPassed(check)) return [];
  const before = baseline.checks.find(({ label }) => label === check.label);
  if (!before) return null;
  if (checkPassed(before) && !check.tests?.failed) return [check.label];
  if (!check.tests?.failed) return before.tests?.failed ? [check.label] : null;
  if (checkPassed(before)) return check.failures?.new.names ?? check.failing.map(({ name }) => name);
  const names = before.tests ? (check.failures?.new.names ?? newByName(check, before)) : null;
  // A check that hangs or crashes, where the base's ran to its end, has failed in a new way.
  const stoppedEarly = check.outcome !== before.outcome || (!!check.incomplete && !before.incomplete);
  return stoppedEarly && !names?.length ? [check.label] : names;
}

/** Failing tests, or checks, that the base does not have. Null if none is known to be new and some may be. */
export function newFailures(pass: Pass, baseline: Pass): string[] | null {
  if (setupFailed(pass)) return setupFailed(baseline) ? null : ["setup"];
  const found = pass.checks.map((check) => newFailuresOf(check, baseline));
  const names = found.flatMap((list) => list ?? []);
  return names.length === 0 && found.includes(null) ? null : names;
}
