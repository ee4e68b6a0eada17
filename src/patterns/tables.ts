import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";

const counter = () => integer().notNull();

/** How far a workspace's calls are counted. `version` makes one of two overlapping ticks roll back. */
export const mining = sqliteTable("mining", { workspace: text().primaryKey(), cursor: counter(), version: counter() });

/** count.ts says what the counters mean. */
export const patternCounts = sqliteTable(
  "pattern_counts",
  {
    workspace: text().notNull(),
    key: text().notNull(),
    kind: text().notNull(),
    occurrences: counter(),
    successes: counter(),
    errors: counter(),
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

/** How often a retained session holds a pattern, so that a session is counted once and can lose it again. */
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
    /** When its newest call was counted, which is what retention goes by. */
    countedAt: counter(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.session] }),
    index("mined_sessions_last").on(table.workspace, table.lastAt),
    index("mined_sessions_counted").on(table.workspace, table.countedAt),
  ],
);
