import { index, integer, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import { CALL_STATUSES } from "./record.ts";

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
    /** Set on calls that Waybill itself served. */
    grantId: text(),
  },
  (table) => [
    uniqueIndex("calls_key").on(table.workspace, table.key),
    index("calls_session").on(table.workspace, table.session, table.at, table.position),
    index("calls_workspace").on(table.workspace),
  ],
);
