import { sql } from "drizzle-orm";
import { z } from "zod";
import { isFiltered } from "../calls/facets.ts";
import { catchUp } from "../patterns/miner.ts";
import { BATCHES_PER_QUERY } from "../patterns/tools.ts";
import { Problem } from "../platform/errors.ts";
import { time } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { defineTool } from "../platform/worker/tool.ts";
import { Slice } from "../protocol/reports/breakdown.ts";
import { renderReport } from "../protocol/reports/render.ts";
import { PERIODS, periodStart, Report } from "../protocol/reports/report.ts";
import { buildReport } from "./build.ts";
import { storedReports } from "./stored.ts";

const Query = z.object({
  period: z.enum(["daily", "weekly"]).optional(),
  since: time.optional(),
  until: time.optional(),
  ...Slice.shape,
});

/** The report on the last week, from midnight, or on all retained calls if that week had none. */
async function usualReport(scope: Scope, until: number, slice: Slice): Promise<Report> {
  const week = Math.max(0, periodStart("daily", until - 1) - PERIODS.weekly.length);
  const { first } = await scope.db.get<{ first: number | null }>(
    sql`SELECT min(firstAt) AS first FROM mined_sessions WHERE workspace = ${scope.workspace}`,
  );
  const report = await buildReport(scope, "span", week, until, slice);
  if (first === null || first >= week) return report;
  return report.volume.calls > 0
    ? { ...report, earliest: first }
    : buildReport(scope, "span", periodStart("daily", first), until, slice);
}

export async function reportFor(
  scope: Scope,
  { period, since, until, ...slice }: z.infer<typeof Query>,
): Promise<Report> {
  const [stored] = period && since === undefined && until === undefined ? await storedReports(scope, period, 1) : [];
  if (stored && !isFiltered(slice) && !slice.groupBy) return stored.report;
  if (stored) return buildReport(scope, stored.report.period, stored.report.since, stored.report.until, slice);
  const end = until ?? (period && since !== undefined ? since + PERIODS[period].length : Date.now() + 1);
  const start = since ?? (period && end - PERIODS[period].length);
  if ((start ?? 0) >= end)
    throw new Problem("invalid", "The span is empty: its start (since) must be before its end (until).");
  return start === undefined ? usualReport(scope, end, slice) : buildReport(scope, "span", start, end, slice);
}

export const reportTools = [
  defineTool({
    name: "get_pattern_report",
    description:
      "What to change, and where time and tokens go: the latest daily or weekly report, or one over any span (epoch ms).",
    risk: "Read",
    unmined: true,
    input: Query,
    output: z.object({ markdown: z.string(), report: Report, pendingCalls: z.number() }),
    resources: ["daily", "weekly"].map((period) => ({
      uri: `waybill://reports/${period}`,
      name: `${period} report`,
      arguments: { period },
    })),
    async handler(query, context) {
      const pendingCalls = await catchUp(context, BATCHES_PER_QUERY);
      const report = await reportFor(context, query);
      return { markdown: renderReport(report, "markdown"), report, pendingCalls };
    },
  }),
];
