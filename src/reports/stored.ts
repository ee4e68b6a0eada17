/** Reads scheduled reports, and builds again those whose period has gained calls since. */

import { and, desc, eq, getTableColumns, isNotNull, or, type SQL, sql } from "drizzle-orm";
import type { Scope } from "../platform/worker/database.ts";
import { isEmpty, PERIODS, type Period, Report } from "../protocol/reports/report.ts";
import { buildReport } from "./build.ts";
import { reports } from "./tables.ts";

/** The most reports to build again in one request or cron tick. */
const MOST_REBUILT = 3;

const revision = (workspace: string, since: SQL | number, until: SQL | number) =>
  sql<number>`(SELECT total(changes) FROM mined_days WHERE mined_days.workspace = ${workspace} AND day >= ${since} AND day < ${until})`;

/** How often the miner has changed the days of a span. */
export const revisionOf = async ({ db, workspace }: Scope, since: number, until: number) =>
  (await db.get<{ changes: number }>(sql`SELECT ${revision(workspace, since, until)} AS changes`)).changes;

async function rebuilt(
  scope: Scope,
  stored: typeof reports.$inferSelect & { current: number },
): Promise<Report | null> {
  const { workspace, period, since, current } = stored;
  const built = await buildReport(scope, period, since, since + PERIODS[period].length);
  // Once some of its calls have expired, or if it came from elsewhere, the stored report may know more.
  const gained = built.volume.calls - (stored.report?.volume.calls ?? 0);
  const isFuller = !isEmpty(built) && (gained > 0 || (gained === 0 && stored.revision !== null));
  const match = sql`(workspace, period, since) = (${workspace}, ${period}, ${since}) AND coalesce(revision, 0) < ${current}`;
  await scope.db
    .update(reports)
    .set({ revision: current, ...(isFuller && { report: built }) })
    .where(match);
  return isFuller ? built : stored.report;
}

/** A period's reports, newest first. Those marked `isStale` lack calls that were logged later, and wait to be built. */
export async function storedReports(
  scope: Scope,
  period: Period,
  limit: number,
  { offset = 0, since }: { offset?: number; since?: number } = {},
) {
  const { db, workspace } = scope;
  const current = revision(workspace, sql`since`, sql`since + ${PERIODS[period].length}`);
  const rows = await db
    .select({ ...getTableColumns(reports), current })
    .from(reports)
    .where(
      and(
        eq(reports.workspace, workspace),
        eq(reports.period, period),
        since === undefined ? undefined : eq(reports.since, since),
        or(isNotNull(reports.report), sql`${current} > coalesce(revision, 0)`),
      ),
    )
    .orderBy(desc(reports.since))
    .limit(limit)
    .offset(offset);
  const found: { report: Report; isStale: boolean }[] = [];
  let room = MOST_REBUILT;
  for (const row of rows) {
    const isStale = row.current > (row.revision ?? 0);
    const isRebuilt = isStale && room-- > 0;
    const report = isRebuilt ? await rebuilt(scope, row) : row.report;
    if (report) found.push({ report: Report.parse(report), isStale: isStale && !isRebuilt });
  }
  return found;
}
