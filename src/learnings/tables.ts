import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

export const CATEGORIES = ["edge_case", "gotcha", "pattern", "regression", "convention"] as const;

/** The stored learnings. A migration adds the full-text table `learnings_fts`, which triggers fill from `terms`. */
export const learnings = sqliteTable(
  "learnings",
  {
    id: integer().primaryKey(),
    workspace: text().notNull(),
    key: text().notNull(),
    learningId: text().notNull(),
    content: text().notNull(),
    category: text({ enum: CATEGORIES }).notNull(),
    tags: text({ mode: "json" }).$type<string[]>().notNull(),
    sourceCycle: text(),
    /** Key, content and tags, as they are indexed. */
    terms: text().notNull(),
    timesSeen: integer().notNull(),
    createdAt: integer().notNull(),
    updatedAt: integer().notNull(),
    /** The grant that last wrote it. */
    author: text(),
    /** Whether sync brought it down from a team's instance, to which it is then not sent back. */
    pulled: integer({ mode: "boolean" }),
  },
  (table) => [
    uniqueIndex("learnings_key").on(table.workspace, table.key),
    index("learnings_updated").on(table.workspace, table.updatedAt),
  ],
);

/** Which runs taught a lesson. A run that reports again is not counted again. */
export const learningSources = sqliteTable(
  "learning_sources",
  { workspace: text().notNull(), key: text().notNull(), runId: text().notNull() },
  (table) => [primaryKey({ columns: [table.workspace, table.key, table.runId] })],
);
