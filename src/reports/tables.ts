import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { Report } from "../protocol/reports/report.ts";

/** Scheduled reports. The primary key allows only one for each period; `report` is null if the period was empty. */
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
