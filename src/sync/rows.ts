import { and, eq, lt, sql } from "drizzle-orm";
import { z } from "zod";
import { AMENDABLE, withLateResult } from "../calls/late-results.ts";
import { calls, sessionOutcomes, usage } from "../calls/tables.ts";
import { dogfoodTerms, failureCases, fixAttempts, judgements, observations, sessions } from "../dogfood/tables.ts";
import { termsOf } from "../learnings/store.ts";
import { learningSources, learnings } from "../learnings/tables.ts";
import { quantity } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { loggedOrigin, Origin, perTokenType } from "../protocol/calls/record.ts";
import { Report } from "../protocol/reports/report.ts";
import { Floors, overallOf, perDimension, type Scores, score } from "../protocol/rubric.ts";
import { reports } from "../reports/tables.ts";
import { incoming, type Row, type RowType, rowType } from "./row-type.ts";

/** The records that sync sends and that are rows of a table. An older copy of one never undoes a newer. */

const strings = z.array(z.string());

/** Raises a learning's `timesSeen` to the number of runs that taught it, across all senders. */
function recountLesson({ db, workspace }: Scope, { key }: Row) {
  const sources = db.$count(
    learningSources,
    and(eq(learningSources.workspace, workspace), eq(learningSources.key, key as string)),
  );
  return db
    .update(learnings)
    .set({ timesSeen: sources })
    .where(and(eq(learnings.workspace, workspace), eq(learnings.key, key as string), lt(learnings.timesSeen, sources)));
}

export const callRows = rowType(calls, {
  id: sql`key`,
  local: ["id"],
  schemas: { position: z.int().min(0) },
  reads: Object.fromEntries(AMENDABLE.map((column) => [column, withLateResult(column)])),
});

/** Releases before 0.3.0 stored no `updatedAt`. */
const IS_LATER_SESSION = "coalesce(excluded.updatedAt, excluded.endedAt, 0) > coalesce(updatedAt, endedAt, 0)";
const CLOSING_FIELDS = ["notes", "timeToFirstUsefulOutput", "delegationSucceeded", "packetExported", "updatedAt"];
const ORIGIN = Object.keys(Origin.shape);

/** The later copy's value, or the other's if it has none. `only` is a further condition for taking a new one. */
const laterOf = (column: string, only = "true") =>
  sql.raw(
    `iif(${IS_LATER_SESSION} AND ${only}, coalesce(excluded.${column}, ${column}), coalesce(${column}, excluded.${column}))`,
  );

export const learningRows = rowType(learnings, {
  id: sql`key`,
  local: ["id", "terms"],
  schemas: { tags: strings },
  derive: (row) => ({ terms: termsOf(row as never) }),
  merge: {
    key: [learnings.key],
    set: {
      ...incoming("content", "category", "tags", "terms", "sourceCycle", "updatedAt", "author", "pulled"),
      timesSeen: sql`max(timesSeen, excluded.timesSeen)`,
    },
    when: sql`excluded.updatedAt > learnings.updatedAt`,
  },
  after: recountLesson,
});

export const ROW_TYPES: Record<string, RowType> = {
  term: rowType(dogfoodTerms, { id: sql`kind || ' ' || name`, schemas: { floors: Floors.nullish() } }),
  session: rowType(sessions, {
    derive: (row) => loggedOrigin(row as Origin),
    merge: {
      key: [sessions.id],
      set: {
        ...Object.fromEntries(CLOSING_FIELDS.map((column) => [column, laterOf(column)])),
        ...Object.fromEntries(ORIGIN.map((column) => [column, sql.raw(`coalesce(${column}, excluded.${column})`)])),
        status: sql`iif(status = 'ended' OR excluded.status = 'open', status, excluded.status)`,
        endedAt: laterOf("endedAt", "excluded.runId = runId"),
        runVerified: sql.raw(`iif(${IS_LATER_SESSION} AND excluded.runId = runId, excluded.runVerified, runVerified)`),
      },
    },
  }),
  judgement: rowType(judgements, {
    schemas: {
      scores: z.object(perDimension(() => score.nullable())),
      reasons: z.record(z.string(), z.string()),
      failureClasses: strings,
    },
    derive: ({ scores }) => ({ overall: overallOf(scores as Scores) }),
  }),
  observation: rowType(observations, {
    schemas: { details: z.looseObject({ humanEditsCount: quantity.nullish().catch(null) }) },
  }),
  case: rowType(failureCases, {
    merge: {
      key: [failureCases.id],
      set: incoming("status", "setBy", "updatedAt"),
      // With no time on either copy, a case only moves on: from open to investigating, and from those to closed.
      when: sql.raw(`(setBy IS NULL OR excluded.setBy IS NOT NULL) AND (excluded.updatedAt > coalesce(updatedAt, 0)
        OR (updatedAt IS NULL AND status IN ('open', 'investigating') AND excluded.status != 'open'))`),
    },
  }),
  fix: rowType(fixAttempts),
  learning: learningRows,
  learning_source: rowType(learningSources, { id: sql`runId || ' ' || key`, after: recountLesson }),
  outcome: rowType(sessionOutcomes, {
    id: sql`session`,
    local: ["counted"],
    schemas: { succeeded: z.literal([0, 1]) },
    merge: { key: [sessionOutcomes.session], set: incoming("succeeded") },
  }),
  report: rowType(reports, {
    id: sql`period || ' ' || since`,
    local: ["revision"],
    schemas: { report: Report.nullable() },
    merge: { key: [reports.period, reports.since], set: incoming("report"), when: sql`reports.report IS NULL` },
  }),
  call: callRows,
  usage: rowType(usage, { id: sql`key`, local: ["counted"], schemas: perTokenType(() => quantity.int().min(0)) }),
};

export const rowTypeOf = (type: string) => (Object.hasOwn(ROW_TYPES, type) ? ROW_TYPES[type] : undefined);
