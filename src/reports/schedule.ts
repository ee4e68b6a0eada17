import { and, desc, eq, isNotNull, sql } from "drizzle-orm";
import { workspaces } from "../auth/tables.ts";
import { abandonStaleSessions } from "../dogfood/sessions.ts";
import { catchUp } from "../patterns/miner.ts";
import { expireSessions } from "../patterns/retention.ts";
import { database, type Scope } from "../platform/database.ts";
import type { Env } from "../platform/env.ts";
import { forgetExpiredApprovals } from "../policy/approvals.ts";
import { deliverDue, enqueue } from "../webhooks/outbox.ts";
import { buildReport } from "./build.ts";
import { renderReport } from "./render.ts";
import { isEmpty, PERIODS, type Period, periodStart } from "./report.ts";
import { reports } from "./tables.ts";

/** With these, a tick stays well inside 1,000 D1 queries and 30 s of CPU. What is left waits for the next. */
const WORKSPACES_PER_TICK = 10;
const BATCHES_PER_TICK = 30;
const REPORTS_PER_TICK = 3;
/** A period is reported this long after it ends, so that calls logged just after their answer are in it. */
const SETTLE_MS = 60_000;

export const storedReports = ({ db, workspace }: Scope, period: Period, limit: number, offset = 0) =>
  db
    .select()
    .from(reports)
    .where(and(eq(reports.workspace, workspace), eq(reports.period, period), isNotNull(reports.report)))
    .orderBy(desc(reports.since))
    .limit(limit)
    .offset(offset);

async function publishDue(scope: Scope, period: Period, now: number): Promise<void> {
  const { db, workspace } = scope;
  const { length } = PERIODS[period];
  const { last, createdAt } = await db.get<{ last: number | null; createdAt: number }>(sql`
    SELECT createdAt, (SELECT max(since) FROM reports WHERE workspace = name AND period = ${period}) AS last
    FROM workspaces WHERE name = ${workspace}`);
  const newest = periodStart(period, now - SETTLE_MS) - length;
  const first = last === null ? periodStart(period, createdAt) - length : last + length;
  for (let since = first; since <= Math.min(newest, first + (REPORTS_PER_TICK - 1) * length); since += length) {
    const report = await buildReport(scope, period, since, since + length);
    const store = db
      .insert(reports)
      .values({ workspace, period, since, report: isEmpty(report) ? null : report })
      .onConflictDoNothing();
    if (!isEmpty(report)) {
      const event = {
        id: `report-${period}-${since}`,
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

/** The cron. Workspaces take turns, and one that fails does not stop the others. */
export async function tick(env: Env, now: number): Promise<void> {
  const db = database(env);
  const all = await db.select({ workspace: workspaces.name }).from(workspaces).orderBy(workspaces.name);
  const turn = Math.floor(now / 60_000) % Math.ceil(all.length / WORKSPACES_PER_TICK);
  const served = all.slice(turn * WORKSPACES_PER_TICK, (turn + 1) * WORKSPACES_PER_TICK);
  await abandonStaleSessions(db, now);
  await forgetExpiredApprovals(db, now);
  for (const { workspace } of served) {
    const scope = { db, workspace };
    try {
      if ((await catchUp(scope, Math.ceil(BATCHES_PER_TICK / served.length))) > 1000) continue;
      for (const period of ["daily", "weekly"] as const) await publishDue(scope, period, now);
      await expireSessions(env, scope, now);
    } catch (error) {
      console.error(`the cron failed for workspace ${workspace}`, error);
    }
  }
  await deliverDue(env, now);
}
