import { sql } from "drizzle-orm";
import { z } from "zod";
import { isFiltered } from "../patterns/facets.ts";
import { catchUp } from "../patterns/miner.ts";
import { BATCHES_PER_QUERY } from "../patterns/tools.ts";
import { Problem } from "../platform/errors.ts";
import { time } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { defineTool } from "../platform/worker/tool.ts";
import { Slice } from "../protocol/reports/breakdown.ts";
import { renderReport } from "../protocol/reports/render.ts";
import { PERIODS, Report } from "../protocol/reports/report.ts";
import { buildReport } from "./build.ts";
import { storedReports } from "./stored.ts";

const Query = z.object({
  period: z.enum(["daily", "weekly"]).optional(),
  since: time.optional(),
  until: time.optional(),
  ...Slice.shape,
});

/** A report's default start: seven days back or, if those had no calls, the start of all that is retained. */
async function usualStart({ db, workspace }: Scope, until: number) {
  const week = until - PERIODS.weekly.length;
  const { first, wasBusy } = await db.get<{ first: number | null; wasBusy: number }>(sql`
    SELECT (SELECT min(firstAt) FROM mined_sessions WHERE workspace = ${workspace}) AS first,
      EXISTS (SELECT 1 FROM mined_sessions s CROSS JOIN calls c ON c.workspace = s.workspace AND c.session = s.session
        WHERE s.workspace = ${workspace} AND s.lastAt >= ${week} AND c.at BETWEEN ${week} AND ${until} AND c.unmined IS NULL) AS wasBusy`);
  const older = first !== null && first < week ? first : null;
  return wasBusy ? { start: week, earliest: older } : { start: older ?? week, earliest: null };
}

export async function reportFor(
  scope: Scope,
  { period, since, until, ...slice }: z.infer<typeof Query>,
): Promise<Report> {
  const [stored] = period && since === undefined && until === undefined ? await storedReports(scope, period, 1) : [];
  if (stored && !isFiltered(slice) && !slice.groupBy) return stored.report;
  if (stored) return buildReport(scope, stored.report.period, stored.report.since, stored.report.until, slice);
  const end = until ?? (period && since !== undefined ? since + PERIODS[period].length : Date.now() + 1);
  const given = since ?? (period && end - PERIODS[period].length);
  const { start, earliest } = given === undefined ? await usualStart(scope, end) : { start: given, earliest: null };
  if (start >= end) throw new Problem("invalid", "since must be before until.");
  return { ...(await buildReport(scope, "span", start, end, slice)), earliest };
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
