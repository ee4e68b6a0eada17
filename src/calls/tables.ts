import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import { CALL_STATUSES } from "../protocol/calls/record.ts";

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
    /** The columns from here to `shadowRule` hold the policy decision on a call that Waybill itself served. */
    grantId: text(),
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

export const lateResults = sqliteTable(
  "late_results",
  {
    workspace: text().notNull(),
    callId: integer().notNull(),
    status: text({ enum: CALL_STATUSES }).notNull(),
    error: text(),
    durationMs: integer(),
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
