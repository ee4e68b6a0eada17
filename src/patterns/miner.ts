import { flushCallLog } from "../calls/log.ts";
import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import { logFault } from "../platform/worker/faults.ts";
import { LONGEST_CALL_MS } from "../protocol/calls/record.ts";
import {
  addToPatterns,
  CONTEXT,
  COUNTERS,
  type CountedCall,
  count,
  kindOf,
  type Pattern,
  type Tally,
  tracksSessions,
} from "./count.ts";
import { CURSOR, commitAt, type MiningCursor, readCursor } from "./cursor.ts";
import { runQueued } from "./queue.ts";

/**
 * The incremental miner. For each agent session with new calls, it reads the few counted calls around them, counts that
 * stretch with and without the new ones, and adds the difference. So a late call also undoes the sequences that it
 * splits.
 */

const CALLS_PER_BATCH = 2000;
const OTHERS_PER_BATCH = 200;

interface Stored extends CountedCall {
  id: number;
  session: string;
  position: number;
  unmined: number | null;
}

interface OutcomeChange {
  session: string;
  succeeded: number;
  counted: number | null;
}

interface Batch {
  fresh: Stored[];
  late: Stored[];
  outcomes: OutcomeChange[];
}

/** The errors that a row's values cause, and that would come again at every try. */
const IS_ABOUT_DATA = /SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)|overflow|malformed JSON|^RangeError/;

const FIELDS = "c.id, c.session, c.at, c.position, c.tool, c.unmined";
const durationOf = (table: string) =>
  `iif(${table}.durationMs BETWEEN 0 AND ${LONGEST_CALL_MS}, ${table}.durationMs, NULL) AS durationMs`;
const CALL = `${FIELDS}, c.status, c.error, ${durationOf("c")}`;
const inOrder = (a: Stored, b: Stored) => a.at - b.at || a.position - b.position || a.id - b.id;

/**
 * Selects the counted calls before, among or after an agent session's new ones. Each input row is [session, first at,
 * first position, last at, last position].
 */
const counted = (where: string, order: string, limit: number) => `SELECT id FROM calls INDEXED BY calls_session
  WHERE workspace = ?1 AND session = s.session AND id <= ?3 AND unmined IS NULL AND ${where} ORDER BY ${order} LIMIT ${limit}`;
const NEIGHBOURS = [
  counted("(at, position) < (value ->> 1, value ->> 2)", "at DESC, position DESC, id DESC", CONTEXT),
  counted(
    "at BETWEEN value ->> 1 AND min(value ->> 3, s.lastAt) AND (at, position) BETWEEN (value ->> 1, value ->> 2) AND (value ->> 3, value ->> 4)",
    "at",
    -1,
  ),
  counted(
    "at BETWEEN value ->> 3 AND s.lastAt AND (at, position) > (value ->> 3, value ->> 4)",
    "at, position, id",
    CONTEXT,
  ),
].map(
  (
    ids,
  ) => `SELECT ${CALL} FROM json_each(?2) CROSS JOIN mined_sessions s ON s.workspace = ?1 AND s.session = value ->> 0
    CROSS JOIN calls c ON c.id IN (${ids})`,
);

const SUMMED = [...COUNTERS, "sessions", "goodSessions", "badSessions"] as const;
const ADD_COUNTS = `INSERT INTO pattern_counts (workspace, key, kind, examples, ${SUMMED.join(", ")})
  SELECT ?1, value ->> 0, value ->> 1, value -> 2, ${SUMMED.map((_, at) => `value ->> ${at + 3}`).join(", ")} FROM json_each(?2) WHERE true
  ON CONFLICT DO UPDATE SET ${SUMMED.map((name) => `${name} = ${name} + excluded.${name}`).join(", ")},
    examples = iif(excluded.errors > 0 OR (errors = 0 AND excluded.occurrences > 0), excluded.examples, examples)`;

const SESSION_PATTERNS = `SELECT p.session, p.key, p.occurrences FROM json_each(?2)
  CROSS JOIN pattern_sessions p ON p.workspace = ?1 AND p.session = value ->> 0 AND p.key = value ->> 1`;
const ADD_SESSION_PATTERNS = `INSERT INTO pattern_sessions SELECT ?1, value ->> 0, value ->> 1, value ->> 2 FROM json_each(?2) WHERE true
  ON CONFLICT DO UPDATE SET occurrences = occurrences + excluded.occurrences`;
