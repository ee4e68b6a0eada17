import { storedRecoveries } from "../patterns/counts.ts";
import { waysOut } from "../patterns/findings.ts";
import { minedName } from "../platform/caller.ts";
import { Problem } from "../platform/errors.ts";
import { toProblem } from "../platform/worker/faults.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import type { CallOutcome } from "../protocol/gateway.ts";
import { describeWayOut } from "../protocol/reports/findings.ts";
import { approvalFor, restoreApproval, useApproval } from "./approvals.ts";
import { type Denial, decide, type ToolCall } from "./decide.ts";
import { noteResult, type Quota, type QuotaOwner, refund, reserve } from "./quota.ts";
import { type LoadedPolicy, policyOf } from "./store.ts";

/** The I/O around the pure `decide`: loads the policy, and checks a permit against counters and approvals. */

/** What the log keeps of a decision. */
export interface LoggedDecision {
  decision: "allowed" | "denied" | "held";
  policy: string | null;
  rule: string | null;
  /** The draft, and its rule that would have stopped this call. */
  shadowPolicy?: string;
  shadowRule?: string;
}

/** What an admitted call has used, to be settled when it ends. */
export interface Use {
  /** Under the policy in force and, if there is one, under the draft. */
  quotas: Quota[];
  approvalId?: string;
}

/** `reason` is a refusal's cause by itself, for the log. `note` is what a person said as they approved. */
export type Enforcement = { logged: LoggedDecision } & (
  | { refusal: Problem; reason: string }
  | { use: Use; note?: string }
);

/** Whether a call used quota or an approval, which is given back if it never ran. */
export const isMetered = ({ quotas, approvalId }: Use) => !!approvalId || quotas.some(({ taken }) => taken.length > 0);

export async function settle(context: ToolContext, { quotas, approvalId }: Use, outcome: CallOutcome): Promise<void> {
  const { env } = context;
  await Promise.all(
    quotas.map(async (quota) => {
      if (outcome === "never" || outcome === "rejected") await refund(env, quota);
      if (outcome !== "never" && outcome !== "unknown")
        await noteResult(env, quota, { failed: outcome !== "succeeded" });
    }),
  );
  if (approvalId && outcome === "never") await restoreApproval(context, approvalId);
}

function refuse(policy: string, { rule, reason, retryAt }: Denial): Enforcement {
  const when = retryAt
    ? `Retry in ${Math.max(1, Math.ceil((retryAt - Date.now()) / 1000))} s, at ${new Date(retryAt).toISOString()}.`
    : "Retrying the same call will not help.";
  const refusal = `Denied by rule "${rule}" of policy ${policy}: ${reason.replace(/[^.!?)]$/, "$&.")} ${when}`;
  return { logged: { decision: "denied", policy, rule }, refusal: new Problem("forbidden", refusal), reason };
}

async function whatHasWorked(context: ToolContext, server: string, tool: string): Promise<string> {
  const ways = waysOut((await storedRecoveries(context, minedName(server, tool))).of("recovery"));
  const way = ways.find(({ steps }) => steps.length > 1);
  return way ? ` After its errors before, ${describeWayOut(way)}.` : " Try another approach first.";
}

async function enforceInForce(
  context: ToolContext,
  owner: QuotaOwner,
  { label, policy }: LoadedPolicy,
  call: ToolCall,
): Promise<Enforcement> {
  const decision = decide(policy, call);
  if ("denial" in decision) {
    const isUnwritten = label.endsWith("@0") && decision.denial.rule === "default" && context.caller.kind === "agent";
    return refuse(label, {
      ...decision.denial,
      ...(isUnwritten && { reason: "Nobody has applied a policy of that name." }),
    });
  }
  const { permit } = decision;
  const rule = permit.approval?.name ?? null;
  const approval = rule === null ? undefined : await approvalFor(context, owner.server, call.tool, call.args, rule);
  if (rule !== null && approval?.status !== "approved") {
    if (!approval)
      return refuse(label, {
        rule,
        reason: "Too many of this grant's calls await approval.",
        retryAt: Date.now() + 60_000,
      });
    if (approval.status === "rejected")
      return refuse(label, {
        rule,
        reason:
          `A person rejected this call${approval.answeredBy ? `: ${approval.answeredBy}` : ""}. ${approval.note ?? ""}`.trim(),
        retryAt: null,
      });
    const refusal =
      `Held for approval as ${approval.id} by rule "${rule}" of policy ${label}. ${permit.approval?.message ?? "It has not run."} ` +
      `Ask your user to run \`waybill approvals approve ${approval.id}\`, then call again with exactly the same arguments. ` +
      `The request expires at ${new Date(approval.expiresAt).toISOString()}.`;
    const logged = { decision: "held", policy: label, rule } as const;
    return { logged, refusal: new Problem("forbidden", refusal), reason: `Held for approval as ${approval.id}.` };
  }
  const quota = await reserve(owner, call.tool, permit);
  if ("denial" in quota) {
    const advice = quota.stuck ? await whatHasWorked(context, owner.server, call.tool) : "";
    return refuse(label, { ...quota.denial, reason: quota.denial.reason + advice });
  }
  const approvalId = approval && !approval.forAnHour ? approval.id : undefined;
  if (approval && approvalId && !(await useApproval(context, approvalId))) {
    await refund(context.env, quota);
    return refuse(label, { rule: approval.rule, reason: "Its approval was already used.", retryAt: null });
  }
  const note = approval?.note ? `${approval.answeredBy} approved this call, and said: ${approval.note}` : undefined;
  return { logged: { decision: "allowed", policy: label, rule }, use: { quotas: [quota], approvalId }, note };
}

/** Runs a draft policy in shadow on an allowed call, with counters of its own. It changes only what is logged. */
async function shadow(
  owner: QuotaOwner,
  draft: LoadedPolicy,
  call: ToolCall,
  enforced: Extract<Enforcement, { use: Use }>,
): Promise<Enforcement> {
  const stoppedBy = (shadowRule: string) => ({
    ...enforced,
    logged: { ...enforced.logged, shadowPolicy: draft.label, shadowRule },
  });
  const decision = decide(draft.policy, call);
  if ("denial" in decision) return stoppedBy(decision.denial.rule);
  if (decision.permit.approval && enforced.logged.rule === null) return stoppedBy(decision.permit.approval.name);
  const quota = await reserve({ ...owner, shadow: draft.label }, call.tool, decision.permit).catch(() => null);
  if (!quota) return enforced;
  if ("denial" in quota) return stoppedBy(quota.denial.rule);
  return { ...enforced, use: { ...enforced.use, quotas: [...enforced.use.quotas, quota] } };
}

/** Enforces the caller's policy on a call. Never throws: if the policy or a counter cannot be read, it denies. */
export async function enforcePolicy(context: ToolContext, server: string, call: ToolCall): Promise<Enforcement> {
  const owner: QuotaOwner = { env: context.env, caller: context.caller, server, session: context.mcpSession };
  try {
    const { inForce, draft } = await policyOf(context, context.caller, server);
    const enforced = await enforceInForce(context, owner, inForce, call);
    return draft && "use" in enforced ? await shadow(owner, draft, call, enforced) : enforced;
  } catch (error) {
    const { message, retryable } = toProblem(error);
    const refusal = `Denied by rule "unavailable": The policy or a counter could not be read, so the call did not run. ${message}`;
    const logged = { decision: "denied", policy: null, rule: "unavailable" } as const;
    return { logged, refusal: new Problem("unavailable", refusal, retryable), reason: message };
  }
}
