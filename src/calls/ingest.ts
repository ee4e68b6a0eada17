import { newId, sha256 } from "../platform/crypto.ts";
import { batchOf, type Scope } from "../platform/worker/database.ts";
import type { CallRecord, Ingested, Outcome } from "../protocol/calls/record.ts";
import { type CallRow, insertCalls, queueLateResults, sanitized } from "./log.ts";
import { recordOutcomes } from "./outcomes.ts";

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
  if (duplicates > 0) await batchOf(scope, [queueLateResults(scope, rows)]);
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
