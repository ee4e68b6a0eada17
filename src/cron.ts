import { listWorkspaces } from "./auth/grants.ts";
import { forgetOldSpans } from "./calls/span-notes.ts";
import { abandonStaleSessions } from "./dogfood/sessions.ts";
import { catchUp } from "./patterns/miner.ts";
import { expireSessions } from "./patterns/retention.ts";
import { scopeOf } from "./platform/worker/database.ts";
import type { Env } from "./platform/worker/env.ts";
import { logFault } from "./platform/worker/faults.ts";
import { forgetExpiredApprovals } from "./policy/approvals.ts";
import { publishDue } from "./reports/schedule.ts";
import { storedReports } from "./reports/stored.ts";
import { deliverDue } from "./webhooks/outbox.ts";

/** With these, a tick stays well inside 1,000 D1 queries and 30 s of CPU. What is left waits for the next. */
const WORKSPACES_PER_TICK = 10;
const BATCHES_PER_TICK = 30;
const MOST_PENDING = 1000;
const REPORTS_KEPT_CURRENT = 60;

/** Runs one cron tick. Workspaces take turns and share its budget equally, and a job that fails stops no other. */
export async function tick(env: Env, now: number): Promise<void> {
  const all = await listWorkspaces(env);
  const [minute, turns] = [Math.floor(now / 60_000), Math.ceil(all.length / WORKSPACES_PER_TICK)];
  const [turn, isFirstOfHour] = [minute % turns, minute % 60 < turns];
  const served = all.slice(turn * WORKSPACES_PER_TICK, (turn + 1) * WORKSPACES_PER_TICK);
  const scopes = served.map(({ name }) => scopeOf(env, name));
  for (const scope of scopes) {
    const logFailure = (error: unknown) => logFault(`the cron failed for workspace ${scope.workspace}`, error);
    await abandonStaleSessions(scope, now).catch(logFailure);
    await forgetExpiredApprovals(scope, now).catch(logFailure);
    await forgetOldSpans(scope, now).catch(logFailure);
    const pending = await catchUp(scope, Math.ceil(BATCHES_PER_TICK / scopes.length)).catch(logFailure);
    // Reports and retention wait until the counts have nearly caught up.
    if ((pending ?? Infinity) > MOST_PENDING) continue;
    for (const period of ["daily", "weekly"] as const) {
      await publishDue(scope, period, now).catch(logFailure);
      // Reading them builds again those that are out of date, before their calls can expire.
      if (isFirstOfHour) await storedReports(scope, period, REPORTS_KEPT_CURRENT).catch(logFailure);
    }
    await expireSessions(env, scope, now).catch(logFailure);
  }
  await deliverDue(env, scopes, now);
}
