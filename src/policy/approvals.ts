import { and, eq, gt, lte, sql } from "drizzle-orm";
import { encrypt, mac, newId } from "../platform/crypto.ts";
import { maskSecrets } from "../platform/secrets.ts";
import { oneLine } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { announce } from "../webhooks/outbox.ts";
import { approvals } from "./tables.ts";

/** How long a request waits for a person, and then how long their answer stands. */
export const LIFETIME_MS = 3_600_000;
const MOST_PENDING = 20;

export type Approval = typeof approvals.$inferSelect;

const canonical = (args: unknown) =>
  JSON.stringify(args, (_, value) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );

/** The requests of one grant for one tool, held by one rule. */
export const alike = (like: Pick<Approval, "workspace" | "grantId" | "server" | "tool" | "rule">) =>
  and(...(["workspace", "grantId", "server", "tool", "rule"] as const).map((key) => eq(approvals[key], like[key])));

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
  const isAllowance = and(alike({ workspace, grantId: caller.id, server, tool, rule }), eq(approvals.forAnHour, true));
  const [, [standing], [allowance]] = await db.batch([
    db.delete(approvals).where(and(live, lte(approvals.expiresAt, now))),
    find(),
    db
      .select()
      .from(approvals)
      .where(and(isAllowance, gt(approvals.expiresAt, now)))
      .limit(1),
  ]);
  const found = standing?.status === "rejected" ? standing : (allowance ?? standing);
  if (found) return found;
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

/** A statement that drops a server's requests and answers, which were for it as it was. */
export const forgetApprovalsOn = ({ db, workspace }: Scope, server: string) =>
  db.delete(approvals).where(and(eq(approvals.workspace, workspace), eq(approvals.server, server)));

/** A statement that ends every hour's allowance, since a rule of the same name may now mean something else. */
export const forgetAllowances = ({ db, workspace }: Scope) =>
  db.delete(approvals).where(and(eq(approvals.workspace, workspace), eq(approvals.forAnHour, true)));

export async function forgetExpiredApprovals({ db, workspace }: Scope, now: number): Promise<void> {
  await db.delete(approvals).where(and(eq(approvals.workspace, workspace), lte(approvals.expiresAt, now)));
}
