import { newId, sha256 } from "../platform/crypto.ts";
import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import type { CallRecord, Ingested, Outcome } from "../protocol/calls/record.ts";
import { type CallRow, insertCalls, sanitized } from "./log.ts";
import { recordOutcomes } from "./outcomes.ts";

/** Queues results for calls that were stored without one. The miner applies them, so that counts stay exact. */
const QUEUE_LATE_RESULTS = `INSERT OR IGNORE INTO late_results (workspace, callId, status, error, durationMs)
  SELECT ?1, calls.id, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?2)
  CROSS JOIN calls ON calls.workspace = ?1 AND calls.key = value ->> 0 AND calls.status = 'partial'`;

/** Counts the rows that the preceding insert added. A batch is one transaction, so they are the newest rows. */
const TALLY = `SELECT count(*) AS imported, total(status = 'error') AS failedCalls, total(status = 'refused') AS refusedCalls
  FROM (SELECT status FROM calls ORDER BY id DESC LIMIT (SELECT changes()))`;

/** Stores calls, skipping those that are already stored or have expired. Safe to repeat. */
export async function storeCalls(scope: Scope, given: CallRow[]): Promise<Ingested> {
  const rows = given.map(sanitized);
  const [tallies] = await batchOf<[Omit<Ingested, "duplicates">]>(scope, [
    insertCalls(scope, rows).flatMap((insert) => [insert, scope.db.$client.prepare(TALLY)]),
  ]);
  const total = (field: keyof (typeof tallies)[number]) => tallies.reduce((sum, tally) => sum + tally[field], 0);
  const duplicates = rows.length - total("imported");
  const results = duplicates > 0 ? rows.filter(({ status }) => status !== "partial") : [];
  await batchOf(scope, [
    overRows(
      scope,
      QUEUE_LATE_RESULTS,
      results.map((row) => [row.key, row.status, row.error, row.durationMs]),
    ),
  ]);
  return {
    imported: total("imported"),
    failedCalls: total("failedCalls"),
    refusedCalls: total("refusedCalls"),
    duplicates,
  };
}

export const toRow = (call: CallRecord, now: number): CallRow => ({
  key: call.id ? sha256(call.id).slice(0, 24) : newId("call"),
  session: call.sessionId,
  at: call.timestamp ?? now,
  position: call.position ?? 0,
  tool: call.toolName,
  status: call.resultStatus,
  durationMs: call.durationMs,
  error: call.error,
  phase: call.phase,
});

export async function ingest(scope: Scope, calls: CallRecord[], outcomes: Outcome[] = []): Promise<Ingested> {
  const now = Date.now();
  const ingested = await storeCalls(
    scope,
    calls.map((call) => toRow(call, now)),
  );
  await recordOutcomes(scope, outcomes);
  return ingested;
}
