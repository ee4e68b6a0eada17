import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { FixedFinding } from "../protocol/reports/advice.ts";
import type { Report } from "../protocol/reports/report.ts";

/** Scheduled reports. The primary key allows only one for each period; `report` is null if the period was empty. */
export const reports = sqliteTable(
  "reports",
  {
    workspace: text().notNull(),
    period: text({ enum: ["daily", "weekly"] }).notNull(),
    since: integer().notNull(),
    report: text({ mode: "json" }).$type<Report>(),
    /** How often the miner had changed the period's days when the report was built. */
    revision: integer(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.period, table.since] })],
);

export const fixedFindings = sqliteTable(
  "fixed_findings",
  {
    workspace: text().notNull(),
    id: text().notNull(),
    /** The filter under which it was marked, as `filterKey` spells it. */
    filter: text().notNull(),
    fixedAt: integer().notNull(),
    finding: text({ mode: "json" }).$type<FixedFinding>().notNull(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.filter, table.id] })],
);
