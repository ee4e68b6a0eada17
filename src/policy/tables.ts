import { sql } from "drizzle-orm";
import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";

/** Versions are only ever added. The newest that is not a draft is in force; a draft after it runs in shadow. */
export const policies = sqliteTable(
  "policies",
  {
    workspace: text().notNull(),
    name: text().notNull(),
    version: integer().notNull(),
    draft: integer({ mode: "boolean" }).notNull(),
    source: text().notNull(),
    author: text().notNull(),
    createdAt: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.name, table.version] })],
);

/** Approval requests. A row is deleted when it expires, with its arguments; the audit log keeps who decided what. */
export const approvals = sqliteTable(
  "approvals",
  {
    id: text().primaryKey(),
    workspace: text().notNull(),
    grantId: text().notNull(),
    grantName: text().notNull(),
    server: text().notNull(),
    tool: text().notNull(),
    /** A keyed hash of the server, the tool and the exact arguments. */
    digest: text().notNull(),
    encryptedArguments: text().notNull(),
    rule: text().notNull(),
    status: text({ enum: ["pending", "approved", "rejected", "used"] }).notNull(),
    note: text(),
    answeredBy: text(),
    /** Whether the answer lets the tool past this rule for an hour, whatever its arguments. */
    forAnHour: integer({ mode: "boolean" }),
    createdAt: integer().notNull(),
    expiresAt: integer().notNull(),
  },
  (table) => [
    uniqueIndex("approvals_live").on(table.grantId, table.digest).where(sql`status != 'used'`),
    index("approvals_status").on(table.workspace, table.status),
    index("approvals_expiry").on(table.workspace, table.expiresAt),
  ],
);
