import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { STAGES, STATUSES } from "../protocol/view.ts";

/** The list of runs. Each run's own object is the truth, and this follows it. */
export const runs = sqliteTable(
  "runs",
  {
    workspace: text().notNull(),
    runId: text().notNull(),
    version: integer().notNull(),
    grantId: text().notNull(),
    goal: text().notNull(),
    mode: text().notNull(),
    status: text({ enum: STATUSES }).notNull(),
    stage: text({ enum: STAGES }).notNull(),
    attempt: integer().notNull(),
    checkout: text(),
    verified: integer({ mode: "boolean" }).notNull(),
    summary: text().notNull(),
    createdAt: integer().notNull(),
    endedAt: integer(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.runId] }),
    index("runs_created").on(table.workspace, table.createdAt),
    index("runs_status").on(table.workspace, table.status, table.createdAt),
  ],
);

export const checkouts = sqliteTable(
  "checkouts",
  {
    workspace: text().notNull(),
    name: text().notNull(),
    runner: text().notNull(),
    connectedAt: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.name] })],
);
