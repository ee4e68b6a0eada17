import { sql } from "drizzle-orm";
import { sha256 } from "../platform/crypto.ts";
import type { Scope } from "../platform/worker/database.ts";
import { renderReport } from "../protocol/reports/render.ts";
import { isEmpty, PERIODS, type Period, periodStart } from "../protocol/reports/report.ts";
import { enqueue } from "../webhooks/outbox.ts";
import { buildReport } from "./build.ts";
import { revisionOf } from "./stored.ts";
import { reports } from "./tables.ts";

/** The most reports of one period to build in a cron tick. The rest wait for the next. */
const REPORTS_PER_TICK = 3;
/** A period is reported this long after it ends, so that calls logged just after their answer are in it. */
const SETTLE_MS = 60_000;

/** Stores and announces the reports of the periods that have ended. */
export async function publishDue(scope: Scope, period: Period, now: number): Promise<void> {
  const { db, workspace } = scope;
  const { length } = PERIODS[period];
  const { last, createdAt } = await db.get<{ last: number | null; createdAt: number }>(sql`
    SELECT createdAt, (SELECT max(since) FROM reports WHERE workspace = name AND period = ${period}) AS last
    FROM workspaces WHERE name = ${workspace}`);
  const newest = periodStart(period, now - SETTLE_MS) - length;
  const first = last === null ? periodStart(period, createdAt) - length : last + length;
  for (let since = first; since <= Math.min(newest, first + (REPORTS_PER_TICK - 1) * length); since += length) {
    const revision = await revisionOf(scope, since, since + length);
    const report = await buildReport(scope, period, since, since + length);
    const store = db
      .insert(reports)
      .values({ workspace, period, since, revision, report: isEmpty(report) ? null : report })
      .onConflictDoNothing();
    if (!isEmpty(report)) {
      const event = {
        // A receiver drops an id that it has seen, and may serve several workspaces and instances.
        id: `report-${period}-${since}-${sha256(`${workspace} ${createdAt}`).slice(0, 12)}`,
        type: `report.${period}`,
        text: renderReport(report, "text"),
        data: report,
      };
      await db.batch([store, enqueue(scope, event)]);
    } else if (since < newest) {
      // The newest period stays open while it is empty: its logs may yet be imported or synced.
      await store;
    }
  }
}
