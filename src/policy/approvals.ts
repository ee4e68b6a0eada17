import { and, eq, gt, lte, sql } from "drizzle-orm";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { decrypt, encrypt, mac, newId } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { maskProse, maskSecrets } from "../platform/secrets.ts";
import { oneLine } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { announce } from "../webhooks/outbox.ts";
import { approvals } from "./tables.ts";

/** How long a request waits for a person, and then how long their answer stands. */
const LIFETIME_MS = 3_600_000;
const MOST_PENDING = 20;

export type Approval = typeof approvals.$inferSelect;

const canonical = (args: unknown) =>
  JSON.stringify(args, (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );

/** Finds the live approval request for exactly this call, or makes and announces one. Null if too many are pending. */
export async function approvalFor(
  context: ToolContext,
  server: string,
  tool: string,
  args: unknown,
  rule: string,
): Promise<Approval | null> {
  const { env, db, workspace, caller } = context;
  const now = Date.now();
  const exact = canonical(args);
  const digest = mac(env.WAYBILL_SECRET, "approval", server, tool, exact);
  const live = and(eq(approvals.grantId, caller.id), eq(approvals.digest, digest), sql`status != 'used'`);
  const find = () => db.select().from(approvals).where(live);
  const [, [standing]] = await db.batch([db.delete(approvals).where(and(live, lte(approvals.expiresAt, now))), find()]);
  if (standing) return standing;
  const pending = and(
    eq(approvals.workspace, workspace),
    eq(approvals.status, "pending"),
    eq(approvals.grantId, caller.id),
    gt(approvals.expiresAt, now),
  );
  if ((await db.$count(approvals, pending)) >= MOST_PENDING) return null;
  const shown = {
    id: newId("approval"),
    grantName: caller.name,
    server,
    tool,
    rule,
    createdAt: now,
    expiresAt: now + LIFETIME_MS,
  };
  const row = {
    ...shown,
    workspace,
    grantId: caller.id,
    digest,
    encryptedArguments: encrypt(env.WAYBILL_SECRET, exact),
    status: "pending" as const,
  };
  const [, [made]] = await db.batch([db.insert(approvals).values(row).onConflictDoNothing(), find()]);
  if (made?.id === shown.id) {
    const text = `${caller.name} wants to call ${maskSecrets(oneLine(tool))} on ${server}. See the arguments and decide with: waybill approvals`;
    await announce(env, context, context.waitUntil, { id: shown.id, type: "approval.requested", text, data: shown });
  }
  return made ?? null;
}

/** Marks an approval as used. Atomic: of any number of simultaneous calls, only one gets true. */
export async function useApproval({ db }: Scope, id: string): Promise<boolean> {
  const usable = and(eq(approvals.id, id), eq(approvals.status, "approved"), gt(approvals.expiresAt, Date.now()));
  return (await db.update(approvals).set({ status: "used" }).where(usable)).meta.changes === 1;
}

/** Makes a used approval usable again, after a call that surely never ran. */
export async function restoreApproval({ db }: Scope, id: string): Promise<void> {
  await db.run(sql`UPDATE OR IGNORE approvals SET status = 'approved' WHERE id = ${id}`);
}

const waiting = (workspace: string) =>
  and(eq(approvals.workspace, workspace), eq(approvals.status, "pending"), gt(approvals.expiresAt, Date.now()));

/** Lists the pending approvals. `arguments` is JSON text, so that a person reads the exact digits to be sent. */
export async function pendingApprovals(env: Env, { db, workspace }: Scope) {
  const rows = await db.select().from(approvals).where(waiting(workspace)).orderBy(approvals.createdAt).limit(50);
  return rows.map(({ id, grantName, server, tool, rule, createdAt, expiresAt, encryptedArguments }) => {
    return {
      id,
      grantName,
      server,
      tool,
      rule,
      createdAt,
      expiresAt,
      arguments: decrypt(env.WAYBILL_SECRET, encryptedArguments),
    };
  });
}
export type PendingApproval = Awaited<ReturnType<typeof pendingApprovals>>[number];

export async function answerApproval(
  actor: Actor,
  id: string,
  { approve, note }: { approve: boolean; note?: string },
): Promise<void> {
  const { db, workspace } = actor;
  const match = and(waiting(workspace), eq(approvals.id, id));
  const request = await db.select().from(approvals).where(match).get();
  if (!request)
    throw new Problem("not_found", `${id} is not waiting: it was answered, or it expired. See \`waybill approvals\`.`);
  const answer = db
    .update(approvals)
    .set({
      status: approve ? "approved" : "rejected",
      note: note && maskProse(note),
      expiresAt: Date.now() + LIFETIME_MS,
    })
    .where(match);
  await commitWithAudit(
    actor,
    approve ? "approval.approve" : "approval.reject",
    `${id}: ${request.grantName} calls ${request.tool} on ${request.server}`,
    answer,
  );
}

export async function forgetExpiredApprovals({ db, workspace }: Scope, now: number): Promise<void> {
  await db.delete(approvals).where(and(eq(approvals.workspace, workspace), lte(approvals.expiresAt, now)));
}
