import { and, type Column, count, desc, eq, isNotNull, lt, max, sql } from "drizzle-orm";
import { z } from "zod";
import { grants } from "../auth/tables.ts";
import { FACET_COLUMNS, matchesFilter, namedGroups } from "../calls/facets.ts";
import { withLateResult } from "../calls/late-results.ts";
import { flushCallLog } from "../calls/log.ts";
import { calls } from "../calls/tables.ts";
import { minedName } from "../platform/caller.ts";
import { LIMITS } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { CallStatus } from "../protocol/calls/record.ts";
import { loggedOrigin } from "../protocol/calls/record.ts";
import { FACETS } from "../protocol/reports/breakdown.ts";
import type { ToolUsage } from "./advice.ts";

/** Reads the decision log, which is the calls that Waybill served. */

const MOST_CALLS_READ = 100_000;

/** A name in any letter case. Part of one will do for a server, a tool or a grant. */
const part = z.string().max(LIMITS.nameLength).trim().optional();

export const DecisionQuery = z.object({
  decision: z.enum(["allowed", "denied", "held"]).optional(),
  server: part,
  tool: part,
  grant: part,
  repo: part,
  agent: part,
  model: part,
  groupBy: z.enum(FACETS).optional(),
  /** The id of the last entry of the page before. */
  before: z.coerce.number().int().optional(),
  limit: z.coerce.number().int().min(1).max(200).default(50),
});

const served = (workspace: string) => and(eq(calls.workspace, workspace), isNotNull(calls.server));

type DecisionQuery = z.infer<typeof DecisionQuery>;

const containing = (column: Column, text?: string) => (text ? sql`instr(lower(${column}), lower(${text}))` : undefined);

/** The grant of that name or, if there is none, those whose names hold it. */
const ofGrant = (workspace: string, name: string) =>
  sql`iif(EXISTS (SELECT 1 FROM grants g WHERE g.workspace = ${workspace} AND g.name = ${name}), ${grants.name} = ${name}, ${containing(grants.name, name)})`;

const matching = (workspace: string, query: Partial<DecisionQuery>) =>
  and(
    served(workspace),
    query.decision && eq(calls.decision, query.decision),
    containing(calls.server, query.server),
    containing(calls.tool, query.tool),
    query.grant ? ofGrant(workspace, query.grant) : undefined,
    matchesFilter(calls, loggedOrigin(query)),
  );

export async function listDecisions(scope: Scope, query: DecisionQuery) {
  await flushCallLog(scope);
  const { id, at, server, tool, decision, policy, rule, argumentNames, shadowRule, repo, agent, model } = calls;
  return scope.db
    .select({
      ...{ id, at, grant: grants.name, server, tool, decision, policy, rule, argumentNames, shadowRule },
      ...{ repo, agent, model },
      status: withLateResult<CallStatus>("status"),
      durationMs: withLateResult<number | null>("durationMs"),
      reason: sql<string | null>`iif(${decision} = 'allowed', NULL, ${calls.error})`,
    })
    .from(calls)
    .leftJoin(grants, eq(grants.id, calls.grantId))
    .where(and(matching(scope.workspace, query), query.before === undefined ? undefined : lt(id, query.before)))
    .orderBy(desc(id))
    .limit(query.limit);
}

export async function countDecisions({ db, workspace }: Scope, query: Partial<DecisionQuery>): Promise<number> {
  const joined = db.select({ total: count() }).from(calls).leftJoin(grants, eq(grants.id, calls.grantId));
  return (await joined.where(matching(workspace, query)).get())?.total ?? 0;
}

/** How many of the matching calls were allowed, denied and held, for each value of a facet. Null without `groupBy`. */
export async function decisionGroups(scope: Scope, query: Partial<DecisionQuery>) {
  if (!query.groupBy) return null;
  const value = calls[FACET_COLUMNS[query.groupBy]];
  const those = (decision: string) => sql<number>`total(${calls.decision} = ${decision})`;
  const groups = await scope.db
    .select({ value, total: count(), allowed: those("allowed"), denied: those("denied"), held: those("held") })
    .from(calls)
    .leftJoin(grants, eq(grants.id, calls.grantId))
    .where(matching(scope.workspace, query))
    .groupBy(value);
  return namedGroups(scope, query.groupBy, groups, ({ total }) => total);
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
