import { and, desc, eq, getTableColumns, inArray, isNull, ne, sql } from "drizzle-orm";
import { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { newId } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { filled, line, name } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { uniqueNow } from "../platform/worker/paging.ts";
import { SEVERITIES } from "../protocol/rubric.ts";
import { ReplayProof, weighProof } from "./replay.ts";
import { findDogfoodSession, judgementsOf } from "./sessions.ts";
import { type CASE_STATUSES, failureCases, fixAttempts } from "./tables.ts";
import { knownTerm } from "./terms.ts";

type Case = typeof failureCases.$inferSelect;
export type CaseStatus = (typeof CASE_STATUSES)[number];

const caseWith = (workspace: string, id: string) => and(eq(failureCases.workspace, workspace), eq(failureCases.id, id));

/** Whether the judgement `j` fails a loop that blocks on cases or asks for an independent judge. */
const FAILS_GUARDED_LOOP = sql`EXISTS (SELECT 1 FROM dogfood_terms t
  WHERE t.workspace = j.workspace AND t.kind = 'loop' AND t.name = j.loopType AND (t.blockOn IS NOT NULL OR t.independent)
    AND (j.overall < t.threshold OR EXISTS (SELECT 1 FROM json_each(t.floors) floor WHERE j.scores ->> floor.key < floor.value)))`;

/** Whether a case was closed on its caller's word alone, or on a replay that a judge has since found wanting. */
export const IS_CLAIMED =
  sql<boolean>`(failure_cases.status = 'fixed' AND setBy IS NULL AND NOT EXISTS (SELECT 1 FROM fix_attempts f
  WHERE f.workspace = failure_cases.workspace AND caseId = failure_cases.id AND f.status = 'verified' AND evidence = 'observed'
    AND NOT EXISTS (SELECT 1 FROM judgements j WHERE j.workspace = f.workspace AND j.sessionId = proofSessionId
      AND j.judgedAt > f.createdAt AND ((j.overall <= priorScore AND j.overall < 5) OR ${FAILS_GUARDED_LOOP}))))`.mapWith(
    Boolean,
  );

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
    .values({ ...given, workspace, id: caseId, systemLayer, status: "open", createdAt: uniqueNow() });
  return { caseId, systemLayer, severity: given.severity, existingOpenInLayer, recorded: true };
}

export const NewFix = z.object({
  caseId: name,
  failureClass: name,
  rootCause: filled(line),
  layerCorrected: name,
  description: filled(line),
  replayProof: ReplayProof.optional(),
  regressionProtection: line.optional(),
});

export async function recordFix(actor: Actor, { replayProof = {}, ...fix }: z.infer<typeof NewFix>) {
  const { db, workspace, caller } = actor;
  const failure = await findCase(actor, fix.caseId);
  const layerCorrected = await knownTerm(actor, "layer", "layerCorrected", fix.layerCorrected);
  const fixers = [caller.name, ...(await fixesOf(actor, [failure.id])).flatMap(({ author }) => author ?? [])];
  const { summary, ...proof } = await weighProof(actor, failure, replayProof, fixers);
  const { status, evidence, priorScore, newScore } = proof;
  const [attemptId, closes] = [newId("fix"), status === "verified"];
  // Only a replay that was seen to fail reopens a case.
  const mayChange =
    closes || evidence === "observed" ? ne(failureCases.status, "wont_fix") : eq(failureCases.status, "open");
  const [, , [after = failure]] = await db.batch([
    db.insert(fixAttempts).values({
      ...fix,
      ...proof,
      layerCorrected,
      workspace,
      id: attemptId,
      author: caller.name,
      createdAt: Date.now(),
    }),
    db
      .update(failureCases)
      .set({ status: closes ? "fixed" : "investigating", updatedAt: Date.now() })
      .where(and(caseWith(workspace, failure.id), isNull(failureCases.setBy), mayChange)),
    selectCases(actor).where(caseWith(workspace, failure.id)),
  ]);
  const [was, is] = [failure, after].map(describeStatus);
  return {
    summary: `${summary} The case ${was === is ? "stays" : "is"} ${is}.`,
    attemptId,
    caseId: failure.id,
    status,
    evidence,
    caseStatus: after.status,
    priorScore,
    newScore,
    recorded: true,
  };
}

const describeStatus = ({ status, claimed, setBy }: Case & { claimed: boolean }) =>
  claimed ? "closed by a claim, which lifts no block of the gate" : status + (setBy ? `, as ${setBy} set it` : "");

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
