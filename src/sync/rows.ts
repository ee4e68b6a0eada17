import { and, type Column, eq, getTableColumns, inArray, type SQL, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { calls, sessionOutcomes } from "../calls/tables.ts";
import { dogfoodTerms, failureCases, fixAttempts, judgements, observations, sessions } from "../dogfood/tables.ts";
import { termsOf } from "../learnings/store.ts";
import { learningSources, learnings } from "../learnings/tables.ts";
import { parse } from "../platform/errors.ts";
import type { Scope } from "../platform/worker/database.ts";
import { Report } from "../protocol/reports/report.ts";
import { Scores } from "../protocol/rubric.ts";
import type { SyncRecord } from "../protocol/sync.ts";
import { reports } from "../reports/tables.ts";

/** The records that are rows of a table: how each type is read, checked and merged. */

type Row = Record<string, unknown>;
const LONGEST_VALUE = 100_000;

function schemaOf(column: Column): z.ZodType {
  const text = column.enumValues?.length ? z.enum(column.enumValues) : z.string().max(LONGEST_VALUE);
  const value = column.dataType === "number" ? z.number() : column.dataType === "boolean" ? z.boolean() : text;
  return column.notNull ? value : value.nullish();
}

interface Options {
  /** The SQL expression for a row's id in the `changes` table. */
  id?: SQL;
  /** Columns that are not synced, since they mean something only in this database. */
  local?: string[];
  json?: Record<string, z.ZodType>;
  /** Lets an incoming row replace the stored one with the same `key`, if `when` holds. Other types are only added. */
  replace?: { key: SQLiteColumn[]; when?: SQL };
  derive?(row: Row): Row;
  after?(scope: Scope, row: Row): BatchItem<"sqlite">;
}

function rowType(
  table: SQLiteTable & { workspace: SQLiteColumn },
  { id = sql`id`, local = [], json = {}, replace, derive, after }: Options = {},
) {
  const columns = Object.fromEntries(
    Object.entries(getTableColumns(table)).filter(([name]) => name !== "workspace" && !local.includes(name)),
  );
  const schema = z.object(
    Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, json[name] ?? schemaOf(column)])),
  );
  const select = (scope: Scope, where: SQL | undefined) =>
    scope.db
      .select({ id: sql<string>`CAST(${id} AS TEXT)`, data: columns })
      .from(table)
      .where(and(eq(table.workspace, scope.workspace), where));
  return {
    select,
    read: (scope: Scope, ids: string[]) =>
      select(scope, inArray(id, sql`(SELECT value FROM json_each(${JSON.stringify(ids)}))`)).orderBy(sql`rowid`),
    check: ({ type, data }: SyncRecord): Row => parse(schema, data, type),
    write(scope: Scope, given: Row): BatchItem<"sqlite">[] {
      const row = { ...given, ...derive?.(given), workspace: scope.workspace };
      const insert = scope.db.insert(table).values(row);
      const merge = replace
        ? insert.onConflictDoUpdate({ target: [table.workspace, ...replace.key], set: row, setWhere: replace.when })
        : insert.onConflictDoNothing();
      return after ? [merge, after(scope, row)] : [merge];
    },
  };
}

const strings = z.array(z.string());

/** Raises a learning's `timesSeen` to the number of runs that taught it, across all senders. */
function recountLesson({ db, workspace }: Scope, { key }: Row) {
  const sources = db.$count(
    learningSources,
    and(eq(learningSources.workspace, workspace), eq(learningSources.key, key as string)),
  );
  return db
    .update(learnings)
    .set({ timesSeen: sql`max(timesSeen, ${sources})` })
    .where(and(eq(learnings.workspace, workspace), eq(learnings.key, key as string)));
}

export const callRows = rowType(calls, { id: sql`key`, local: ["id"] });

export const ROW_TYPES: Record<string, ReturnType<typeof rowType>> = {
  term: rowType(dogfoodTerms, { id: sql`kind || ' ' || name` }),
  session: rowType(sessions, {
    replace: { key: [sessions.id], when: sql`dogfood_sessions.status != 'ended' OR excluded.status = 'ended'` },
  }),
  judgement: rowType(judgements, {
    json: { scores: Scores, reasons: z.record(z.string(), z.string()), failureClasses: strings },
  }),
  observation: rowType(observations, { json: { details: z.looseObject({}) } }),
  case: rowType(failureCases, { replace: { key: [failureCases.id] } }),
  fix: rowType(fixAttempts),
  learning: rowType(learnings, {
    id: sql`key`,
    local: ["id", "terms"],
    json: { tags: strings },
    derive: (row) => ({ terms: termsOf(row as never) }),
    replace: { key: [learnings.key], when: sql`excluded.updatedAt > learnings.updatedAt` },
    after: recountLesson,
  }),
  learning_source: rowType(learningSources, { id: sql`runId || ' ' || key`, after: recountLesson }),
  outcome: rowType(sessionOutcomes, {
    id: sql`session`,
    local: ["counted"],
    replace: { key: [sessionOutcomes.session] },
  }),
  report: rowType(reports, {
    id: sql`period || ' ' || since`,
    json: { report: Report.nullable() },
    replace: { key: [reports.period, reports.since], when: sql`reports.report IS NULL` },
  }),
  call: callRows,
};
