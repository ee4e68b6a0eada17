import { index, integer, primaryKey, sqliteTable, text } from "drizzle-orm/sqlite-core";

export const WEBHOOK_FORMATS = ["json", "slack"] as const;

export const webhooks = sqliteTable(
  "webhooks",
  {
    workspace: text().notNull(),
    id: text().notNull(),
    /** The only part of the URL that is ever shown, since a Slack URL is itself a secret. */
    host: text().notNull(),
    encryptedUrl: text().notNull(),
    encryptedSecret: text().notNull(),
    format: text({ enum: WEBHOOK_FORMATS }).notNull(),
    createdAt: integer().notNull(),
    lastResult: text(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.id] })],
);

/** The outbox. A finished row stays for a week, so that an event announced twice is sent once. */
export const deliveries = sqliteTable(
  "webhook_deliveries",
  {
    workspace: text().notNull(),
    webhookId: text().notNull(),
    eventId: text().notNull(),
    event: text().notNull(),
    tries: integer().notNull(),
    finished: integer({ mode: "boolean" }).notNull(),
    /** When to try next or, once finished, when to forget. */
    dueAt: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.webhookId, table.eventId] }),
    index("webhook_deliveries_due").on(table.workspace, table.finished, table.dueAt),
  ],
);
