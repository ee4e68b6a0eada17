import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { CURSOR, commitAt, type MiningCursor, readCursor } from "./cursor.ts";

const DEFAULT_DAYS = 30;
const CALLS_PER_TICK = 20_000;

const OWN = "workspace = ?1 AND session IN (SELECT value FROM json_each(?2))";
/** One tick's share of the agent sessions' calls. A huge session goes over several ticks, and its own rows go last. */
const SOME_CALLS = `calls WHERE id IN (SELECT id FROM calls INDEXED BY calls_session WHERE ${OWN} AND id <= ${CURSOR}
  ORDER BY session, at, position, id LIMIT ${CALLS_PER_TICK})`;
const EMPTIED = `workspace = ?1 AND session IN (SELECT value FROM json_each(?2) WHERE NOT EXISTS
  (SELECT 1 FROM calls INDEXED BY calls_session WHERE workspace = ?1 AND session = value AND id <= ${CURSOR}))`;
const EXPIRE = [
  `INSERT OR IGNORE INTO expired_calls SELECT workspace, key FROM ${SOME_CALLS}`,
  `DELETE FROM ${SOME_CALLS}`,
  `INSERT OR IGNORE INTO expired_calls SELECT workspace, key FROM usage WHERE ${EMPTIED}`,
  ...["usage", "session_facets", "pattern_sessions", "mined_sessions", "session_outcomes"].map(
    (table) => `DELETE FROM ${table} WHERE ${EMPTIED}`,
  ),
];

/** Deletes the raw calls of agent sessions that have been quiet for the retention time and are wholly counted. */
export async function expireSessions(env: Env, scope: Scope, now: number): Promise<void> {
  const days = Number(env.WAYBILL_RETENTION_DAYS) > 0 ? Number(env.WAYBILL_RETENTION_DAYS) : DEFAULT_DAYS;
  const quiet = scope.db.$client
    .prepare(`SELECT session, calls FROM mined_sessions s WHERE workspace = ?1 AND countedAt < ?2
      AND NOT EXISTS (SELECT 1 FROM calls INDEXED BY calls_session WHERE workspace = ?1 AND session = s.session
        AND (id > ${CURSOR} OR id IN (SELECT callId FROM late_results WHERE workspace = ?1)))
      AND NOT EXISTS (SELECT 1 FROM session_outcomes WHERE workspace = ?1 AND session = s.session AND counted IS NOT succeeded)
      ORDER BY countedAt LIMIT 500`)
    .bind(scope.workspace, now - days * 86_400_000);
  const [[position], sessions] = await batchOf<[MiningCursor, { session: string; calls: number }]>(scope, [
    [readCursor(scope)],
    [quiet],
  ]);
  const chosen: string[] = [];
  let total = 0;
  for (const { session, calls } of sessions) {
    if (total >= CALLS_PER_TICK) break;
    chosen.push(session);
    total += calls;
  }
  if (position && chosen.length)
    await commitAt(
      scope,
      position,
      EXPIRE.flatMap((sql) => overRows(scope, sql, chosen)),
    );
}
