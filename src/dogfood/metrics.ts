/** The repeat-cognition metrics: how much people still repeat, correct and redo. */

import { and, avg, count, eq, gte, ne, sql } from "drizzle-orm";
import { z } from "zod";
import { FACET_COLUMNS, matchesFilter, namedGroups, type StoredFilter } from "../calls/facets.ts";
import { mean, round } from "../platform/statistics.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Facet } from "../protocol/reports/breakdown.ts";
import { observations, sessions } from "./tables.ts";

const measured = z.number().nullable();

export const Metrics = z.object({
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

const NO_SESSIONS = { sessions: 0, delegations: 0, delegated: 0, time: null as number | null };
const NO_OBSERVATIONS = { questions: 0, corrections: 0, ratings: 0, abandoned: 0, edits: 0 };

/** A rate whose denominator is zero is null. */
function metricsOf(held = NO_SESSIONS, seen = NO_OBSERVATIONS): z.infer<typeof Metrics> {
  const repeats = percent(seen.questions, held.sessions);
  const abandonment = percent(seen.abandoned, seen.ratings);
  const delegation = percent(held.delegated, held.delegations);
  const inverse = (rate: number | null) => (rate === null ? null : Math.max(0, 100 - rate));
  const parts = [inverse(repeats), inverse(abandonment), delegation].filter((part) => part !== null);
  return {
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

/** The metrics for each stored value of a facet. With no facet, there is one value, null, if anything was recorded. */
async function metricsBy({ db, workspace }: Scope, since: number, filter: StoredFilter, facet?: Facet) {
  const value = facet ? sql<string | null>`${sessions[FACET_COLUMNS[facet]]}` : sql<null>`NULL`;
  const total = (expression: string) => sql<number>`total(${sql.raw(expression)})`;
  const matches = matchesFilter(sessions, filter);
  const [held, seen] = await Promise.all([
    db
      .select({
        value,
        sessions: count(),
        delegations: count(sessions.delegationSucceeded),
        delegated: total("delegationSucceeded"),
        time: avg(sessions.timeToFirstUsefulOutput).mapWith(Number),
      })
      .from(sessions)
      .where(
        and(
          eq(sessions.workspace, workspace),
          gte(sessions.startedAt, since),
          ne(sessions.status, "abandoned"),
          matches,
        ),
      )
      .groupBy(value),
    db
      .select({
        value,
        questions: total("kind = 'question'"),
        corrections: total("kind = 'correction'"),
        ratings: total("kind = 'rating'"),
        abandoned: total("details ->> 'abandoned'"),
        edits: total("details ->> 'humanEditsCount'"),
      })
      .from(observations)
      .leftJoin(sessions, and(eq(sessions.workspace, workspace), eq(sessions.id, observations.sessionId)))
      .where(
        and(
          eq(observations.workspace, workspace),
          gte(observations.at, since),
          sql`status IS NOT 'abandoned'`,
          matches,
        ),
      )
      .groupBy(value),
  ]);
  return Array.from(new Set([...held, ...seen].map((group) => group.value)), (value) => {
    const isOwn = (group: { value: string | null }) => group.value === value;
    return { value, ...metricsOf(held.find(isOwn), seen.find(isOwn)) };
  });
}

/** The metrics of the last `days` days, leaving out abandoned dogfood sessions and what was recorded in them. */
export async function repeatCognition(scope: Scope, days: number, filter: StoredFilter, facet?: Facet) {
  const since = Date.now() - days * 86_400_000;
  const [{ value: _, ...all } = { value: null, ...metricsOf() }] = await metricsBy(scope, since, filter);
  const groups = facet
    ? await namedGroups(scope, facet, await metricsBy(scope, since, filter, facet), (group) => group.totalSessions)
    : null;
  return { window: `${days} days`, ...all, groups };
}
