import { getTableColumns } from "drizzle-orm";
import { maskSecrets } from "../platform/secrets.ts";
import { clip, oneLine } from "../platform/text.ts";
import { batchOf, overRows, perWorkspace, type Scope } from "../platform/worker/database.ts";
import { logFault } from "../platform/worker/faults.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { kindOfLogged } from "../protocol/calls/failure-kind.ts";
import { loggedDuration, loggedName, loggedOrigin, shortError } from "../protocol/calls/record.ts";
import { queueLateResults } from "./late-results.ts";
import { calls } from "./tables.ts";

export type ServedCall = Omit<CallRow, "position">;
export type CallRow = Omit<typeof calls.$inferInsert, "id" | "workspace">;

const COLUMNS = Object.keys(getTableColumns(calls)).filter(
  (column) => column !== "id" && column !== "workspace",
) as (keyof CallRow)[];

/** A call as it is stored, whichever way it came: with no secret, no forged line and no number that cannot be true. */
export const sanitized = (call: CallRow): CallRow => ({
  ...call,
  session: loggedName(call.session),
  tool: loggedName(call.tool),
  phase: call.phase && loggedName(call.phase),
  argumentNames: call.argumentNames && clip(maskSecrets(oneLine(call.argumentNames)), 500),
  error: call.error ? shortError(call.error) : null,
  durationMs: loggedDuration(call.durationMs),
  waitedMs: loggedDuration(call.waitedMs),
  path: call.path && loggedName(call.path),
  ...loggedOrigin(call),
});

export function insertCalls(scope: Scope, rows: CallRow[]): D1PreparedStatement[] {
  // Each column costs SQLite a look-up in every row's JSON, so those that no row has are left out.
  const columns = COLUMNS.filter((column) => rows.some((row) => (row[column] ?? null) !== null));
  const insert = `INSERT OR IGNORE INTO calls (workspace, ${columns.join(", ")})
    SELECT ?1, ${columns.map((_, at) => `value ->> ${at}`).join(", ")} FROM json_each(?2)
    WHERE NOT EXISTS (SELECT 1 FROM expired_calls WHERE workspace = ?1 AND key = value ->> ${columns.indexOf("key")})`;
  return overRows(
    scope,
    insert,
    rows.map((row) => columns.map((column) => row[column] ?? null)),
  );
}

const GATHER_MS = 25;
/** The interval between writes under steady traffic. A write costs more than the call that it logs. */
const PACE_MS = 500;
const RETRY_MS = [1000, 4000, 15_000];
const MOST_WAITING = 10_000;

/** The calls that this isolate has answered and D1 has not yet confirmed, and when they are next written. */
const bufferOf = perWorkspace(() => ({
  waiting: new Map<string, CallRow & { isLate: boolean }>(),
  writeAt: 0,
  position: 0,
}));

/** Writes what is waiting. Readers call it first, so that they see calls answered a moment ago. */
export async function flushCallLog(scope: Scope): Promise<void> {
  const { waiting } = bufferOf(scope);
  const rows = [...waiting.values()];
  await batchOf(scope, [
    insertCalls(scope, rows),
    queueLateResults(
      scope,
      rows.filter(({ isLate }) => isLate),
    ),
  ]);
  for (const row of rows) if (waiting.get(row.key) === row) waiting.delete(row.key);
}

async function flushAfter(scope: Scope, ms: number) {
  for (const delay of [ms, ...RETRY_MS]) {
    await scheduler.wait(delay);
    try {
      return await flushCallLog(scope);
    } catch (error) {
      logFault(`the call log of workspace ${scope.workspace} could not be written`, error);
    }
  }
}

/**
 * Logs a call after its answer. A workspace's calls that are answered close together share one write. `isLate` says
 * that it may have been logged before, without its result.
 */
export function logServedCall(context: ToolContext, call: ServedCall, { isLate = false } = {}): void {
  const { workspace } = context;
  const buffer = bufferOf(context);
  if (buffer.waiting.size >= MOST_WAITING) {
    console.error(`the call log's buffer of workspace ${workspace} is full; a call to ${call.tool} was not logged`);
  } else {
    const kind = kindOfLogged(call.status, call.tool, call.error);
    buffer.waiting.set(call.key, { ...sanitized({ ...call, kind, position: buffer.position++ }), isLate });
  }
  const now = Date.now();
  // Rely on the scheduled write only if it is over 5 ms away, so that this call is buffered before it begins.
  if (now < buffer.writeAt - 5) return;
  buffer.writeAt = Math.max(now + GATHER_MS, buffer.writeAt + PACE_MS);
  context.waitUntil(flushAfter(context, buffer.writeAt - now));
}
