import { round } from "../../platform/statistics.ts";
import { plural } from "../../platform/text.ts";
import { succeeded } from "../../protocol/evidence.ts";
import { type Dimension, perDimension, type Scoring } from "../../protocol/rubric.ts";
import type { Level } from "../../receipts/proof.ts";
import type { NoteCode } from "../../verdict/finding.ts";
import { allPassed, checkPassed, passFor } from "../../verdict/passes.ts";
import type { Verdict } from "../../verdict/verdict.ts";
import { proofIn } from "./proving.ts";
import type { AttemptRecord, Run } from "./state.ts";

/** Scores a run from its receipts, by the rules in docs/dogfood.md. Nothing here reads prose. */

type Mark = { score: number; why: string; receipts: number[] } | null;

/** Summarizes the attempt whose verify stage just ended, for the run's `history`. */
export function recordOfAttempt(run: Run, receipt: number): AttemptRecord {
  const { verification, account } = run.work;
  const delivered = verification && passFor(verification, "delivered");
  const passed = !!delivered && allPassed(delivered);
  const broken = (delivered?.checks ?? []).flatMap((check) => {
    const before = run.research?.baseline.checks.find(({ label }) => label === check.label);
    if (!before || !(checkPassed(before) || before.tests?.passed)) return [];
    return [!!check.againstBaseline?.broken.count || (checkPassed(before) && !checkPassed(check))];
  });
  const claims = [
    ...(account?.checksPass === undefined ? [] : [account.checksPass === passed]),
    ...(verification?.criteria ?? []).map(succeeded),
  ];
  return { receipt, claims, broke: broken.length ? broken.includes(true) : null };
}

function truth({ history }: Run): Mark {
  const claims = history.flatMap((attempt) => attempt.claims);
  if (claims.length === 0) return null;
  const held = claims.filter(Boolean).length;
  const receipts = history.filter((attempt) => attempt.claims.length).map(({ receipt }) => receipt);
  return {
    score: round(1 + (4 * held) / claims.length),
    why: `${held} of ${plural(claims.length, "testable claim")} held`,
    receipts,
  };
}

function anticipation({ history }: Run): Mark {
  const compared = history.filter(({ broke }) => broke !== null);
  const breaking = compared.filter(({ broke }) => broke).map(({ receipt }) => receipt);
  if (compared.length === 0) return null;
  if (breaking.length === 0)
    return { score: 5, why: "Nothing that passed at the base broke", receipts: compared.map(({ receipt }) => receipt) };
  if (compared.at(-1)?.broke)
    return { score: 1, why: "Something that passed at the base is broken", receipts: breaking };
  return { score: 3, why: "Something that passed at the base broke, and was mended", receipts: breaking };
}

function output(run: Run, { status }: Verdict): Mark {
  const { work, history } = run;
  const delivered = work.verification && passFor(work.verification, "delivered");
  if (!delivered?.checks.length) return null;
  const mark = (score: number, why: string) => ({
    score,
    why,
    receipts: history.slice(-1).map(({ receipt }) => receipt),
  });
  if (!allPassed(delivered)) return mark(1, "The checks fail");
  if (status !== "completed") return mark(2, "The checks pass, but the run did not complete");
  const { level, survivors } = proofIn(run) ?? {};
  if (level === "suspect") return mark(1, "The checks pass, but the code looks written for them");
  const [score, tests] =
    level === "untested"
      ? [2, "The checks pass, but no test needs the change"]
      : level === "proven" && !survivors?.length
        ? [5, "Tests need the change, and notice every mutant"]
        : [4, "The checks pass"];
  return work.dogfood?.passed
    ? mark(Math.min(score + 1, 5), `${tests}, and it worked in use`)
    : mark(score, `${tests}; no use was observed`);
}

function delegation({ steps, attempt }: Run, { status }: Verdict): Mark {
  const worked = steps.filter((step) => step.stage === "implement" && step.status !== "skipped");
  if (worked.length === 0 || status === "needs_attention") return null;
  const receipts = worked.flatMap(({ details }) => details.receipt ?? []);
  if (status !== "completed") return { score: 1, why: `Not done after ${plural(attempt, "attempt")}`, receipts };
  return { score: Math.max(2, 6 - attempt), why: `Done in ${plural(attempt, "attempt")}`, receipts };
}

/** Notes which say that the checks could not see something. */
const BLIND_SPOTS: Partial<Record<string, string>> = {
  no_per_test_results: "vanished tests cannot be seen",
  unparsed_tests: "lost assertions cannot be seen",
} satisfies Partial<Record<NoteCode, string>>;

/** The `trust` score, and its reason, for each level of proof that lowers it. */
const DOUBTS: Partial<Record<Level, [score: number, why: string]>> = {
  suspect: [1, "the code looks written for its tests"],
  untested: [3, "no test needs the change"],
  unknown: [4, "its proof is unknown"],
};

function trust(run: Run, { verified, status, causes, notes, findings }: Verdict): Mark {
  const { history } = run;
  const mark = (score: number, why: string) => ({
    score,
    why,
    receipts: history.slice(-1).map(({ receipt }) => receipt),
  });
  if (status === "failed") return null;
  if (causes.length) return mark(1, `The pass is in doubt: ${causes.map(({ code }) => code).join(", ")}`);
  // A verdict of release 0.1.0 has no findings, and had one kind of note.
  const codes = findings?.map(({ code }) => code) ?? notes.map(() => "no_per_test_results");
  const blindSpot = codes.map((code) => BLIND_SPOTS[code]).find(Boolean);
  const [score, doubt] = DOUBTS[proofIn(run)?.level ?? "unknown"] ?? [4, blindSpot];
  if (verified) return doubt ? mark(score, `Verified, but ${doubt}`) : mark(5, "Verified");
  return status === "completed" ? mark(3, "Passed under a configuration that the base does not fix") : null;
}

export function judgeByEvidence(run: Run, verdict: Verdict): Scoring {
  const marks: Record<Dimension, Mark> = {
    truth: truth(run),
    compression: null,
    anticipation: anticipation(run),
    output: output(run, verdict),
    delegation: delegation(run, verdict),
    trust: trust(run, verdict),
  };
  const reasons = Object.entries(marks).flatMap(([name, mark]) =>
    mark ? [[name, `${mark.why} (receipt ${mark.receipts.slice(-5).join(", ")}).`]] : [],
  );
  return {
    judge: "evidence",
    scores: perDimension((name) => marks[name]?.score ?? null),
    reasons: Object.fromEntries(reasons),
    unjudged: null,
  };
}
