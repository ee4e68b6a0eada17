import { and, between, eq } from "drizzle-orm";
import type { Scope } from "../platform/worker/database.ts";
import { flushCallLog } from "./log.ts";
import { calls } from "./tables.ts";

const CALLS_PER_PAGE = 100;

/** A call as tools and pages show it. */
export const SHOWN_CALL = {
  toolName: calls.tool,
  resultStatus: calls.status,
  timestamp: calls.at,
  durationMs: calls.durationMs,
  error: calls.error,
  kind: calls.kind,
  waitedMs: calls.waitedMs,
  path: calls.path,
};

/** One page of a grant's calls within a span of time, plus any logged under the agent session id `session`. */
export async function callsDuring(
  scope: Scope,
  { grantId, from, until, session }: { grantId: string; from: number; until: number; session: string },
  offset: number,
) {
  const { db, workspace } = scope;
  await flushCallLog(scope);
  const { id, at, position } = calls;
  const select = () => db.select({ id, position, ...SHOWN_CALL }).from(calls);
  const rows = await select()
    .where(and(eq(calls.workspace, workspace), eq(calls.grantId, grantId), between(at, from, until)))
    .union(select().where(and(eq(calls.workspace, workspace), eq(calls.session, session))))
    .orderBy(at, position, id)
    .limit(CALLS_PER_PAGE + 1)
    .offset(offset);
  return {
    calls: rows.slice(0, CALLS_PER_PAGE).map(({ id: _, position: __, ...call }) => call),
    nextCallOffset: rows.length > CALLS_PER_PAGE ? offset + CALLS_PER_PAGE : null,
  };
}
