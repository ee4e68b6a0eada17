import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { Report } from "../protocol/reports/report.ts";

/** The key is what makes a period's report happen once. `report` is null for a period in which nothing happened. */
export const reports = sqliteTable(
  "reports",
  {
    workspace: text().notNull(),
    period: text({ enum: ["daily", "weekly"] }).notNull(),
    since: integer().notNull(),
    report: text({ mode: "json" }).$type<Report>(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.period, table.since] })],
);
