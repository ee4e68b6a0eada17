import { clip, duration, plural, some } from "../platform/text.ts";
import type { Evidence } from "../protocol/evidence.ts";
import type { ProofEvidence } from "../protocol/proof.ts";
import type { Level, Proof, Survivor, Suspect } from "../receipts/proof.ts";
import { allPassed, passFor } from "./passes.ts";
import { named } from "./wording.ts";

/** Derives a proof's level from the runner's measurements, and describes it in words. */

const TESTS_NAMED = 10;
export const RED_CHECK = "A check fails.";

export const isGreen = (evidence: Evidence) => {
  const delivered = passFor(evidence, "delivered");
  return !!delivered && delivered.checks.length > 0 && allPassed(delivered);
};

const unmeasured = (level: Level, reason: string | null): Proof => ({
  level,
  tests: [],
  testCount: 0,
  survivors: [],
  suspects: [],
  tried: 0,
  possible: null,
  reason,
});

function whyUnmeasured(evidence: Evidence, { quick }: { quick: boolean }): string {
  const delivered = passFor(evidence, "delivered");
  if (delivered?.checks.length === 0 && !delivered.setup) return "There are no checks.";
  if (!isGreen(evidence)) return RED_CHECK;
  if ((evidence.protocol ?? 1) < 3) return "An older runner made these checks.";
  return quick ? "A quick run skips it." : "The run ended before it was measured.";
}

function levelOf({ code, suspects, reversal, mutants, outOfTime }: ProofEvidence): Level {
  const count = (outcome: string) => mutants.filter((mutant) => mutant.outcome === outcome).length;
  const [killed, survived, undecided] = [count("killed"), count("survived"), count("undecided")];
  if (code.count === 0) return "no_code";
  if (suspects.length > 0) return "suspect";
  if (!reversal) return "unknown";
  if (reversal.failing.count > 0) return "proven";
  if (killed > survived + undecided) return "covered";
  // The level is unknown if the undecided or untried mutants could still have made a majority of kills.
  return killed + undecided > survived || (outOfTime && survived === 0) ? "unknown" : "untested";
}

/** Sentences that say what the proof did not measure, and why. */
function gapsIn(measured: ProofEvidence, { tried, quick }: { tried: number; quick: boolean }): string[] {
  const { code, unparsed, reversal, mutants, possible, budgetMs = 0, outOfTime, problem } = measured;
  if (code.count === 0) return [];
  if (problem) return [problem];
  const late = `the budget of ${duration(budgetMs)} ran out ("proofBudgetMs")`;
  if (!reversal) return [quick ? "A quick run skips it." : `The tests were not run without the change: ${late}.`];
  const placesOf = (wanted: string) =>
    mutants.flatMap(({ outcome, path, line }) => (outcome === wanted ? `${path}:${line}` : []));
  const [unbuilt, undecided] = [placesOf("unbuilt"), placesOf("undecided")];
  const left = possible - tried - unbuilt.length;
  const why = outOfTime ? late : undecided.length > 0 ? "their tests gave no clear result" : "a run tries at most 12";
  return [
    reversal.failing.count === 0 &&
      reversal.unbuilt > 0 &&
      `${plural(reversal.unbuilt, "new or edited test")} failed without the change only for want of something to import or call, and caught no mutant with an assertion.`,
    left > 0 && `${left} of ${plural(possible, "mutant")} ${left === 1 ? "was" : "were"} not tried: ${why}.`,
    undecided.length > 0 && `It is not known whether a test notices ${some(undecided, 3)}.`,
    unbuilt.length > 0 &&
      `${plural(unbuilt.length, "mutant")} did not build, or failed a step before the tests: ${some(unbuilt, 3)}.`,
    unparsed.count > 0 && `Mutants and suspects are not looked for in ${named(unparsed, 3)}.`,
  ].filter((gap) => gap !== false);
}

const byPlace = (a: Survivor, b: Survivor) => a.path.localeCompare(b.path) || a.line - b.line;

export function proofOf(evidence: Evidence, { quick = false }: { quick?: boolean }): Proof {
  const { proof: measured } = evidence;
  if (evidence.changed.count === 0) return unmeasured("unchanged", null);
  if (measured?.tree !== evidence.tree)
    return unmeasured("unknown", evidence.proofError ?? whyUnmeasured(evidence, { quick }));
  const { reversal, mutants, suspects, possible } = measured;
  const tried = mutants.filter(({ outcome }) => outcome === "killed" || outcome === "survived");
  return {
    level: levelOf(measured),
    tests: reversal?.failing.names.slice(0, TESTS_NAMED).map((name) => clip(name, 150)) ?? [],
    testCount: reversal?.failing.count ?? 0,
    survivors: tried
      .filter(({ outcome }) => outcome === "survived")
      .map(({ path, line, change }) => ({ path, line, change: `no test fails when ${change}` }))
      .sort(byPlace),
    suspects,
    tried: tried.length,
    possible,
    reason: gapsIn(measured, { tried: tried.length, quick }).join(" ") || null,
  };
}

export const describeSurvivor = ({ path, change }: Survivor) => `${path}: ${change}`;
export const describeSuspect = ({ path, line, why }: Suspect) => `${path}:${line} ${why}`;

export function describeLevel({ level, testCount, tried, survivors, suspects, possible, reason }: Proof): string {
  const killed = `tests kill ${tried - survivors.length} of the ${plural(tried, "mutant")} tried`;
  const others = suspects.length > 1 ? ` (and ${suspects.length - 1} more)` : "";
  return {
    proven: `Proven: ${plural(testCount, "test")} ${testCount === 1 ? "fails" : "fail"} without this change.`,
    covered: `Covered: no test needs this change, but ${killed}.`,
    untested: `Untested: no test needs this change${tried ? `, and ${killed}` : possible ? "" : ", and no mutant of it could be made"}.`,
    suspect: `Suspect: the tests pass, but ${suspects[0] && describeSuspect(suspects[0])}${others}.`,
    no_code: "No code: only docs, comments, types, formatting, tests or configuration changed.",
    unchanged: "Nothing changed.",
    unknown: `Proof unknown: ${reason?.replace(/^[A-Z](?![A-Z])/, (letter) => letter.toLowerCase())}`,
  }[level];
}

/** A proof in a sentence or two. */
export function describeProof(proof: Proof): string {
  const { survivors, level } = proof;
  const [first, count] = [survivors[0], survivors.length];
  if (!first || level === "suspect") return describeLevel(proof);
  const lines = `${plural(count, "changed line")} ${count === 1 ? "is" : "are"} not tested`;
  return `${describeLevel(proof)} ${lines}: ${describeSurvivor(first)}${count > 1 ? `, and ${count - 1} more` : ""}.`;
}

/** Every line that needs a look, for whoever is to write the tests. */
export const linesToTest = ({ suspects, survivors }: Proof) => [
  ...suspects.map(describeSuspect),
  ...survivors.map(describeSurvivor),
];
