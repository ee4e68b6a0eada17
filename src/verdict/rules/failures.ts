import { CONFIG_FILE } from "../../protocol/config.ts";
import type { CheckResult } from "../../protocol/evidence.ts";
import { type Finding, hold, note, type Rule } from "../finding.ts";
import {
  allPassed,
  checkPassed,
  deliveredChecks,
  flakyTests,
  isForgiven,
  joinSamples,
  newFailures,
  passFor,
  setupFailed,
} from "../passes.ts";
import { describePass, named } from "../wording.ts";

/** Rules about what failed. */

/** Fails the run unless the runner reported on every check, since missing evidence is not a pass. */
export const everyCheckRan: Rule = ({ research, evidence, comparison }) => {
  const complete = (purpose: string) => {
    const pass = passFor(comparison, purpose);
    return !!pass && (setupFailed(pass) || pass.checks.length === research.pinned.config.checks.length);
  };
  const delivered = passFor(comparison, "delivered");
  const needsBaseTests = comparison.protectedChanged.count > 0 && !!delivered && allPassed(delivered);
  const onThisTree = delivered?.tree === evidence.tree;
  if (onThisTree && complete("delivered") && (!needsBaseTests || complete("base_tests"))) return [];
  return [
    { actor: "agent", code: "evidence_missing", place: null, message: "The runner did not report on every check." },
  ];
};

function whyNotForgiven({ label, failures, cutShort, incomplete }: CheckResult): string[] {
  if (!failures) return [];
  const doubt = cutShort ?? incomplete;
  if (doubt) return [`"knownFailures" cannot forgive them in "${label}", and more may be hidden: ${doubt}.`];
  return failures.old.count ? [`To pass in spite of them, list them under "knownFailures" in ${CONFIG_FILE}.`] : [];
}

/** Fails the run if a check fails. Unless a failure is known to be new since the base, a person may accept the run. */
export const checksPass: Rule = ({ research: { baseline }, comparison }) => {
  const delivered = passFor(comparison, "delivered");
  if (!delivered || allPassed(delivered)) return [];
  const failing = delivered.checks.filter((check) => !checkPassed(check));
  const place = failing[0]?.label ?? "setup";
  const failed: Finding = { actor: "agent", code: "check_failed", place, message: `${describePass(delivered)}.` };
  const fresh = newFailures(delivered, baseline);
  if (fresh?.length) return [failed];
  const message = fresh
    ? ["No failure is new: the base has the same ones.", ...new Set(failing.flatMap(whyNotForgiven))].join(" ")
    : setupFailed(baseline)
      ? '"setup" fails at the base too, so nothing can be compared with it.'
      : "The base fails too, and without per-test results from both it is not known whether the failures are the same.";
  return [failed, hold("red_base", message, place)];
};

export const knownFailuresAreNamed: Rule = ({ comparison }) => {
  const known = joinSamples(
    deliveredChecks(comparison)
      .filter(isForgiven)
      .map(({ failures }) => failures?.known),
  );
  return known.count ? [note("known_failures", `Known failures, as at the base: ${named(known, 3)}.`)] : [];
};

export const flakyTestsAreNamed: Rule = ({ comparison }) => {
  const names = flakyTests(comparison);
  const message = `Flaky, failed once and then passed: ${named({ names, count: names.length }, 3)}.`;
  return names.length ? [note("flaky", message)] : [];
};

export const withheldVariablesAreNamed: Rule = ({ evidence: { withheld = [] }, comparison }) => {
  const delivered = passFor(comparison, "delivered");
  if (withheld.length === 0 || !delivered || allPassed(delivered)) return [];
  const advice = `If the checks need one, list it under "env" in ${CONFIG_FILE}.`;
  return [note("withheld", `The checks did not inherit ${withheld.join(", ")}. ${advice}`)];
};

export const uncopiedFilesAreNamed: Rule = ({ evidence: { uncopied } }) => {
  const advice = `If the checks need one, list it under "copy" in ${CONFIG_FILE}, or have "setup" make it if it is built from the source.`;
  return uncopied?.count
    ? [note("uncopied", `Checks run without ignored files, such as ${named(uncopied, 3)}. ${advice}`)]
    : [];
};
