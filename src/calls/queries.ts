import { and, between, eq, sql } from "drizzle-orm";
import type { Scope } from "../platform/worker/database.ts";
import { flushCallLog } from "./log.ts";
import { calls } from "./tables.ts";

const CALLS_PER_PAGE = 100;

/** One page of a grant's calls within a span of time, plus any logged under the agent session id `session`. */
export async function callsDuring(
  scope: Scope,
  { grantId, from, until, session }: { grantId: string; from: number; until: number; session: string },
  offset: number,
) {
  const { db, workspace } = scope;
  await flushCallLog(scope);
  const { id, at, position, tool, status, durationMs, error } = calls;
  const select = () => db.select({ id, at, position, tool, status, durationMs, error }).from(calls);
  const rows = await select()
    .where(and(eq(calls.workspace, workspace), eq(calls.grantId, grantId), between(at, from, until)))
    .union(select().where(and(eq(calls.workspace, workspace), eq(calls.session, session))))
    .orderBy(at, position, id)
    .limit(CALLS_PER_PAGE + 1)
    .offset(offset);
  return {
    calls: rows.slice(0, CALLS_PER_PAGE).map((row) => ({
      toolName: row.tool,
      resultStatus: row.status,
      timestamp: row.at,
      durationMs: row.durationMs,
      error: row.error,
    })),
    nextCallOffset: rows.length > CALLS_PER_PAGE ? offset + CALLS_PER_PAGE : null,
  };
}

/** A call's result may be waiting for the miner to apply it. */
export const withLateResult = <Value>(column: string) =>
  sql<Value>`${sql.raw(
    `coalesce((SELECT l.${column} FROM late_results l WHERE l.workspace = calls.workspace AND l.callId = calls.id), calls.${column})`,
  )}`;
