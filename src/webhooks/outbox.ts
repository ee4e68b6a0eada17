import { Buffer } from "node:buffer";
import { createHmac } from "node:crypto";
import { and, eq, inArray, lte, sql } from "drizzle-orm";
import { decrypt } from "../platform/crypto.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { deliveries, webhooks } from "./tables.ts";

const MINUTE = 60_000;
/** The waits after each failed try: about a day in all. */
const RETRY_MS = [0.5, 2, 10, 30, 120, 360, 900].map((minutes) => minutes * MINUTE);
const REMEMBER_MS = 7 * 24 * 60 * MINUTE;
const TIMEOUT_MS = 10_000;
export const DELIVERIES_PER_ROUND = 20;

export interface WebhookEvent {
  /** The same for every announcement of one event. */
  id: string;
  type: string;
  /** The event in words, for a chat. */
  text: string;
  data: object;
}

/** A statement that queues an event for every webhook of the workspace, to commit with the change that it reports. */
export const enqueue = ({ db, workspace }: Scope, event: WebhookEvent) =>
  db
    .insert(deliveries)
    .select(
      sql`SELECT workspace, id, ${event.id}, ${JSON.stringify({ ...event, workspace })}, 0, 0, 0 FROM webhooks WHERE workspace = ${workspace}`,
    )
    .onConflictDoNothing();

const escapeSlack = (text: string) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

/** Posts an event, signed as Standard Webhooks specifies. Returns null if accepted, or else what went wrong. */
async function post(env: Env, hook: typeof webhooks.$inferSelect, id: string, event: string): Promise<string | null> {
  const body =
    hook.format === "slack" ? JSON.stringify({ text: escapeSlack(JSON.parse(event).text), mrkdwn: false }) : event;
  const timestamp = String(Math.floor(Date.now() / 1000));
  try {
    const key = Buffer.from(decrypt(env.WAYBILL_SECRET, hook.encryptedSecret).replace("whsec_", ""), "base64");
    const signature = createHmac("sha256", key).update(`${id}.${timestamp}.${body}`).digest("base64");
    const response = await fetch(decrypt(env.WAYBILL_SECRET, hook.encryptedUrl), {
      method: "POST",
      headers: {
        "content-type": "application/json",
        "webhook-id": id,
        "webhook-timestamp": timestamp,
        "webhook-signature": `v1,${signature}`,
      },
      body,
      redirect: "manual",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    await response.body?.cancel();
    return response.ok ? null : `HTTP ${response.status}`;
  } catch {
    return "no answer";
  }
}

/** Sends what is due. A row is claimed before it is sent, so overlapping rounds do not both send it. */
export async function deliverDue(
  env: Env,
  { db, workspace }: Scope,
  now: number,
  most = DELIVERIES_PER_ROUND,
): Promise<void> {
  const dueNow = ({ finished }: { finished: boolean }) =>
    and(eq(deliveries.workspace, workspace), eq(deliveries.finished, finished), lte(deliveries.dueAt, now));
  const due = db
    .select({ rowid: sql`rowid` })
    .from(deliveries)
    .where(dueNow({ finished: false }))
    .limit(most);
  const [claimed] = await db.batch([
    db
      .update(deliveries)
      .set({ tries: sql`tries + 1`, dueAt: now + 3 * TIMEOUT_MS })
      .where(inArray(sql`rowid`, due))
      .returning(),
    db.delete(deliveries).where(dueNow({ finished: true })),
  ]);
  const send = async ({ webhookId, eventId, event, tries }: (typeof claimed)[number]) => {
    const own = and(eq(webhooks.workspace, workspace), eq(webhooks.id, webhookId));
    const hook = await db.select().from(webhooks).where(own).get();
    const failure = hook ? await post(env, hook, eventId, event) : null;
    const wait = failure === null ? undefined : RETRY_MS[tries - 1];
    const lastResult = failure === null ? "delivered" : `${failure}; ${wait ? "will retry" : "gave up"}`;
    await db.batch([
      db
        .update(deliveries)
        .set({ finished: !wait, dueAt: now + (wait ?? REMEMBER_MS) })
        .where(
          and(
            eq(deliveries.workspace, workspace),
            eq(deliveries.webhookId, webhookId),
            eq(deliveries.eventId, eventId),
          ),
        ),
      db.update(webhooks).set({ lastResult }).where(own),
    ]);
  };
  await Promise.all(claimed.map(send));
}

/** Queues an event, and sends it without making the caller wait. The cron takes over if that fails. */
export async function announce(
  env: Env,
  scope: Scope,
  waitUntil: (work: Promise<unknown>) => void,
  event: WebhookEvent,
): Promise<void> {
  const { meta } = await enqueue(scope, event);
  if (meta.changes > 0) waitUntil(deliverDue(env, scope, Date.now()));
}
