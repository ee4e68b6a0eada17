import { and, desc, eq, getTableColumns, inArray, isNull, ne, sql } from "drizzle-orm";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { newId } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { filled, line, name, quantity } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { SEVERITIES } from "../protocol/rubric.ts";
import { sessionOfRun } from "./judging.ts";
import { findDogfoodSession, judgementsOf } from "./sessions.ts";
import { standingOf } from "./standing.ts";
import { type CASE_STATUSES, failureCases, fixAttempts } from "./tables.ts";
import { knownTerm, termsOf } from "./terms.ts";

type Case = typeof failureCases.$inferSelect;
export type CaseStatus = (typeof CASE_STATUSES)[number];

const caseWith = (workspace: string, id: string) => and(eq(failureCases.workspace, workspace), eq(failureCases.id, id));

/** Whether a case was closed on its caller's word alone, or on a replay that a judge has since found no better. */
export const IS_CLAIMED =
  sql<boolean>`(failure_cases.status = 'fixed' AND setBy IS NULL AND NOT EXISTS (SELECT 1 FROM fix_attempts f
  WHERE f.workspace = failure_cases.workspace AND caseId = failure_cases.id AND f.status = 'verified' AND evidence = 'observed'
    AND NOT EXISTS (SELECT 1 FROM judgements j WHERE j.workspace = f.workspace AND j.sessionId = proofSessionId
      AND j.judgedAt > f.createdAt AND j.overall <= priorScore)))`.mapWith(Boolean);

export const selectCases = ({ db }: Scope) =>
  db.select({ ...getTableColumns(failureCases), claimed: IS_CLAIMED }).from(failureCases);

export async function findCase(scope: Scope, id: string) {
  const found = await selectCases(scope).where(caseWith(scope.workspace, id)).get();
  if (!found) throw new Problem("not_found", `There is no failure case "${id}". get_failure_triage lists them.`);
  return found;
}

export const NewCase = z.object({
  sessionId: name,
  symptom: filled(line),
  rootCause: filled(line),
  systemLayer: name,
  judgeRunId: name.optional(),
  severity: z.enum(SEVERITIES).default("medium"),
});

export async function classifyFailure(scope: Scope, given: z.infer<typeof NewCase>) {
  const { db, workspace } = scope;
  const systemLayer = await knownTerm(scope, "layer", "systemLayer", given.systemLayer);
  await findDogfoodSession(scope, given.sessionId);
  if (given.judgeRunId && !(await judgementsOf(scope, [given.sessionId])).some(({ id }) => id === given.judgeRunId)) {
    throw new Problem("not_found", `judgeRunId: that session has no judgement "${given.judgeRunId}".`);
  }
  const open = and(
    eq(failureCases.workspace, workspace),
    eq(failureCases.status, "open"),
    eq(failureCases.systemLayer, systemLayer),
  );
  const existingOpenInLayer = await db.$count(failureCases, open);
  const caseId = newId("case");
  await db
    .insert(failureCases)
    .values({ ...given, workspace, id: caseId, systemLayer, status: "open", createdAt: Date.now() });
  return { caseId, systemLayer, severity: given.severity, existingOpenInLayer, recorded: true };
}

export const NewFix = z.object({
  caseId: name,
  failureClass: name,
  rootCause: filled(line),
  layerCorrected: name,
  description: filled(line),
  replayProof: z
    .object({
      priorScore: quantity.optional(),
      newScore: quantity.optional(),
      improved: z.boolean().optional(),
      sessionId: name.optional(),
      runId: name.optional(),
    })
    .optional(),
  regressionProtection: line.optional(),
});
type Proof = NonNullable<z.infer<typeof NewFix>["replayProof"]>;

/** The proof of a fix as its caller claims it. It takes two scores that rise: `improved: true` alone shows nothing. */
function claimedProof({ priorScore, newScore, improved }: Proof) {
  const rose = priorScore !== undefined && newScore !== undefined && newScore > priorScore;
  const scores = { priorScore: priorScore ?? null, newScore: newScore ?? null };
  return { evidence: "claimed" as const, improved: rose && improved !== false, ...scores, proofSessionId: null };
}

