import { workspaces } from "./auth/tables.ts";
import { abandonStaleSessions } from "./dogfood/sessions.ts";
import { catchUp } from "./patterns/miner.ts";
import { expireSessions } from "./patterns/retention.ts";
import { database } from "./platform/worker/database.ts";
import type { Env } from "./platform/worker/env.ts";
import { forgetExpiredApprovals } from "./policy/approvals.ts";
import { publishDue } from "./reports/schedule.ts";
import { deliverDue } from "./webhooks/outbox.ts";

/** With these, a tick stays well inside 1,000 D1 queries and 30 s of CPU. What is left waits for the next. */
const WORKSPACES_PER_TICK = 10;
const BATCHES_PER_TICK = 30;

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
