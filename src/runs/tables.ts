import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { facetIndexes, originColumns } from "../calls/tables.ts";
import { DECISIONS, STAGES, STATUSES } from "../protocol/view.ts";
import { LEVELS } from "../receipts/proof.ts";
import type { AcceptedRun } from "../verdict/verdict.ts";

/** The list of runs. Each run's Durable Object is the source of truth, and updates its row here. */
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
    decision: text({ enum: DECISIONS }),
    level: text({ enum: LEVELS }),
    summary: text().notNull(),
    createdAt: integer().notNull(),
    endedAt: integer(),
    ...originColumns(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.runId] }),
    index("runs_created").on(table.workspace, table.createdAt),
    index("runs_status").on(table.workspace, table.status, table.createdAt),
    ...facetIndexes("runs", table, table.createdAt),
  ],
);

export const checkouts = sqliteTable(
  "checkouts",
  {
    workspace: text().notNull(),
    name: text().notNull(),
    runner: text().notNull(),
    connectedAt: integer().notNull(),
    /** Null under a runner of protocol 1. */
    machine: text(),
    path: text(),
    /** False while only dedicated runners, each there for one run, have served it. */
    standing: integer({ mode: "boolean" }).notNull().default(true),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.name] })],
);

/** Trees that were verified or accepted against a base. Like `runs`, it is derived from the runs; it is not synced. */
export const clearedTrees = sqliteTable(
  "cleared_trees",
  {
    workspace: text().notNull(),
    runId: text().notNull(),
    version: integer().notNull(),
    machine: text().notNull(),
    checkout: text().notNull(),
    base: text().notNull(),
    baseSource: text().notNull(),
    tree: text().notNull(),
    at: integer().notNull(),
    /** Null for a verified tree. */
    acceptance: text({ mode: "json" }).$type<Pick<AcceptedRun, "by" | "seenTree" | "seenIn" | "causes">>(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.runId] }),
    index("cleared_trees_tree").on(table.workspace, table.machine, table.tree),
    index("cleared_trees_source").on(table.workspace, table.machine, table.baseSource, table.at),
    index("cleared_trees_accepted").on(table.workspace, table.machine, table.at).where(sql`acceptance IS NOT NULL`),
  ],
);

/** Recent calls that started or moved a run with no key of their own, by which a repeat of one is known. */
export const runCalls = sqliteTable(
  "run_calls",
  {
    workspace: text().notNull(),
    /** A keyed hash of the grant, the tool and its arguments. */
    digest: text().notNull(),
    /** The idempotency key or the attempt that the call was given. */
    key: text().notNull(),
    /** The MCP session and JSON-RPC id of the latest such call. */
    request: text().notNull(),
    at: integer().notNull(),
    /** From when the same call is a repeat. It is 0 once the client has given up, and null once it has its answer. */
    repeatsFrom: integer(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.digest] })],
);
