import { and, eq, exists, gt, isNull, or, sql } from "drizzle-orm";
import { z } from "zod";
import type { Actor } from "../auth/audit.ts";
import { commitWithAudit } from "../auth/audit.ts";
import { auditLog, grants } from "../auth/tables.ts";
import { decrypt } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { line } from "../platform/limits.ts";
import { maskProse } from "../platform/secrets.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type Approval, alike, LIFETIME_MS } from "./approvals.ts";
import { readableArguments } from "./arguments.ts";
import { approvals } from "./tables.ts";

/** Held calls as people see and answer them. */

export const APPROVALS_PER_PAGE = 50;

/** Matches the requests that have not expired, of grants that have not ended. */
function live({ db, workspace }: Scope) {
  const now = Date.now();
  const isInForce = and(isNull(grants.revokedAt), or(isNull(grants.expiresAt), gt(grants.expiresAt, now)));
  const grant = db
    .select({ id: grants.id })
    .from(grants)
    .where(and(eq(grants.id, approvals.grantId), isInForce));
  return and(eq(approvals.workspace, workspace), gt(approvals.expiresAt, now), exists(grant));
}

const waiting = (scope: Scope) => and(live(scope), eq(approvals.status, "pending"));

/** `arguments` is JSON text, so that a person reads the exact digits to be sent. */
function describe(env: Env, { workspace: _, grantId: __, digest: ___, encryptedArguments, ...shown }: Approval) {
  const json = decrypt(env.WAYBILL_SECRET, encryptedArguments);
  return { ...shown, arguments: json, readable: readableArguments(json) };
}
export type HeldCall = ReturnType<typeof describe>;

/** A page of the calls that wait, oldest first, and how many do in all. */
export async function pendingApprovals(env: Env, scope: Scope, offset = 0) {
  const { db } = scope;
  const [rows, total] = await Promise.all([
    db
      .select()
      .from(approvals)
      .where(waiting(scope))
      .orderBy(approvals.createdAt, approvals.id)
      .limit(APPROVALS_PER_PAGE)
      .offset(offset),
    db.$count(approvals, waiting(scope)),
  ]);
  const next = offset + rows.length;
  return {
    approvals: rows.map((row) => describe(env, row)),
    total,
    nextOffset: rows.length > 0 && next < total ? next : null,
  };
}

/** The tools that are allowed for an hour now. */
export async function allowancesOf(env: Env, scope: Scope) {
  const rows = await scope.db
    .select()
    .from(approvals)
    .where(and(live(scope), eq(approvals.forAnHour, true)))
    .groupBy(approvals.grantId, approvals.server, approvals.tool, approvals.rule);
  return rows.map((row) => describe(env, row));
}

export async function endAllowance(actor: Actor, id: string): Promise<void> {
  const found = await find(actor, id);
  if (!found.forAnHour) throw new Problem("conflict", `${id} is no allowance for an hour.`);
  const ending = actor.db.delete(approvals).where(and(alike(found), eq(approvals.status, "approved")));
  await commitWithAudit(
    actor,
    "approval.end",
    `${id}: ${found.grantName} calls ${found.tool} on ${found.server}`,
    ending,
  );
}

async function find(scope: Scope, id: string): Promise<Approval> {
  const found = await scope.db
    .select()
    .from(approvals)
    .where(and(live(scope), eq(approvals.id, id)))
    .get();
  if (found) return found;
  const why = "It has expired, or its grant has ended, or its server was removed or replaced.";
  throw new Problem("not_found", `${id} is not waiting. ${why} See \`waybill approvals\`.`);
}

export const heldCall = async (env: Env, scope: Scope, id: string) => describe(env, await find(scope, id));

export const Answer = z.object({ approve: z.boolean(), forAnHour: z.boolean().default(false), note: line.optional() });

export const describeAnswer = ({ status, forAnHour }: Pick<Approval, "status" | "forAnHour">) =>
  status === "rejected" ? "rejected" : forAnHour ? "allowed for an hour" : "approved";

/** Answers a request. The first answer stands: the same one again changes nothing, and any other is refused. */
export async function answerApproval(actor: Actor, id: string, given: z.infer<typeof Answer>): Promise<void> {
  const { db, workspace, caller } = actor;
  const request = await find(actor, id);
  const now = Date.now();
  const status = given.approve ? ("approved" as const) : ("rejected" as const);
  const shared = { status, answeredBy: caller.name, expiresAt: now + LIFETIME_MS };
  const answer = {
    ...shared,
    forAnHour: given.approve && given.forAnHour,
    note: maskProse(given.note?.trim() ?? "") || null,
  };
  const call = `${id}: ${request.grantName} calls ${request.tool} on ${request.server}`;
  const subject = [call, answer.forAnHour && "for an hour", answer.note].filter(Boolean).join("; ");
  const action = given.approve ? "approval.approve" : "approval.reject";
  const [won] = await db.batch([
    db
      .update(approvals)
      .set(answer)
      .where(and(waiting(actor), eq(approvals.id, id)))
      .returning({ id: approvals.id }),
    db
      .insert(auditLog)
      .select(sql`SELECT NULL, ${workspace}, ${now}, ${caller.name}, ${action}, ${subject} WHERE changes() = 1`),
  ]);
  if (won.length > 0) {
    // The tool's other waiting calls would now run too, so they wait no longer.
    if (answer.forAnHour)
      await db
        .update(approvals)
        .set({ ...shared, forAnHour: true })
        .where(and(waiting(actor), alike(request)));
    return;
  }
  const first = await find(actor, id);
  if (first.answeredBy === caller.name && describeAnswer(first) === describeAnswer(answer)) return;
  throw new Problem("conflict", `${id} was already ${describeAnswer(first)} by ${first.answeredBy}, and that stands.`);
}
