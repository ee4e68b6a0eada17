import { batchOf, overRows, type Scope } from "../platform/worker/database.ts";
import { FAILURE_KINDS } from "../protocol/calls/record.ts";
import { faultsOf, keyOf, kindOf, noTally, type Pattern, type PatternKind, SEPARATOR } from "./count.ts";

/** Patterns to analyse, and the stored counts of all time. */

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

  /** The same patterns, with only faults as their errors. */
  withoutExcused(): Counts {
    return new Counts(
      new Map(Array.from(this.patterns, ([key, one]) => [key, { ...one, errors: faultsOf(one), excused: 0 }])),
    );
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

const USUAL_ERRORS = 20;
const WAYS_PER_ERROR = 10;
const leaders = (errors: number) => [
  top("all", "common", 1),
  top("tool", "common", 200),
  top("bigram", "common", 100),
  top("trigram", "common", 50),
  top("bigram", "failing", 100),
  top("trigram", "failing", 50),
  top("failed", "common", FAILURE_KINDS.length),
  top("failedIn", "common", 200),
  top("error", "failing", errors),
  top("loop", "failing", errors),
  `SELECT p.* FROM (SELECT 'recovery' || substr(key, 6) AS prefix FROM (${top("error", "failing", errors)}))
    CROSS JOIN pattern_counts p ON p.rowid IN (SELECT rowid FROM pattern_counts WHERE workspace = ?1
      AND key > prefix || char(1) AND key < prefix || char(2) AND successes > 0 ORDER BY successes DESC LIMIT ${WAYS_PER_ERROR})`,
];

type Row = Omit<Pattern, "examples"> & { examples: string };

/**
 * Reads the commonest and most failing stored patterns of each kind, and those whose keys extend `prefixes`. The rows
 * read grow only with the number of distinct recoveries from the top errors.
 */
export async function storedCounts(scope: Scope, prefixes: string[] = [], errors = 0): Promise<Counts> {
  const [rows] = await batchOf<[Row]>(scope, [
    [
      ...leaders(Math.max(errors, USUAL_ERRORS)).map((sql) => scope.db.$client.prepare(sql).bind(scope.workspace)),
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
