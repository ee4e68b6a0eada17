import { index, integer, primaryKey, sqliteTable, text, uniqueIndex } from "drizzle-orm/sqlite-core";
import { TOKEN_KINDS } from "../platform/caller.ts";

export const workspaces = sqliteTable("workspaces", {
  name: text().primaryKey(),
  createdAt: integer().notNull(),
});

export const grants = sqliteTable(
  "grants",
  {
    id: text().primaryKey(),
    workspace: text().notNull(),
    name: text().notNull(),
    kind: text({ enum: TOKEN_KINDS }).notNull(),
    tokenHash: text().notNull().unique(),
    checkouts: text({ mode: "json" }).$type<string[]>(),
    servers: text({ mode: "json" }).$type<string[]>(),
    policies: text({ mode: "json" }).$type<Record<string, string>>().notNull().default({}),
    createdAt: integer().notNull(),
    revokedAt: integer(),
    expiresAt: integer(),
    /** When it was last rotated or bound. Of two copies, the later one counts. */
    updatedAt: integer(),
    /** To the minute. */
    lastUsedAt: integer(),
  },
  // A revoked grant keeps its name, so a name in a receipt or the audit log means one holder for good.
  (table) => [uniqueIndex("grants_name").on(table.workspace, table.name)],
);

export const signingKeys = sqliteTable(
  "signing_keys",
  {
    workspace: text().notNull(),
    generation: integer().notNull(),
    publicKey: text().notNull(),
    encryptedKey: text().notNull(),
    createdAt: integer().notNull(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.generation] })],
);

export const auditLog = sqliteTable(
  "audit_log",
  {
    id: integer().primaryKey(),
    workspace: text().notNull(),
    at: integer().notNull(),
    actor: text().notNull(),
    action: text().notNull(),
    subject: text().notNull(),
  },
  (table) => [index("audit_log_workspace").on(table.workspace), index("audit_log_at").on(table.workspace, table.at)],
);

export const signInLinks = sqliteTable("sign_in_links", {
  codeHash: text().primaryKey(),
  grantId: text().notNull(),
  expiresAt: integer().notNull(),
});

/** Signed-in browsers. Only a hash of each one's cookie is stored. */
export const browserSessions = sqliteTable("browser_sessions", {
  cookieHash: text().primaryKey(),
  grantId: text().notNull(),
  expiresAt: integer().notNull(),
});

/** OAuth refreshes and consents under way or just answered, so that simultaneous ones share an answer. */
export const oauthRefreshes = sqliteTable("oauth_refreshes", {
  requestHash: text().primaryKey(),
  encryptedAnswer: text(),
  expiresAt: integer().notNull(),
});
