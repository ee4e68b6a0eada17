import { getTableColumns } from "drizzle-orm";
import { newId } from "../platform/crypto.ts";
import { jsonArrays } from "../platform/worker/database.ts";
import { shortError } from "../protocol/calls/record.ts";
import { calls } from "./tables.ts";

export type CallRow = Omit<typeof calls.$inferInsert, "id">;

const COLUMNS = Object.keys(getTableColumns(calls)).filter((column) => column !== "id") as (keyof CallRow)[];

const INSERT = `INSERT OR IGNORE INTO calls (${COLUMNS.join(", ")})
  SELECT ${COLUMNS.map((_, at) => `value ->> ${at}`).join(", ")} FROM json_each(?)
  WHERE NOT EXISTS (SELECT 1 FROM expired_calls WHERE workspace = value ->> 0 AND key = value ->> 1)`;

export const insertCalls = (d1: D1Database, rows: CallRow[]) =>
  jsonArrays(rows.map((row) => COLUMNS.map((column) => row[column] ?? null))).map((json) =>
    d1.prepare(INSERT).bind(json),
  );

const GATHER_MS = 25;
/** Under steady traffic, writes are this far apart. One costs more than the call that it logs. */
const PACE_MS = 500;
const RETRY_MS = [1000, 4000, 15_000];
const MOST_WAITING = 10_000;

/** Calls this isolate has answered and D1 has not yet confirmed. */
const waiting = new Set<CallRow>();
let writeAt = 0;
let position = 0;

/** Writes what is waiting. Readers call it first, so that they see calls answered a moment ago. */
export async function flushCallLog(d1: D1Database): Promise<void> {
  const rows = [...waiting];
  if (rows.length > 0) await d1.batch(insertCalls(d1, rows));
  for (const row of rows) waiting.delete(row);
}

async function flushAfter(d1: D1Database, ms: number) {
  for (const delay of [ms, ...RETRY_MS]) {
    await scheduler.wait(delay);
    try {
      return await flushCallLog(d1);
    } catch (error) {
      console.error("the call log could not be written", error);
    }
  }
}

/** Logs a call after its answer. Calls answered close together share one write. */
export function logServedCall(
  d1: D1Database,
  waitUntil: (work: Promise<unknown>) => void,
  call: Omit<CallRow, "key" | "position">,
): void {
  if (waiting.size >= MOST_WAITING) {
    console.error(`the call log's buffer is full; a call to ${call.tool} was not logged`);
  } else {
    waiting.add({ ...call, key: newId("call"), position: position++, error: call.error && shortError(call.error) });
  }
  const now = Date.now();
  // With a margin, so that whatever joins a write is in the buffer before the write begins.
  if (now < writeAt - 5) return;
  writeAt = Math.max(now + GATHER_MS, writeAt + PACE_MS);
  waitUntil(flushAfter(d1, writeAt - now));
}
