/** Reads the retained calls and tokens of a window, and counts them afresh. */

import { FACET_COLUMNS, type Faceted, isFiltered, resolveFilter, type StoredFilter } from "../calls/facets.ts";
import { pricesOf } from "../calls/prices.ts";
import type { Scope } from "../platform/worker/database.ts";
import { kindOfLogged } from "../protocol/calls/failure-kind.ts";
import { TOKEN_TYPES, type Tokens } from "../protocol/calls/record.ts";
import { pricing } from "../protocol/prices.ts";
import { FACETS, type Filter, type Slice } from "../protocol/reports/breakdown.ts";
import { type Coverage, MOST_CALLS_READ } from "../protocol/reports/findings.ts";
import { type AgentSession, type CountedCall, countSessions } from "./count.ts";
import { Counts, storedCounts } from "./counts.ts";
import { runQueued } from "./queue.ts";

export interface Window extends Filter {
  since?: number;
  until?: number;
  /** A literal substring of the agent session's id. */
  sessionFilter?: string;
  sessionId?: string;
}

export interface RetainedCall extends CountedCall, Faceted {
  session: string;
  succeeded: number | null;
  phase: string | null;
  waitedMs: number | null;
  harmless: number | null;
  rerun: number | null;
  path: string | null;
}

export type RetainedSession = Omit<AgentSession, "calls"> & { calls: RetainedCall[] };

/** The tokens of the messages that share an agent session and every facet. */
export interface Used extends Faceted {
  session: string;
  tokens: Tokens;
  costUsd: number | null;
}

const FACETED = Object.values(FACET_COLUMNS);
const CALL = [
  "session",
  "tool",
  "status",
  "error",
  "kind",
  "at",
  "durationMs",
  "phase",
  "waitedMs",
  "harmless",
  "rerun",
  "path",
  ...FACETED,
];
const MOST_MESSAGES_READ = 4 * MOST_CALLS_READ;

/**
 * SQL for the rows `c` of a table that are in a window, newest agent session first. ?2 and ?3 are the span, ?4 the
 * session, and ?5 the filter. With a filter, only the sessions that have its first value are looked at.
 */
function rowsIn(table: "calls" | "usage", { sessionId }: Window, stored: StoredFilter) {
  const facets = FACETS.filter((facet) => stored[FACET_COLUMNS[facet]]);
  const wanted = (facet: (typeof facets)[number]) => `?5 ->> '${FACET_COLUMNS[facet]}'`;
  const [first, ...others] = facets;
  const conditions = [
    "s.workspace = ?1 AND s.lastAt >= ?2 AND ?5 IS NOT NULL",
    sessionId === undefined ? "instr(s.session, ?4)" : "s.session = ?4",
    first ? `s.facet = '${first}' AND s.value = ${wanted(first)}` : "s.firstAt < ?3",
    ...others.map(
      (facet) => `EXISTS (SELECT 1 FROM session_facets f
      WHERE f.workspace = ?1 AND f.session = s.session AND f.facet = '${facet}' AND f.value = ${wanted(facet)})`,
    ),
    ...facets.map((facet) => `c.${FACET_COLUMNS[facet]} = ${wanted(facet)}`),
  ];
  return `${first ? "session_facets" : "mined_sessions"} s
    LEFT JOIN session_outcomes o ON o.workspace = ?1 AND o.session = s.session
    CROSS JOIN ${table} c INDEXED BY ${table}_session ON c.workspace = ?1 AND c.session = s.session AND c.at >= ?2 AND c.at < ?3
    WHERE ${conditions.join(" AND ")}`;
}

function query({ db, workspace }: Scope, sql: string, window: Window, stored: StoredFilter) {
  const { since = 0, until = Number.MAX_SAFE_INTEGER, sessionFilter = "", sessionId } = window;
  return db.$client.prepare(sql).bind(workspace, since, until, sessionId ?? sessionFilter, JSON.stringify(stored));
}

