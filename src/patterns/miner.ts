import { FACET_COLUMNS, type Faceted } from "../calls/facets.ts";
import { AMENDABLE, amended } from "../calls/late-results.ts";
import { flushCallLog } from "../calls/log.ts";
import { sum } from "../platform/statistics.ts";
import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import { logFault } from "../platform/worker/faults.ts";
import { LONGEST_CALL_MS } from "../protocol/calls/record.ts";
import { type Activity, activityStatements } from "./activity.ts";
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
const OUTCOMES_PER_BATCH = 200;

interface Stored extends CountedCall, Faceted {
  id: number;
  session: string;
  position: number;
  unmined: number | null;
}

/** A call with its late result applied, and that result as it was read. */
type Amended = Stored &
  Record<(typeof AMENDABLE)[number], unknown> & { storedIn: string; lateStatus: string; details: string | null };

interface OutcomeChange {
  session: string;
  succeeded: number;
  counted: number | null;
}

interface Batch {
  fresh: Stored[];
  late: Amended[];
  usage: (Activity & { id: number })[];
  outcomes: OutcomeChange[];
}

/** The errors that a row's values cause, and that would come again at every try. */
const IS_ABOUT_DATA = /SQLITE_(CONSTRAINT|TOOBIG|MISMATCH)|overflow|malformed JSON|^RangeError/;

const PLACE = "c.id, c.at, c.position, c.unmined";
const FACETED = Object.values(FACET_COLUMNS).join(", ");
const possible = (ms: string) => `iif(${ms} BETWEEN 0 AND ${LONGEST_CALL_MS}, ${ms}, NULL)`;
const CALL = `${PLACE}, c.session, c.tool, c.status, c.error, c.kind, ${possible("c.durationMs")} AS durationMs`;
const AMENDED = AMENDABLE.map(
  (column) => `${column === "durationMs" ? possible(amended(column)) : amended(column)} AS ${column}`,
);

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
    examples = iif(excluded.errors > excluded.excused OR (errors = excused AND excluded.occurrences > 0), excluded.examples, examples)`;

const SESSION_PATTERNS = `SELECT p.session, p.key, p.occurrences FROM json_each(?2)
  CROSS JOIN pattern_sessions p ON p.workspace = ?1 AND p.session = value ->> 0 AND p.key = value ->> 1`;
const ADD_SESSION_PATTERNS = `INSERT INTO pattern_sessions SELECT ?1, value ->> 0, value ->> 1, value ->> 2 FROM json_each(?2) WHERE true
  ON CONFLICT DO UPDATE SET occurrences = occurrences + excluded.occurrences`;
const OUTCOMES = `SELECT o.session, o.counted FROM json_each(?2) CROSS JOIN session_outcomes o ON o.workspace = ?1 AND o.session = value ->> 0`;
/** Each input row is [id, the late result's status and details, the new values]. One that has changed since stays queued. */
const APPLY_RESULTS = [
  `UPDATE calls SET ${AMENDABLE.map((column, at) => `${column} = value ->> ${at + 3}`).join(", ")}
    FROM json_each(?2) WHERE calls.id = value ->> 0 AND +calls.workspace = ?1`,
  `DELETE FROM late_results WHERE rowid IN (SELECT l.rowid FROM json_each(?2) CROSS JOIN late_results l
    ON l.workspace = ?1 AND l.callId = value ->> 0 AND l.status = value ->> 1 AND l.details IS value ->> 2)`,
];
const MARK_USAGE = "UPDATE usage SET counted = 1 WHERE +workspace = ?1 AND rowid IN (SELECT value FROM json_each(?2))";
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

async function countStatements(scope: Scope, cursor: number, arrived: Stored[]): Promise<D1PreparedStatement[]> {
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
  return [...overRows(scope, ADD_COUNTS, rows), ...overRows(scope, ADD_SESSION_PATTERNS, moved)];
}

const sizeOf = (batch: Batch) => sum(Object.values(batch).map(({ length }) => length));

/** Mines one batch in one transaction. Returns false if there was nothing to do. */
export async function mineBatch(scope: Scope, size = CALLS_PER_BATCH): Promise<boolean> {
  const query = (sql: string) => [scope.db.$client.prepare(sql).bind(scope.workspace)];
  const [[position], fresh, late, usage, outcomes] = await batchOf<
    [MiningCursor, Stored, Amended, Batch["usage"][number], OutcomeChange]
  >(scope, [
    [readCursor(scope)],
    query(
      `SELECT ${CALL}, ${FACETED} FROM calls c INDEXED BY calls_workspace WHERE workspace = ?1 AND id > ${CURSOR} ORDER BY id LIMIT ${size}`,
    ),
    query(`SELECT ${PLACE}, ${AMENDED.join(", ")}, c.session AS storedIn, l.status AS lateStatus, l.details FROM late_results l
      CROSS JOIN calls c ON c.id = l.callId WHERE l.workspace = ?1 AND l.callId <= ${CURSOR} LIMIT ${size}`),
    query(`SELECT rowid AS id, session, at, ${FACETED} FROM usage INDEXED BY usage_pending
      WHERE workspace = ?1 AND counted IS NULL LIMIT ${size}`),
    query(`SELECT session, succeeded, counted FROM session_outcomes INDEXED BY session_outcomes_pending
      WHERE workspace = ?1 AND counted IS NOT succeeded LIMIT ${OUTCOMES_PER_BATCH}`),
  ]);
  const batch = { fresh, late, usage, outcomes };
  if (!position || sizeOf(batch) === 0) return false;
  await commitOrSplit(scope, position, batch);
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
    if (sizeOf(batch) > 1) {
      const part = batch[rows].slice(0, Math.ceil(batch[rows].length / 2));
      return commitOrSplit(scope, position, { fresh: [], late: [], usage: [], outcomes: [], [rows]: part });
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

async function commitBatch(
  scope: Scope,
  position: MiningCursor,
  { fresh, late, usage, outcomes }: Batch,
): Promise<void> {
  const hasMoved = ({ session, storedIn }: Amended) => session !== storedIn;
  // To the session that it leaves, a call that moves is one that is no longer mined.
  const left = late.filter(hasMoved).map((call) => ({ ...call, session: call.storedIn, unmined: 1 }));
  const activity = [
    ...fresh.map((call) => ({ ...call, isNewCall: true })),
    ...late.map((call) => ({ ...call, isNewCall: hasMoved(call) })),
    ...usage,
  ];
  const results = late.map((call) => [
    call.id,
    call.lateStatus,
    call.details,
    ...AMENDABLE.map((column) => call[column]),
  ]);
  await commitAt(scope, { ...position, cursor: fresh.at(-1)?.id ?? position.cursor }, [
    ...(await countStatements(scope, position.cursor, [...fresh, ...late, ...left])),
    ...activityStatements(scope, activity, Date.now()),
    ...APPLY_RESULTS.flatMap((sql) => overRows(scope, sql, results)),
    ...overRows(
      scope,
      MARK_USAGE,
      usage.map(({ id }) => id),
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
    const pending = `SELECT max(
      (SELECT count(*) FROM calls INDEXED BY calls_workspace WHERE workspace = ?1 AND id > ${CURSOR})
        + (SELECT count(*) FROM late_results WHERE workspace = ?1 AND callId <= ${CURSOR}),
      EXISTS (SELECT 1 FROM usage INDEXED BY usage_pending WHERE workspace = ?1 AND counted IS NULL)) AS calls`;
    return (await scope.db.$client.prepare(pending).bind(scope.workspace).first<number>("calls")) ?? 0;
  });