const OUTCOMES = `SELECT o.session, o.counted FROM json_each(?2) CROSS JOIN session_outcomes o ON o.workspace = ?1 AND o.session = value ->> 0`;
const ADD_SESSIONS = `INSERT INTO mined_sessions SELECT ?1, value ->> 0, value ->> 1, value ->> 2, value ->> 3, ?3 FROM json_each(?2) WHERE true
  ON CONFLICT DO UPDATE SET firstAt = min(firstAt, excluded.firstAt), lastAt = max(lastAt, excluded.lastAt),
    calls = calls + excluded.calls, countedAt = ?3`;

const APPLY_RESULTS = [
  `UPDATE calls SET status = l.status, error = l.error, durationMs = l.durationMs FROM late_results l
    WHERE l.workspace = ?1 AND l.callId IN (SELECT value FROM json_each(?2)) AND calls.id = l.callId`,
  "DELETE FROM late_results WHERE workspace = ?1 AND callId IN (SELECT value FROM json_each(?2))",
];
const APPLY_OUTCOMES = [
  `UPDATE pattern_counts SET goodSessions = goodSessions + change.good, badSessions = badSessions + change.bad FROM (
    SELECT p.key, sum((value ->> 1 IS 1) - (value ->> 2 IS 1)) AS good, sum((value ->> 1 IS 0) - (value ->> 2 IS 0)) AS bad
    FROM json_each(?2) CROSS JOIN pattern_sessions p ON p.workspace = ?1 AND p.session = value ->> 0 AND p.occurrences > 0 GROUP BY p.key
  ) AS change WHERE pattern_counts.workspace = ?1 AND pattern_counts.key = change.key`,
  `INSERT INTO session_outcomes SELECT ?1, value ->> 0, value ->> 1, value ->> 1 FROM json_each(?2) WHERE true
    ON CONFLICT DO UPDATE SET counted = excluded.counted`,
];

function bySession(calls: Stored[]): Map<string, Stored[]> {
  const sessions = new Map<string, Stored[]>();
  for (const call of calls) sessions.get(call.session)?.push(call) ?? sessions.set(call.session, [call]);
  for (const own of sessions.values()) own.sort(inOrder);
  return sessions;
}

/** What changes in one agent session's tallies when `arrived` join, or replace, its `known` calls. */
function difference(known: Stored[], arrived: Stored[]): [string, Tally][] {
  const replaced = new Set(arrived.map(({ id }) => id));
  const merged = [...known.filter(({ id }) => !replaced.has(id)), ...arrived.filter(({ unmined }) => !unmined)].sort(
    inOrder,
  );
  return [...count(merged, count(known, new Map(), -1))].filter(([, tally]) =>
    COUNTERS.some((name) => tally[name] !== 0),
  );
}

async function countStatements(
  scope: Scope,
  cursor: number,
  arrived: Stored[],
  now: number,
): Promise<D1PreparedStatement[]> {
  const sessions = [...bySession(arrived)].map(([session, calls]) => ({
    session,
    calls,
    first: calls[0] as Stored,
    last: calls.at(-1) as Stored,
  }));
  const spans = sessions.map(({ session, first, last }) => [session, first.at, first.position, last.at, last.position]);
  const [neighbours, outcomes] = await batchOf<[Stored, OutcomeChange]>(scope, [
    NEIGHBOURS.flatMap((query) => overRows(scope, query, spans, cursor)),
    overRows(scope, OUTCOMES, spans),
  ]);
  const known = bySession(neighbours);
  const changes = sessions.flatMap(({ session, calls }) =>
    difference(known.get(session) ?? [], calls).map(([key, tally]) => ({
      session,
      key,
      tally,
      moves: tracksSessions(key) && tally.occurrences !== 0,
    })),
  );
  const moved = changes
    .filter(({ moves }) => moves)
    .map(({ session, key, tally }) => [session, key, tally.occurrences] as const);
  const [heldRows] = await batchOf<[{ session: string; key: string; occurrences: number }]>(scope, [
    overRows(
      scope,
      SESSION_PATTERNS,
      moved.filter(([session]) => known.has(session)),
    ),
  ]);
  const held = new Map(heldRows.map(({ session, key, occurrences }) => [JSON.stringify([session, key]), occurrences]));
  const outcomeOf = new Map(outcomes.map(({ session, counted }) => [session, counted]));

  const patterns = new Map<string, Pattern>();
  for (const { session, key, tally, moves } of changes) {
    const before = held.get(JSON.stringify([session, key])) ?? 0;
    const presence = moves ? Math.sign(before + tally.occurrences) - Math.sign(before) : 0;
    addToPatterns(patterns, key, tally, { session, succeeded: outcomeOf.get(session) ?? null, presence });
  }
  const rows = Array.from(patterns.values(), (pattern) => [
    pattern.key,
    kindOf(pattern.key),
    pattern.examples,
    ...SUMMED.map((name) => pattern[name]),
  ]);
  const seen = sessions.map(({ session, first, last, calls }) => [
    session,
    first.at,
    last.at,
    calls.filter(({ id }) => id > cursor).length,
  ]);
  return [
    ...overRows(scope, ADD_COUNTS, rows),
    ...overRows(scope, ADD_SESSION_PATTERNS, moved),
    ...overRows(scope, ADD_SESSIONS, seen, now),
  ];
}