/** A window's calls, each agent session's newest first. Of too many, it reads the newest: one more than the limit. */
async function readCalls(scope: Scope, window: Window, stored: StoredFilter): Promise<RetainedCall[]> {
  const read = async (since: number | undefined, order: string) => {
    const sql = `SELECT o.succeeded, ${CALL.map((column) => `c.${column}`).join(", ")} FROM ${rowsIn("calls", window, stored)}
      AND c.unmined IS NULL ORDER BY ${order}c.at DESC, c.position DESC, c.id DESC LIMIT ${MOST_CALLS_READ + 1}`;
    return (await query(scope, sql, { ...window, since }, stored).all<RetainedCall>()).results;
  };
  const rows = await read(window.since, "s.lastAt DESC, s.rowid DESC, ");
  if (rows.length <= MOST_CALLS_READ) return rows;
  // The newest calls are no older than the oldest of these, so only that much has to be sorted.
  return read(
    rows.splice(0).reduce((oldest, { at }) => Math.min(oldest, at), Infinity),
    "",
  );
}

async function readUsage(scope: Scope, window: Window, stored: StoredFilter) {
  const sql = `SELECT session, ${FACETED.join(", ")}, ${TOKEN_TYPES.map((type) => `total(${type}) AS ${type}`).join(", ")}
    FROM (SELECT c.* FROM ${rowsIn("usage", window, stored)} ORDER BY s.lastAt DESC LIMIT ${MOST_MESSAGES_READ})
    GROUP BY session, ${FACETED.join(", ")}`;
  const [{ results }, prices] = await Promise.all([
    query(scope, sql, window, stored).all<Faceted & Tokens & { session: string }>(),
    pricesOf(scope),
  ]);
  const costOf = pricing(prices);
  const used = results.map(
    ({ session, repo, agent, model, grantId, ...tokens }): Used => ({
      session,
      repo,
      agent,
      model,
      grantId,
      tokens,
      costUsd: costOf(model, tokens),
    }),
  );
  return { used, pricesDate: prices.date };
}

async function countCalls(scope: Scope, window: Window, stored: StoredFilter) {
  const rows = await readCalls(scope, window, stored);
  const coverage: Coverage = {
    source: "retained_calls",
    from: null,
    to: null,
    truncated: rows.length > MOST_CALLS_READ,
  };
  const bySession = new Map<string, RetainedSession>();
  for (const call of rows.slice(0, MOST_CALLS_READ)) {
    const { session, succeeded, status, tool, error, at } = call;
    call.kind ??= kindOfLogged(status, tool, error);
    if (!bySession.has(session)) bySession.set(session, { session, succeeded, calls: [] });
    bySession.get(session)?.calls.push(call);
    coverage.from = Math.min(coverage.from ?? at, at);
    coverage.to = Math.max(coverage.to ?? at, at);
  }
  const sessions = [...bySession.values()];
  for (const { calls } of sessions) calls.reverse();
  return { counts: new Counts(countSessions(sessions)), sessions, coverage };
}

/** A window's calls, counted afresh. */
export const retainedCalls = (scope: Scope, window: Window) =>
  runQueued(scope, async () => countCalls(scope, window, await resolveFilter(scope, window)));

/** The same, with the tokens of the span that those calls cover. */
export const retainedCounts = (scope: Scope, window: Window) =>
  runQueued(scope, async () => {
    const stored = await resolveFilter(scope, window);
    const counted = await countCalls(scope, window, stored);
    const since = counted.coverage.truncated ? (counted.coverage.from ?? 0) : window.since;
    return { ...counted, ...(await readUsage(scope, { ...window, since }, stored)) };
  });

export type Retained = Awaited<ReturnType<typeof retainedCounts>>;

export const usageOfSession = (scope: Scope, sessionId: string) => readUsage(scope, { sessionId }, {});

export const isNarrowed = (window: Window & Slice) =>
  Boolean(window.sessionFilter || window.since || window.until || window.groupBy) || isFiltered(window);

/** The counts of all time or, for a narrower window, of its retained calls. `prefixes` are as for `storedCounts`. */
export const countsIn = async (scope: Scope, window: Window, prefixes?: string[]) =>
  isNarrowed(window) ? (await retainedCalls(scope, window)).counts : storedCounts(scope, prefixes);
