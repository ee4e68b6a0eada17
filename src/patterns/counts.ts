import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import { type Coverage, MOST_CALLS_READ } from "../protocol/reports/findings.ts";
import {
  type AgentSession,
  type CountedCall,
  countSessions,
  keyOf,
  kindOf,
  noTally,
  type Pattern,
  type PatternKind,
  SEPARATOR,
} from "./count.ts";
import { runQueued } from "./queue.ts";

/** Where an analysis gets its patterns from: the stored counts of all time, or a count of retained calls. */

/** Patterns to analyse. They may be all there are, or the commonest and most failing of each kind. */
export class Counts {
  readonly #byKind = new Map<PatternKind, Pattern[]>();

  constructor(private readonly patterns: Map<string, Pattern>) {
    for (const pattern of patterns.values()) {
      const kind = kindOf(pattern.key);
      if (pattern.occurrences > 0) this.#byKind.get(kind)?.push(pattern) ?? this.#byKind.set(kind, [pattern]);
    }
  }

  get all(): Pattern {
    return this.find("all") ?? { key: "all", ...noTally(), sessions: 0, goodSessions: 0, badSessions: 0, examples: [] };
  }

  find(kind: PatternKind, ...parts: string[]): Pattern | undefined {
    return this.patterns.get(keyOf(kind, ...parts));
  }

  of(kind: PatternKind): Pattern[] {
    return this.#byKind.get(kind) ?? [];
  }

  /** Patterns of a kind whose parts begin with these. */
  extending(kind: PatternKind, ...parts: string[]): Pattern[] {
    const prefix = keyOf(kind, ...parts, "");
    return this.of(kind).filter(({ key }) => key.startsWith(prefix));
  }
}

const SELECT = "SELECT p.* FROM pattern_counts p";
const top = (kind: PatternKind, index: "common" | "failing", limit: number) =>
  `${SELECT} INDEXED BY pattern_counts_${index} WHERE workspace = ?1 AND kind = '${kind}' AND ${
    index === "common" ? "occurrences > 0 ORDER BY occurrences DESC, successes DESC" : "errors > 0 ORDER BY errors DESC"
  } LIMIT ${limit}`;
const extensions = (prefixes: string) =>
  `SELECT p.* FROM (${prefixes}) AS prefixes CROSS JOIN pattern_counts p
    ON p.workspace = ?1 AND p.key > prefix || char(1) AND p.key < prefix || char(2)`;

const MOST_ERRORS = 20;
const LEADERS = [
  top("all", "common", 1),
  top("tool", "common", 200),
  top("bigram", "common", 100),
  top("trigram", "common", 50),
  top("bigram", "failing", 100),
  top("trigram", "failing", 50),
  top("error", "failing", MOST_ERRORS),
  top("loop", "failing", 10),
  `${extensions(`SELECT 'recovery' || substr(key, 6) AS prefix FROM (${top("error", "failing", MOST_ERRORS)})`)}
    WHERE p.successes > 0 ORDER BY p.successes DESC LIMIT 100`,
];

type Row = Omit<Pattern, "examples"> & { examples: string };

/**
 * Reads the commonest and most failing stored patterns of each kind, and those whose keys extend `prefixes`. The rows
 * read grow only with the number of distinct recoveries from the top errors.
 */
export async function storedCounts(scope: Scope, prefixes: string[] = []): Promise<Counts> {
  const [rows] = await batchOf<[Row]>(scope, [
    [
      ...LEADERS.map((sql) => scope.db.$client.prepare(sql).bind(scope.workspace)),
      ...overRows(scope, `${extensions("SELECT value AS prefix FROM json_each(?2)")} LIMIT 2000`, prefixes),
    ],
  ]);
  return new Counts(new Map(rows.map((row) => [row.key, { ...row, examples: JSON.parse(row.examples) }])));
}

/** Reads the stored recoveries of a tool, or of one of its errors: the steps that led to a successful retry. */
export async function storedRecoveries(scope: Scope, tool: string, ...signature: [string?]): Promise<Counts> {
  const best = `${extensions("SELECT ?2 AS prefix")} WHERE p.successes > 0 ORDER BY p.successes DESC LIMIT 50`;
  const { results } = await scope.db.$client
    .prepare(best)
    .bind(scope.workspace, ["recovery", tool, ...signature].join(SEPARATOR))
    .all<Row>();
  return new Counts(new Map(results.map((row) => [row.key, { ...row, examples: [] }])));
}

export interface Window {
  since?: number;
  until?: number;
  /** A literal substring of the agent session's id. */
  sessionFilter?: string;
  sessionId?: string;
}

type RetainedCall = [
  string,
  number | null,
  string | null,
  string,
  CountedCall["status"],
  string | null,
  number,
  number | null,
];

/** A window's calls, each agent session's newest first. Of too many, it reads the newest: one more than the limit. */
async function readRetained({ db, workspace }: Scope, window: Window): Promise<RetainedCall[]> {
  const { since = 0, until = Number.MAX_SAFE_INTEGER, sessionFilter = "", sessionId } = window;
  const read = (from: number, order: string) =>
    db.$client
      .prepare(`SELECT s.session, o.succeeded, c.phase, c.tool, c.status, c.error, c.at, c.durationMs FROM mined_sessions s
        LEFT JOIN session_outcomes o ON o.workspace = ?1 AND o.session = s.session
        CROSS JOIN calls c INDEXED BY calls_session ON c.workspace = ?1 AND c.session = s.session AND c.at >= ?2 AND c.at < ?3 AND c.unmined IS NULL
        WHERE s.workspace = ?1 AND s.lastAt >= ?2 AND s.firstAt < ?3 AND ${sessionId === undefined ? "instr(s.session, ?4)" : "s.session = ?4"}
        ORDER BY ${order}c.at DESC, c.position DESC, c.id DESC LIMIT ${MOST_CALLS_READ + 1}`)
      .bind(workspace, from, until, sessionId ?? sessionFilter)
      .raw<RetainedCall>();
  const rows = await read(since, "s.lastAt DESC, s.rowid DESC, ");
  if (rows.length <= MOST_CALLS_READ) return rows;
  // The newest calls are no older than the oldest of these, so only that much has to be sorted.
  return read(
    rows.reduce((oldest, row) => Math.min(oldest, row[6]), until),
    "",
  );
}

async function countRetained(scope: Scope, window: Window) {
  const rows = await readRetained(scope, window);
  const coverage: Coverage = {
    source: "retained_calls",
    from: null,
    to: null,
    truncated: rows.length > MOST_CALLS_READ,
  };
  const sessions = new Map<string, AgentSession>();
  const phases = new Map<string, number>();
  for (const [session, succeeded, phase, tool, status, error, at, durationMs] of rows.slice(0, MOST_CALLS_READ)) {
    if (!sessions.has(session)) sessions.set(session, { session, succeeded, calls: [] });
    sessions.get(session)?.calls.push({ tool, status, error, at, durationMs });
    if (phase) phases.set(phase, (phases.get(phase) ?? 0) + 1);
    coverage.from = Math.min(coverage.from ?? at, at);
    coverage.to = Math.max(coverage.to ?? at, at);
  }
  for (const { calls } of sessions.values()) calls.reverse();
  return { counts: new Counts(countSessions(sessions.values())), phases, coverage };
}

/** Counts the retained calls of a window afresh. */
export const retainedCounts = (scope: Scope, window: Window) => runQueued(scope, () => countRetained(scope, window));
