import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";

const counter = () => integer().notNull();

/** The miner's cursor for each workspace. `version` is an optimistic lock: of two overlapping ticks, one rolls back. */
export const mining = sqliteTable("mining", { workspace: text().primaryKey(), cursor: counter(), version: counter() });

/** Each pattern's counts over all time. count.ts says what the counters mean. */
export const patternCounts = sqliteTable(
  "pattern_counts",
  {
    workspace: text().notNull(),
    key: text().notNull(),
    kind: text().notNull(),
    occurrences: counter(),
    successes: counter(),
    errors: counter(),
    excused: counter().default(0),
    ms: counter(),
    timed: counter(),
    sessions: counter(),
    goodSessions: counter(),
    badSessions: counter(),
    examples: text().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.key] }),
    index("pattern_counts_common").on(table.workspace, table.kind, table.occurrences, table.successes),
    index("pattern_counts_failing").on(table.workspace, table.kind, table.errors).where(sql`errors > 0`),
  ],
);

/**
 * How often each retained agent session holds each pattern. With this, a pattern's `sessions` counts it only once, and
 * goes down if it loses the pattern.
 */
export const patternSessions = sqliteTable(
  "pattern_sessions",
  { workspace: text().notNull(), session: text().notNull(), key: text().notNull(), occurrences: counter() },
  (table) => [primaryKey({ columns: [table.workspace, table.session, table.key] })],
);

export const minedSessions = sqliteTable(
  "mined_sessions",
  {
    workspace: text().notNull(),
    session: text().notNull(),
    firstAt: counter(),
    lastAt: counter(),
    calls: counter(),
    /** When the agent session's newest call was counted. The retention time runs from then. */
    countedAt: counter(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.session] }),
    index("mined_sessions_last").on(table.workspace, table.lastAt),
    index("mined_sessions_counted").on(table.workspace, table.countedAt),
  ],
);

/** The repositories, agents, models and grants of each retained agent session, by which a filter finds sessions. */
export const sessionFacets = sqliteTable(
  "session_facets",
  {
    workspace: text().notNull(),
    session: text().notNull(),
    facet: text().notNull(),
    value: text().notNull(),
    lastAt: counter(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.session, table.facet, table.value] }),
    index("session_facets_value").on(table.workspace, table.facet, table.value, table.lastAt),
  ],
);

/** How often the miner has changed each UTC day's calls. A stored report tells from it that it is out of date. */
export const minedDays = sqliteTable(
  "mined_days",
  { workspace: text().notNull(), day: counter(), changes: counter() },
  (table) => [primaryKey({ columns: [table.workspace, table.day] })],
);
