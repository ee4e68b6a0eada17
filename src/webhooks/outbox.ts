import { Buffer } from "node:buffer";
import { createHmac } from "node:crypto";
import { and, eq, inArray, lte, notInArray, or, sql } from "drizzle-orm";
import { decrypt } from "../platform/crypto.ts";
import { mapStrings } from "../platform/loose-json.ts";
import { printable } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { logFault } from "../platform/worker/faults.ts";
import { deliveries, webhooks } from "./tables.ts";

const MINUTE = 60_000;
/** The waits after each failed try: about a day in all. */
const RETRY_MS = [0.5, 2, 10, 30, 120, 360, 900].map((minutes) => minutes * MINUTE);
const REMEMBER_MS = 7 * 24 * 60 * MINUTE;
const TIMEOUT_MS = 10_000;
const DELIVERIES_PER_ROUND = 20;
/** A Worker's seventh connection waits for one of six to be answered, while its timeout runs. One is left for D1. */
const MOST_AT_ONCE = 5;
const NO_ANSWER = "no answer";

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
      sql`SELECT workspace, id, ${event.id}, ${JSON.stringify(mapStrings({ ...event, workspace }, printable))}, 0, 0, 0 FROM webhooks WHERE workspace = ${workspace}`,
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
    return NO_ANSWER;
  }
}

type Webhook = typeof webhooks.$inferSelect;

const queuedFor = ({ workspace, id }: Webhook) =>
  and(eq(deliveries.workspace, workspace), eq(deliveries.webhookId, id));

const dueFor = (hook: Webhook, now: number) =>
  and(queuedFor(hook), eq(deliveries.finished, false), lte(deliveries.dueAt, now));

/** Sends a webhook's oldest due event, and says whether to go on. It is claimed first, so that only one round sends it. */
async function deliverNext(env: Env, { db }: Scope, hook: Webhook, now: number): Promise<boolean> {
  const oldest = db
    .select({ rowid: sql`rowid` })
    .from(deliveries)
    .where(dueFor(hook, now))
    .orderBy(sql`rowid`)
    .limit(1);
  const [claimed] = await db
    .update(deliveries)
    .set({ dueAt: Math.max(now, Date.now()) + 3 * TIMEOUT_MS })
    .where(inArray(sql`rowid`, oldest))
    .returning();
  if (!claimed) return false;
  const failure = await post(env, hook, claimed.eventId, claimed.event);
  const sent = and(queuedFor(hook), eq(deliveries.eventId, claimed.eventId));
  const wait = sql`json_extract(${JSON.stringify(failure ? RETRY_MS : [])}, '$[' || tries || ']')`;
  const lastResult = failure ? `${failure}; ${RETRY_MS[claimed.tries] ? "will retry" : "gave up"}` : "delivered";
  await db.batch([
    db
      .update(deliveries)
      .set({
        tries: sql`tries + 1`,
        finished: sql`${wait} IS NULL`,
        dueAt: sql`${now} + coalesce(${wait}, ${REMEMBER_MS})`,
      })
      // An endpoint that is silent would be so for the other events too, each of which would wait as long.
      .where(failure === NO_ANSWER ? or(sent, dueFor(hook, now)) : sent),
    db
      .update(webhooks)
      .set({ lastResult })
      .where(and(eq(webhooks.workspace, hook.workspace), eq(webhooks.id, hook.id))),
  ]);
  return failure !== NO_ANSWER;
}

/** The webhooks that have something to send. Also forgets what was sent long ago, or was for a removed webhook. */
async function webhooksDue({ db, workspace }: Scope, now: number): Promise<Webhook[]> {
  const due = and(eq(deliveries.workspace, workspace), lte(deliveries.dueAt, now));
  const known = db.select({ id: webhooks.id }).from(webhooks).where(eq(webhooks.workspace, workspace));
  const waiting = db
    .select({ id: deliveries.webhookId })
    .from(deliveries)
    .where(and(due, eq(deliveries.finished, false)));
  const [, , found] = await db.batch([
    db.delete(deliveries).where(and(due, eq(deliveries.finished, true))),
    db.delete(deliveries).where(and(due, eq(deliveries.finished, false), notInArray(deliveries.webhookId, known))),
    db
      .select()
      .from(webhooks)
      .where(and(eq(webhooks.workspace, workspace), inArray(webhooks.id, waiting))),
  ]);
  return found;
}

/** Sends what is due in these workspaces: each webhook's events in turn, and those that last answered first. */
export async function deliverDue(env: Env, scopes: Scope[], now: number): Promise<void> {
  const log = (error: unknown) => logFault("webhooks could not be sent", error);
  const waiting: { scope: Scope; hook: Webhook }[] = [];
  for (const scope of scopes)
    for (const hook of (await webhooksDue(scope, now).catch(log)) ?? []) waiting.push({ scope, hook });
  const isSilent = ({ hook }: (typeof waiting)[number]) => Number(hook.lastResult?.startsWith(NO_ANSWER) ?? false);
  waiting.sort((a, b) => isSilent(a) - isSilent(b));
  let left = DELIVERIES_PER_ROUND + waiting.length;
  async function work(): Promise<void> {
    for (let next = waiting.shift(); next && left-- > 0; next = waiting.shift())
      if (await deliverNext(env, next.scope, next.hook, now).catch(log)) waiting.push(next);
  }
  await Promise.all(Array.from({ length: MOST_AT_ONCE }, work));
}

/** Queues an event, and sends it without making the caller wait. The cron takes over if that fails. */
export async function announce(
  env: Env,
  scope: Scope,
  waitUntil: (work: Promise<unknown>) => void,
  event: WebhookEvent,
): Promise<void> {
  const { meta } = await enqueue(scope, event);
  if (meta.changes > 0) waitUntil(deliverDue(env, [scope], Date.now()));
}
