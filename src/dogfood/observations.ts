import { and, desc, eq, sql } from "drizzle-orm";
import { z } from "zod";
import { newId, sha256 } from "../platform/crypto.ts";
import { mean, round } from "../platform/statistics.ts";
import type { Scope } from "../platform/worker/database.ts";
import { findDogfoodSession } from "./sessions.ts";
import { observations } from "./tables.ts";

type Kind = (typeof observations.$inferSelect)["kind"];

export async function observe(
  scope: Scope,
  kind: Kind,
  sessionId: string | undefined,
  details: Record<string, unknown>,
  topic?: string,
) {
  if (sessionId !== undefined) await findDogfoodSession(scope, sessionId);
  const id = newId(kind);
  await scope.db
    .insert(observations)
    .values({ workspace: scope.workspace, id, kind, sessionId, topic, details, at: Date.now() });
  return id;
}

/**
 * Records a repeated question. `timeSinceLastAsked` runs from when the same words were last recorded, or else from the
 * start of the prior dogfood session, and is null with neither.
 */
export async function recordQuestion(scope: Scope, question: string, sessionId?: string, priorSessionId?: string) {
  const topic = sha256(
    question
      .toLowerCase()
      .replace(/[\s\p{P}]+/gu, " ")
      .trim(),
  ).slice(0, 32);
  const prior = priorSessionId === undefined ? undefined : await findDogfoodSession(scope, priorSessionId);
  const last = await scope.db
    .select({ at: observations.at })
    .from(observations)
    .where(and(eq(observations.workspace, scope.workspace), eq(observations.topic, topic)))
    .orderBy(desc(observations.at))
    .limit(1)
    .get();
  const askedAt = last?.at ?? prior?.startedAt;
  const eventId = await observe(scope, "question", sessionId, { question, priorSessionId }, topic);
  return { eventId, question, timeSinceLastAsked: askedAt === undefined ? null : Date.now() - askedAt, recorded: true };
}

const measured = z.number().nullable();

export const Metrics = z.object({
  window: z.string(),
  totalSessions: z.number(),
  repeatQuestionRate: measured,
  repeatQuestionCount: z.number(),
  manualCorrectionCount: z.number(),
  packetAbandonmentRate: measured,
  delegationWithoutRestatementRate: measured,
  averageTimeToUsefulOutputMs: measured,
  totalHumanEdits: z.number(),
  compoundScore: measured,
});

const percent = (part: number, whole: number) => (whole ? round((100 * part) / whole) : null);

/**
 * Computes the repeat-cognition metrics of the last `days` days, leaving out abandoned dogfood sessions and what was
 * recorded in them. A rate whose denominator is zero is null.
 */
export async function repeatCognition({ db, workspace }: Scope, days: number): Promise<z.infer<typeof Metrics>> {
  const since = Date.now() - days * 86_400_000;
  type Totals<Keys extends string> = Record<Keys, number>;
  const [held, seen] = await Promise.all([
    db.get<Totals<"sessions" | "delegations" | "delegated"> & { time: number | null }>(sql`
      SELECT count(*) AS sessions, count(delegationSucceeded) AS delegations, total(delegationSucceeded) AS delegated,
        avg(timeToFirstUsefulOutput) AS time
      FROM dogfood_sessions WHERE workspace = ${workspace} AND startedAt >= ${since} AND status != 'abandoned'`),
    db.get<Totals<"questions" | "corrections" | "ratings" | "abandoned" | "edits">>(sql`
      SELECT total(kind = 'question') AS questions, total(kind = 'correction') AS corrections,
        total(kind = 'rating') AS ratings, total(details ->> 'abandoned') AS abandoned, total(details ->> 'humanEditsCount') AS edits
      FROM dogfood_observations o LEFT JOIN dogfood_sessions s ON s.workspace = o.workspace AND s.id = o.sessionId
      WHERE o.workspace = ${workspace} AND o.at >= ${since} AND s.status IS NOT 'abandoned'`),
  ]);
  const repeats = percent(seen.questions, held.sessions);
  const abandonment = percent(seen.abandoned, seen.ratings);
  const delegation = percent(held.delegated, held.delegations);
  const inverse = (rate: number | null) => (rate === null ? null : Math.max(0, 100 - rate));
  const parts = [inverse(repeats), inverse(abandonment), delegation].filter((part) => part !== null);
  return {
    window: `${days} days`,
    totalSessions: held.sessions,
    repeatQuestionRate: repeats,
    repeatQuestionCount: seen.questions,
    manualCorrectionCount: seen.corrections,
    packetAbandonmentRate: abandonment,
    delegationWithoutRestatementRate: delegation,
    averageTimeToUsefulOutputMs: held.time === null ? null : Math.round(held.time),
    totalHumanEdits: seen.edits,
    compoundScore: parts.length ? round(mean(parts)) : null,
  };
}