/** Mines one batch in one transaction. Returns false if there was nothing to do. */
export async function mineBatch(scope: Scope, size = CALLS_PER_BATCH): Promise<boolean> {
  const query = (sql: string) => [scope.db.$client.prepare(sql).bind(scope.workspace)];
  const [[position], fresh, late, outcomes] = await batchOf<[MiningCursor, Stored, Stored, OutcomeChange]>(scope, [
    [readCursor(scope)],
    query(
      `SELECT ${CALL} FROM calls c INDEXED BY calls_workspace WHERE workspace = ?1 AND id > ${CURSOR} ORDER BY id LIMIT ${size}`,
    ),
    query(`SELECT ${FIELDS}, l.status, l.error, ${durationOf("l")} FROM late_results l CROSS JOIN calls c ON c.id = l.callId
      WHERE l.workspace = ?1 AND l.callId <= ${CURSOR} LIMIT ${OTHERS_PER_BATCH}`),
    query(`SELECT session, succeeded, counted FROM session_outcomes INDEXED BY session_outcomes_pending
      WHERE workspace = ?1 AND counted IS NOT succeeded LIMIT ${OTHERS_PER_BATCH}`),
  ]);
  if (!position || fresh.length + late.length + outcomes.length === 0) return false;
  await commitOrSplit(scope, position, { fresh, late, outcomes });
  return true;
}

/** Commits a batch or, if it holds a row that cannot be counted, its first part. That row by itself is left out. */
async function commitOrSplit(scope: Scope, position: MiningCursor, batch: Batch): Promise<void> {
  try {
    await commitBatch(scope, position, batch);
  } catch (error) {
    const rows = batch.fresh.length > 0 ? "fresh" : "late";
    const [first] = batch[rows];
    if (!first || !IS_ABOUT_DATA.test(String(error))) throw error;
    if (batch.fresh.length + batch.late.length + batch.outcomes.length > 1) {
      const part = batch[rows].slice(0, Math.ceil(batch[rows].length / 2));
      return commitOrSplit(scope, position, { fresh: [], late: [], outcomes: [], [rows]: part });
    }
    logFault(`call ${first.id} of workspace ${scope.workspace} cannot be counted, and is left out`, error);
    const leaveOut =
      rows === "fresh"
        ? "UPDATE calls SET unmined = 1 WHERE workspace = ?1 AND id = ?2"
        : "DELETE FROM late_results WHERE workspace = ?1 AND callId = ?2";
    const cursor = Math.max(position.cursor, first.id);
    await commitAt(scope, { ...position, cursor }, [
      scope.db.$client.prepare(leaveOut).bind(scope.workspace, first.id),
    ]);
  }
}

async function commitBatch(scope: Scope, position: MiningCursor, { fresh, late, outcomes }: Batch): Promise<void> {
  await commitAt(scope, { ...position, cursor: fresh.at(-1)?.id ?? position.cursor }, [
    ...(await countStatements(scope, position.cursor, [...fresh, ...late], Date.now())),
    ...APPLY_RESULTS.flatMap((sql) =>
      overRows(
        scope,
        sql,
        late.map(({ id }) => id),
      ),
    ),
    ...APPLY_OUTCOMES.flatMap((sql) =>
      overRows(
        scope,
        sql,
        outcomes.map(({ session, succeeded, counted }) => [session, succeeded, counted]),
      ),
    ),
  ]);
}

/** Mines up to `batches` batches, and says how many calls are still uncounted. */
export const catchUp = (scope: Scope, batches: number): Promise<number> =>
  runQueued(scope, async () => {
    await flushCallLog(scope);
    for (let done = 0; done < batches; done++) if (!(await mineBatch(scope))) return 0;
    const pending = `SELECT count(*) AS calls FROM calls INDEXED BY calls_workspace WHERE workspace = ?1 AND id > ${CURSOR}`;
    return (await scope.db.$client.prepare(pending).bind(scope.workspace).first<number>("calls")) ?? 0;
  });
