import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

/** One row for each record that can change, in the order of its last change. Triggers keep it. */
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

/** The public keys whose receipts a grant may bring in. */
export const enrolledKeys = sqliteTable(
  "enrolled_keys",
  { workspace: text().notNull(), grantName: text().notNull(), publicKey: text().notNull() },
  (table) => [primaryKey({ columns: [table.workspace, table.grantName, table.publicKey] })],
);
