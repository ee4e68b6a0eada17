import { and, type Column, eq, getTableColumns, inArray, type SQL, sql } from "drizzle-orm";
import type { BatchItem } from "drizzle-orm/batch";
import type { SQLiteColumn, SQLiteTable } from "drizzle-orm/sqlite-core";
import { z } from "zod";
import { parse } from "../platform/errors.ts";
import { quantity, time } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { SyncRecord } from "../protocol/sync.ts";

/** A type of record that is a row of a table: how it is read, checked and merged. */

export type Row = Record<string, unknown>;
const LONGEST_VALUE = 100_000;

export const isTime = (column: string) => /^(at|since)$|At$/.test(column);

function schemaOf(name: string, { enumValues, dataType, notNull }: Column): z.ZodType {
  if (dataType === "number") {
    if (isTime(name)) return notNull ? time : time.nullish();
    // An earlier release stored any number. One that cannot be true is dropped where the row can do without it.
    return notNull ? quantity : quantity.nullish().catch(null);
  }
  const value =
    dataType === "boolean" ? z.boolean() : enumValues?.length ? z.enum(enumValues) : z.string().max(LONGEST_VALUE);
  return notNull ? value : value.nullish();
}

interface Options {
  /** The SQL expression for a row's id, as in the `changes` table. */
  id?: SQL;
  /** Columns that are not sent, since they mean something only in this database. */
  local?: string[];
  /** Schemas for the columns that hold JSON, or that need another than their type gives. */
  schemas?: Record<string, z.ZodType>;
  /** What to read for a column in place of its stored value. */
  reads?: Record<string, SQL>;
  /** Changes the stored row with the same `key`, if `when` holds. Without this, rows are only added. */
  merge?: { key: SQLiteColumn[]; set: Record<string, SQL>; when?: SQL };
  derive?(row: Row): Row;
  after?(scope: Scope, row: Row): BatchItem<"sqlite">;
}

/** For `merge`: takes these columns from the incoming row. */
export const incoming = (...names: string[]) =>
  Object.fromEntries(names.map((name) => [name, sql.raw(`excluded.${name}`)]));

export function rowType(
  table: SQLiteTable & { workspace: SQLiteColumn },
  { id = sql`id`, local = [], schemas = {}, reads, merge, derive, after }: Options = {},
) {
  const columns = Object.entries(getTableColumns(table)).filter(
    ([name]) => name !== "workspace" && !local.includes(name),
  );
  const schema = z.object(
    Object.fromEntries(columns.map(([name, column]) => [name, schemas[name] ?? schemaOf(name, column)])),
  );
  const record = { id: sql<string>`CAST(${id} AS TEXT)`, data: { ...Object.fromEntries(columns), ...reads } };
  const own = ({ workspace }: Scope, where: SQL | undefined) => and(eq(table.workspace, workspace), where);
  const select = (scope: Scope, where: SQL | undefined) => scope.db.select(record).from(table).where(own(scope, where));
  return {
    select,
    read: (scope: Scope, ids: string[]) =>
      select(scope, inArray(id, sql`(SELECT value FROM json_each(${JSON.stringify(ids)}))`)).orderBy(sql`rowid`),
    /** The rows after one, in the order in which they were stored. `+` keeps SQLite from sorting a whole workspace's. */
    page: ({ db, workspace }: Scope, after: number, limit: number) =>
      db
        .select({ ...record, rowid: sql<number>`rowid` })
        .from(table)
        .where(sql`rowid > ${after} AND +workspace = ${workspace}`)
        .orderBy(sql`rowid`)
        .limit(limit),
    check: ({ type, data }: SyncRecord): Row => parse(schema, data, type),
    write(scope: Scope, given: Row, { onlyAdd = false } = {}): BatchItem<"sqlite">[] {
      const row = { ...given, ...derive?.(given), workspace: scope.workspace };
      const insert = scope.db.insert(table).values(row);
      const write =
        merge && !onlyAdd
          ? insert.onConflictDoUpdate({ target: [table.workspace, ...merge.key], set: merge.set, setWhere: merge.when })
          : insert.onConflictDoNothing();
      return after ? [write, after(scope, row)] : [write];
    },
  };
}

export type RowType = ReturnType<typeof rowType>;
