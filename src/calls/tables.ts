import { sql } from "drizzle-orm";
import { index, integer, primaryKey, type SQLiteColumn, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import { CALL_STATUSES, FAILURE_KINDS, perTokenType } from "../protocol/calls/record.ts";
import type { PriceTable } from "../protocol/prices.ts";

/** The columns of an `Origin`. Releases before 0.3.0 stored none. */
export const originColumns = () => ({ repo: text(), agent: text(), model: text() });

/** Indexes that find a table's newest rows of one repository, agent, model or grant. */
export const facetIndexes = (
  name: string,
  table: Record<"workspace" | "repo" | "agent" | "model" | "grantId", SQLiteColumn>,
  time: SQLiteColumn,
) =>
  (["repo", "agent", "model", "grantId"] as const).map((column) =>
    index(`${name}_${column}`)
      .on(table.workspace, table[column], time)
      .where(sql.raw(`${column} IS NOT NULL`)),
  );

export const calls = sqliteTable(
  "calls",
  {
    id: integer().primaryKey({ autoIncrement: true }),
    workspace: text().notNull(),
    /** A digest of the call's own id: what makes a second sighting a duplicate. */
    key: text().notNull(),
    session: text().notNull(),
    at: integer().notNull(),
    position: integer().notNull(),
    tool: text().notNull(),
    status: text({ enum: CALL_STATUSES }).notNull(),
    durationMs: integer(),
    error: text(),
    phase: text(),
    /** The columns from here to `path` are as in `CallRecord`. Releases before 0.3.0 stored none of them. */
    kind: text({ enum: FAILURE_KINDS }),
    ...originColumns(),
    waitedMs: integer(),
    harmless: integer(),
    rerun: integer(),
    path: text(),
    /** The grant that made the call, or that sent it. */
    grantId: text(),
    /** The columns from here to `shadowRule` hold the policy decision on a call that Waybill itself served. */
    server: text(),
    decision: text({ enum: ["allowed", "denied", "held"] }),
    policy: text(),
    rule: text(),
    argumentNames: text(),
    shadowPolicy: text(),
    shadowRule: text(),
    /**
     * Excludes the call from mining. Set on people's calls, and on calls to the tools that read or feed this log, which
     * would drown out the agents' work.
     */
    unmined: integer(),
  },
  (table) => [
    uniqueIndex("calls_key").on(table.workspace, table.key),
    index("calls_session").on(table.workspace, table.session, table.at, table.position),
    index("calls_grant").on(table.workspace, table.grantId, table.at).where(sql`grantId IS NOT NULL`),
    index("calls_shadow").on(table.workspace, table.shadowPolicy).where(sql`shadowPolicy IS NOT NULL`),
    index("calls_workspace").on(table.workspace),
  ],
);

/** The keys of calls deleted when their agent session expired, so that they are not imported and counted again. */
export const expiredCalls = sqliteTable(
  "expired_calls",
  { workspace: text().notNull(), key: text().notNull() },
  (table) => [primaryKey({ columns: [table.workspace, table.key] })],
);

/** What was learnt of a call after it was stored. The miner applies it, so that counts stay exact. */
export const lateResults = sqliteTable(
  "late_results",
  {
    workspace: text().notNull(),
    callId: integer().notNull(),
    /** `partial` if the call's result stays as it is. */
    status: text({ enum: CALL_STATUSES }).notNull(),
    error: text(),
    durationMs: integer(),
    /** A JSON object of its other new values, by column. */
    details: text(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.callId] })],
);

export const sessionOutcomes = sqliteTable(
  "session_outcomes",
  {
    workspace: text().notNull(),
    session: text().notNull(),
    succeeded: integer().notNull(),
    /** The value of `succeeded` that the pattern counts reflect. The two differ until the miner catches up. */
    counted: integer(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.session] }),
    index("session_outcomes_pending").on(table.workspace).where(sql`counted IS NOT succeeded`),
  ],
);

/** The tokens of each message of a model. */
export const usage = sqliteTable(
  "usage",
  {
    workspace: text().notNull(),
    key: text().notNull(),
    session: text().notNull(),
    at: integer().notNull(),
    ...originColumns(),
    grantId: text(),
    ...perTokenType(() => integer().notNull()),
    /** Set once the miner has noted its agent session. */
    counted: integer(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.key] }),
    index("usage_session").on(table.workspace, table.session, table.at),
    index("usage_pending").on(table.workspace).where(sql`counted IS NULL`),
  ],
);

/** Notes on recent spans, by which those of one call are joined when they come in separate exports. */
export const spanNotes = sqliteTable(
  "span_notes",
  {
    workspace: text().notNull(),
    span: text().notNull(),
    parent: text(),
    facts: text().notNull(),
    storedAt: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.span] }),
    index("span_notes_parent").on(table.workspace, table.parent).where(sql`parent IS NOT NULL`),
    index("span_notes_stored").on(table.workspace, table.storedAt),
  ],
);

/** The price table with which a workspace has replaced the built-in one. Null if it has gone back to that. */
export const priceTables = sqliteTable("price_tables", {
  workspace: text().primaryKey(),
  prices: text({ mode: "json" }).$type<PriceTable>(),
  updatedAt: integer().notNull(),
});
