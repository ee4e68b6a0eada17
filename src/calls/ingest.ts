import type { Actor } from "../auth/audit.ts";
import { newId, sha256 } from "../platform/crypto.ts";
import { batchOf, type Scope } from "../platform/worker/database.ts";
import { kindOfLogged } from "../protocol/calls/failure-kind.ts";
import type { CallBatch, CallRecord, Ingested } from "../protocol/calls/record.ts";
import { queueLateResults, queueMoves } from "./late-results.ts";
import { type CallRow, insertCalls, sanitized } from "./log.ts";
import { recordOutcomes } from "./outcomes.ts";
import { storeUsage } from "./usage.ts";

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

const keyOf = (id: string) => sha256(id).slice(0, 24);

const toRow = (
  { id, sessionId, timestamp, position = 0, toolName, resultStatus, harmless, rerun, ...same }: CallRecord,
  now: number,
): CallRow => ({
  ...same,
  key: id ? keyOf(id) : newId("call"),
  session: sessionId,
  at: timestamp ?? now,
  position,
  tool: toolName,
  status: resultStatus,
  kind: same.kind ?? kindOfLogged(resultStatus, toolName, same.error),
  harmless: harmless === undefined ? null : Number(harmless),
  rerun: rerun ? 1 : null,
});

/** Puts calls that were stored before into the agent sessions that these records name. */
export async function moveCalls(scope: Scope, calls: CallRecord[]): Promise<void> {
  await batchOf(scope, [
    queueMoves(
      scope,
      calls.map((call) => sanitized(toRow(call, 0))),
    ),
  ]);
}

export async function ingest(
  actor: Actor,
  { calls = [], outcomes = [], usage = [] }: Partial<CallBatch>,
): Promise<Ingested> {
  const [now, grantId] = [Date.now(), actor.caller.id];
  const ingested = await storeCalls(
    actor,
    calls.map((call) => ({ ...toRow(call, now), grantId })),
  );
  await storeUsage(
    actor,
    usage.map(({ id, sessionId, timestamp = now, ...used }) => ({
      ...used,
      key: keyOf(`usage ${id}`),
      session: sessionId,
      at: timestamp,
      grantId,
    })),
  );
  await recordOutcomes(actor, outcomes);
  return ingested;
}
