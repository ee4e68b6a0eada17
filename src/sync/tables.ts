import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

/** The change log for sync: one row for each mutable record, ordered by its last change. Triggers maintain it. */
export const changes = sqliteTable(
  "changes",
  {
    seq: integer().primaryKey({ autoIncrement: true }),
    workspace: text().notNull(),
    type: text().notNull(),
    id: text().notNull(),
  },
  (table) => [
    uniqueIndex("changes_record").on(table.workspace, table.type, table.id),
    index("changes_workspace").on(table.workspace),
  ],
);

/** The public keys trusted to have signed the receipts that a grant syncs to this server. */
export const enrolledKeys = sqliteTable(
  "enrolled_keys",
  { workspace: text().notNull(), grantName: text().notNull(), publicKey: text().notNull() },
  (table) => [primaryKey({ columns: [table.workspace, table.grantName, table.publicKey] })],
);
