import { integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";
import type { UpstreamTool } from "./classify.ts";

export const servers = sqliteTable(
  "servers",
  {
    workspace: text().notNull(),
    name: text().notNull(),
    /** The only part of the URL that is ever shown, since a path or query may hold a key. Or "stdio". */
    origin: text().notNull(),
    /** The URL and the headers, as JSON. */
    encryptedAccess: text().notNull(),
    /** The OAuth client and its tokens, as JSON. Null for a server that takes no sign-in. */
    encryptedOAuth: text(),
    /** Null until a person has signed in, and again once the server has ended that sign-in. */
    signedInAt: integer(),
    timeoutMs: integer().notNull(),
    /** The server's tools as last listed. */
    tools: text({ mode: "json" }).$type<UpstreamTool[]>().notNull(),
    createdAt: integer().notNull(),
    /** When its address was last set. Of two copies, the later one counts. */
    updatedAt: integer(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.name] })],
);
