import { newId, sha256 } from "../platform/crypto.ts";
import type { Scope } from "../platform/database.ts";
import { type CallRow, insertCalls } from "./log.ts";
import { recordOutcomes } from "./outcomes.ts";
import { type CallRecord, type Ingested, type Outcome, shortError } from "./record.ts";

const ROWS_PER_STATEMENT = 2500;

export const keyOf = (id: string) => sha256(id).slice(0, 24);

/** A result that arrives after its call was stored without one. The miner applies it, so that counts stay exact. */
const QUEUE_LATE_RESULTS = `INSERT OR IGNORE INTO late_results (workspace, callId, status, error, durationMs)
  SELECT ?1, calls.id, value ->> 1, value ->> 2, value ->> 3 FROM json_each(?2)
  CROSS JOIN calls ON calls.workspace = ?1 AND calls.key = value ->> 0 AND calls.status = 'partial'`;

/** Stores rows that are not stored yet, and never were. Safe to repeat. */
export async function storeCalls({ db, workspace }: Scope, rows: CallRow[]): Promise<Ingested> {
  const d1 = db.$client;
  const statements = [];
  for (let start = 0; start < rows.length; start += ROWS_PER_STATEMENT) {
    statements.push(insertCalls(d1, rows.slice(start, start + ROWS_PER_STATEMENT)));
  }
  if (statements.length === 0) return { imported: 0, failedCalls: 0, refusedCalls: 0, duplicates: 0 };
  // A batch is one transaction, so the rows past the highest id before it are exactly the new ones.
  const answers = await d1.batch([
    d1.prepare("UPDATE call_marks SET id = (SELECT coalesce(max(id), 0) FROM calls)"),
    ...statements,
    d1.prepare(`SELECT count(*) AS imported, total(status = 'error') AS failedCalls, total(status = 'refused') AS refusedCalls
      FROM calls WHERE id > (SELECT id FROM call_marks)`),
  ]);
  const counts = answers.at(-1)?.results[0] as Omit<Ingested, "duplicates">;
  const duplicates = rows.length - counts.imported;
  if (duplicates > 0) {
    const results = rows
      .filter(({ status }) => status !== "partial")
      .map((row) => [row.key, row.status, row.error, row.durationMs]);
    for (let start = 0; start < results.length; start += ROWS_PER_STATEMENT) {
      await d1
        .prepare(QUEUE_LATE_RESULTS)
        .bind(workspace, JSON.stringify(results.slice(start, start + ROWS_PER_STATEMENT)))
        .run();
    }
  }
  return { ...counts, duplicates };
}

export async function ingest(scope: Scope, calls: CallRecord[], outcomes: Outcome[] = []): Promise<Ingested> {
  const now = Date.now();
  const rows = calls.map(
    (call): CallRow => ({
      workspace: scope.workspace,
      key: call.id ? keyOf(call.id) : newId("call"),
      session: call.sessionId,
      at: call.timestamp ?? now,
      position: call.position ?? 0,
      tool: call.toolName,
      status: call.resultStatus,
      durationMs: call.durationMs === undefined ? null : Math.round(call.durationMs),
      error: call.error ? shortError(call.error) : null,
      phase: call.phase,
    }),
  );
  const ingested = await storeCalls(scope, rows);
  await recordOutcomes(scope, outcomes);
  return ingested;
}