async function observedProof(scope: Actor, failure: Case, { sessionId, runId }: Proof) {
  const refuse = (why: string) => new Problem("invalid", `replayProof: ${runId ?? sessionId} ${why}.`);
  const before = await findDogfoodSession(scope, failure.sessionId);
  const after = await findDogfoodSession(scope, runId ? sessionOfRun(runId) : (sessionId as string)).catch((error) => {
    throw runId && error instanceof Problem ? refuse("is not a run that has ended") : error;
  });
  const isLater = runId
    ? (after.endedAt ?? 0) >= failure.createdAt
    : after.id !== before.id && after.startedAt >= before.startedAt;
  if (!isLater) throw refuse("is not later than the failure");
  if (before.repo && after.repo && after.repo !== before.repo)
    throw refuse(`is of ${after.repo}, and the failure of ${before.repo}`);
  if (!runId && after.loopType !== before.loopType) throw refuse(`is not of the failure's loop, ${before.loopType}`);
  const scored = (await judgementsOf(scope, [before.id, after.id])).filter(({ overall }) => overall !== null);
  const priorBy = (kind: string) =>
    standingOf(
      scored.filter(
        (judged) =>
          judged.sessionId === before.id &&
          judged.kind === kind &&
          (before.id !== after.id || judged.judgedAt < failure.createdAt),
      ),
    );
  const later = scored.filter((judged) => judged.sessionId === after.id);
  const current = standingOf(later.filter(({ kind }) => priorBy(kind))) ?? standingOf(later);
  const [priorScore, newScore] = [(current && priorBy(current.kind)?.overall) ?? null, current?.overall ?? null];
  const proof = { evidence: "observed" as const, priorScore, newScore, proofSessionId: after.id };
  if (runId) return { ...proof, improved: after.runVerified === true };
  if (priorScore === null || newScore === null)
    throw refuse(`and ${before.id} must both be judged, by the same kind of judge`);
  const loop = (await termsOf(scope)).loops.find(({ name }) => name === before.loopType);
  // A judge whose score of this replay already stood behind a claim may be the fixer, whoever cites it now.
  const firstScoredAt = later.find(({ judge }) => judge === current?.judge)?.judgedAt ?? Infinity;
  const wasClaimed = (await fixesOf(scope, [failure.id])).some(
    (fix) => fix.evidence === "claimed" && fix.proofSessionId === after.id && fix.createdAt >= firstScoredAt,
  );
  const isOwn =
    current?.kind === "caller" &&
    !current.byPerson &&
    (current.selfJudged || current.judge === scope.caller.name || wasClaimed);
  // An agent's own score does not answer another's, and lifts no block.
  const isOwnWord = isOwn && (loop?.independent || loop?.blockOn || priorBy("caller")?.judge !== current.judge);
  return { ...proof, evidence: isOwnWord ? ("claimed" as const) : proof.evidence, improved: newScore > priorScore };
}

/** What an attempt showed, and where that leaves its case. The contract's `verified` is also that of a mere claim. */
function describeFix(
  { status, evidence }: Pick<typeof fixAttempts.$inferSelect, "status" | "evidence">,
  after: Case & { claimed: boolean },
  hasReplay: boolean,
): string {
  const claim = hasReplay
    ? "Claimed, not verified: the replay's score is its author's or its fixer's own. Have a person or another token judge it, then record the fix again."
    : "Claimed, not verified: the scores are your own word. To verify it, name a later judged sessionId or a verified runId in replayProof.";
  const shown =
    status === "proposed"
      ? "Proposed: no improvement was shown."
      : evidence === "claimed"
        ? claim
        : "Verified by the replay.";
  const state = after.claimed ? "closed by a claim, which lifts no block of the gate" : after.status;
  return `${shown} The case is ${state}${after.setBy ? `, as ${after.setBy} set it` : ""}.`;
}

export async function recordFix(scope: Actor, { replayProof = {}, ...fix }: z.infer<typeof NewFix>) {
  const { db, workspace } = scope;
  const failure = await findCase(scope, fix.caseId);
  const layerCorrected = await knownTerm(scope, "layer", "layerCorrected", fix.layerCorrected);
  const named = replayProof.sessionId ?? replayProof.runId;
  const { improved, ...proof } = named ? await observedProof(scope, failure, replayProof) : claimedProof(replayProof);
  const status = improved ? ("verified" as const) : ("proposed" as const);
  const attemptId = newId("fix");
  const { evidence, priorScore, newScore } = proof;
  // Only a replay that was seen to fail reopens a case.
  const mayChange =
    improved || evidence === "observed" ? ne(failureCases.status, "wont_fix") : eq(failureCases.status, "open");
  const [, , [after = failure]] = await db.batch([
    db
      .insert(fixAttempts)
      .values({ ...fix, ...proof, layerCorrected, status, workspace, id: attemptId, createdAt: Date.now() }),
    db
      .update(failureCases)
      .set({ status: improved ? "fixed" : "investigating", updatedAt: Date.now() })
      .where(and(caseWith(workspace, failure.id), isNull(failureCases.setBy), mayChange)),
    selectCases(scope).where(caseWith(workspace, failure.id)),
  ]);
  const outcome = { status, evidence, caseStatus: after.status, priorScore, newScore };
  const summary = describeFix(outcome, after, Boolean(named));
  return { summary, attemptId, caseId: failure.id, ...outcome, recorded: true };
}

/** The attempts to fix these cases, newest first. */
export const fixesOf = ({ db, workspace }: Scope, caseIds: string[]) =>
  db
    .select()
    .from(fixAttempts)
    .where(and(eq(fixAttempts.workspace, workspace), inArray(fixAttempts.caseId, caseIds)))
    .orderBy(desc(fixAttempts.createdAt), sql`rowid DESC`);

export async function setCaseStatus(actor: Actor, id: string, status: CaseStatus): Promise<void> {
  await findCase(actor, id);
  const update = actor.db
    .update(failureCases)
    .set({ status, setBy: actor.caller.name, updatedAt: Date.now() })
    .where(caseWith(actor.workspace, id));
  await commitWithAudit(actor, "case.status", `${id} ${status}`, update);
}
