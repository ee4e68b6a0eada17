import { and, count, desc, eq, isNotNull, lt, max, sql } from "drizzle-orm";
import { z } from "zod";
import { grants } from "../auth/tables.ts";
import { flushCallLog } from "../calls/log.ts";
import { calls } from "../calls/tables.ts";
import { minedName } from "../platform/caller.ts";
import { name } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { ToolUsage } from "./advice.ts";

/** Reads the decision log, which is the calls that Waybill served. */

const MOST_CALLS_READ = 100_000;

export const DecisionQuery = z.object({
  decision: z.enum(["allowed", "denied", "held"]).optional(),
  server: name.optional(),
  tool: name.optional(),
  grant: name.optional(),
  /** The id of the last entry of the page before. */
  before: z.coerce.number().int().optional(),
  limit: z.coerce.number().int().min(1).max(200).default(50),
});

const served = (workspace: string) => and(eq(calls.workspace, workspace), isNotNull(calls.server));

export async function listDecisions(scope: Scope, query: z.infer<typeof DecisionQuery>) {
  const { db, workspace } = scope;
  await flushCallLog(scope);
  const { id, at, server, tool, decision, policy, rule, status, durationMs, argumentNames, shadowRule } = calls;
  return db
    .select({
      id,
      at,
      grant: grants.name,
      server,
      tool,
      decision,
      policy,
      rule,
      status,
      durationMs,
      argumentNames,
      shadowRule,
    })
    .from(calls)
    .leftJoin(grants, eq(grants.id, calls.grantId))
    .where(
      and(
        served(workspace),
        query.before === undefined ? undefined : lt(id, query.before),
        query.decision && eq(decision, query.decision),
        query.server ? eq(server, query.server) : undefined,
        query.tool ? sql`instr(${tool}, ${query.tool})` : undefined,
        query.grant ? eq(grants.name, query.grant) : undefined,
      ),
    )
    .orderBy(desc(id))
    .limit(query.limit);
}

/** The calls that a draft policy would have stopped, counted by tool and rule. */
export async function shadowFindings(scope: Scope, label: string) {
  const { db, workspace } = scope;
  await flushCallLog(scope);
  return db
    .select({ tool: calls.tool, rule: calls.shadowRule, calls: count(), lastAt: max(calls.at) })
    .from(calls)
    .where(and(eq(calls.workspace, workspace), eq(calls.shadowPolicy, label)))
    .groupBy(calls.tool, calls.shadowRule)
    .orderBy(desc(count()))
    .limit(50);
}

/** How much each of a server's tools has been called. Denied calls count too: they show what agents wanted. */
export async function observedUse(scope: Scope, server: string): Promise<Map<string, ToolUsage>> {
  const { db, workspace } = scope;
  await flushCallLog(scope);
  const rows = await db.all<ToolUsage & { tool: string }>(sql`
    SELECT tool, sum(calls) AS calls, max(calls) AS peak FROM (
      SELECT tool, count(*) AS calls FROM (
        SELECT tool, grantId, at FROM calls WHERE ${served(workspace)} AND server = ${server} ORDER BY id DESC LIMIT ${MOST_CALLS_READ}
      ) GROUP BY tool, grantId, at / 60000
    ) GROUP BY tool`);
  return new Map(rows.map(({ tool, ...use }) => [tool.slice(minedName(server, "").length), use]));
}
