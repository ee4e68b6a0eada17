/** What a second sighting of a call adds to the first: its result, or fields that were not known. */

import { sql } from "drizzle-orm";
import { overRows, type Scope } from "../platform/worker/database.ts";
import type { CallRow } from "./log.ts";

const RESULT = ["status", "error", "durationMs"] as const;
const FILLED = ["repo", "agent", "model", "grantId", "waitedMs", "harmless", "rerun", "path"] as const;
export const AMENDABLE = [...RESULT, "session", "tool", "kind", ...FILLED] as const;
type Amendable = (typeof AMENDABLE)[number];

const given = (column: Amendable) => `(value ->> ${AMENDABLE.indexOf(column) + 1})`;

/** Whether the call was read in more detail this time: a release before 0.3.0 stored it, or its command was unknown. */
const IS_FULLER = `(c.server IS NULL AND ((c.agent IS NULL AND ${given("agent")} IS NOT NULL)
  OR (${given("tool")} != c.tool AND instr(${given("tool")}, c.tool) = 1)))`;
const HAS_RESULT = `(${given("status")} != 'partial' AND (c.status = 'partial' OR ${IS_FULLER}))`;
const NEW_VALUES = [
  `'tool', iif(${IS_FULLER}, ${given("tool")}, NULL)`,
  `'kind', iif(${HAS_RESULT} OR (c.kind IS NULL AND c.status = ${given("status")}), ${given("kind")}, NULL)`,
  ...FILLED.map((column) => `'${column}', iif(c.${column} IS NULL, ${given(column)}, NULL)`),
];

const QUEUE = `INSERT INTO late_results (workspace, callId, status, error, durationMs, details)
  SELECT * FROM (
    SELECT ?1, c.id, iif(${HAS_RESULT}, ${given("status")}, 'partial') AS result, ${given("error")}, ${given("durationMs")},
      json_patch('{}', json_object(${NEW_VALUES.join(", ")})) AS news
    FROM json_each(?2) CROSS JOIN calls c ON c.workspace = ?1 AND c.key = value ->> 0
    WHERE ${given("status")} != 'partial' OR c.status = 'partial'
  ) WHERE result != 'partial' OR news != '{}'
  ON CONFLICT DO UPDATE SET details = json_patch(excluded.details, coalesce(details, '{}')),
    ${RESULT.map((column) => `${column} = iif(status = 'partial', excluded.${column}, ${column})`).join(", ")}`;

export const queueLateResults = (scope: Scope, rows: CallRow[]) =>
  overRows(
    scope,
    QUEUE,
    rows.map((row) => [row.key, ...AMENDABLE.map((column) => row[column] ?? null)]),
  );

const MOVE = `INSERT INTO late_results (workspace, callId, status, details)
  SELECT ?1, c.id, 'partial', json_object('session', value ->> 1)
  FROM json_each(?2) CROSS JOIN calls c ON c.workspace = ?1 AND c.key = value ->> 0
  WHERE c.session != value ->> 1 OR c.id IN (SELECT callId FROM late_results WHERE workspace = ?1)
  ON CONFLICT DO UPDATE SET details = json_patch(coalesce(details, '{}'), excluded.details)`;

/** Moves stored calls to other agent sessions. A second sighting alone never does, since resumed sessions repeat calls. */
export const queueMoves = (scope: Scope, rows: Pick<CallRow, "key" | "session">[]) =>
  overRows(
    scope,
    MOVE,
    rows.map(({ key, session }) => [key, session]),
  );

/** SQL for a column of the call `c` as its late result `l` changes it. */
export const amended = (column: Amendable, c = "c") =>
  RESULT.some((own) => own === column)
    ? `iif(l.status = 'partial', ${c}.${column}, l.${column})`
    : `coalesce(l.details ->> '${column}', ${c}.${column})`;

/** A column of `calls`, with any late result that is waiting for the miner to apply it. */
export const withLateResult = <Value>(column: Amendable) =>
  sql<Value>`${sql.raw(
    `coalesce((SELECT ${amended(column, "calls")} FROM late_results l WHERE l.workspace = calls.workspace AND l.callId = calls.id), calls.${column})`,
  )}`;
