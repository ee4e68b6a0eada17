import { storedRecoveries } from "../patterns/counts.ts";
import { waysOut } from "../patterns/findings.ts";
import { minedName } from "../platform/caller.ts";
import { Problem, toProblem } from "../platform/errors.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { describeWayOut } from "../protocol/reports/findings.ts";
import { approvalFor, restoreApproval, useApproval } from "./approvals.ts";
import { type Call, type Denial, decide } from "./decide.ts";
import { type Account, type Quota, reserve } from "./quota.ts";
import { type Loaded, policyOf } from "./store.ts";

/** The shell around `decide`: loads the policy, and settles a permit against counters and approvals. */

/** What the log keeps of a decision. */
export interface Ruling {
  decision: "allowed" | "denied" | "held";
  policy: string | null;
  rule: string | null;
  /** The draft, and its rule that would have stopped this call. */
  shadowPolicy?: string;
  shadowRule?: string;
}

/** `never`: it surely did not run. `rejected`: the server answered with a protocol error. `unknown`: it may have run. */
export type Fate = "succeeded" | "failed" | "rejected" | "never" | "unknown";

export type Passage = { ruling: Ruling } & (
  | { refusal: Problem }
  | { metered: boolean; settle(fate: Fate): Promise<void> }
);

function refuse(policy: string | null, { rule, reason, retryAt }: Denial): Passage {
  const when = retryAt
    ? `Retry in ${Math.max(1, Math.ceil((retryAt - Date.now()) / 1000))} s, at ${new Date(retryAt).toISOString()}.`
    : "Retrying the same call will not help.";
  const refusal = `Denied by rule "${rule}"${policy ? ` of policy ${policy}` : ""}: ${reason.replace(/[^.!?)]$/, "$&.")} ${when}`;
  // With no policy named, none could be read.
  const code = policy ? "forbidden" : "unavailable";
  return { ruling: { decision: "denied", policy, rule }, refusal: new Problem(code, refusal) };
}

async function whatHasWorked(context: ToolContext, server: string, tool: string): Promise<string> {
  const ways = waysOut((await storedRecoveries(context, minedName(server, tool))).of("recovery"));
  const way = ways.find(({ steps }) => steps.length > 1);
  return way ? ` After its errors before, ${describeWayOut(way)}.` : " Try another approach first.";
}

async function enforce(
  context: ToolContext,
  account: Account,
  { label, policy }: Loaded,
  call: Call,
): Promise<Passage> {
  const decision = decide(policy, call);
  if ("denial" in decision) return refuse(label, decision.denial);
  const { permit } = decision;
  const rule = permit.approval?.name ?? null;
  const approval = rule === null ? undefined : await approvalFor(context, account.server, call.tool, call.args, rule);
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
        reason: `A person rejected this call. ${approval.note ?? ""}`.trim(),
        retryAt: null,
      });
    const refusal =
      `Held for approval as ${approval.id} by rule "${rule}" of policy ${label}. ${permit.approval?.message ?? "It has not run."} ` +
      `Ask your user to run \`waybill approvals approve ${approval.id}\`, then call again with exactly the same arguments. ` +
      `The request expires at ${new Date(approval.expiresAt).toISOString()}.`;
    return { ruling: { decision: "held", policy: label, rule }, refusal: new Problem("forbidden", refusal) };
  }
  const quota = await reserve(account, call.tool, permit);
  if ("denial" in quota) {
    const advice = quota.stuck ? await whatHasWorked(context, account.server, call.tool) : "";
    return refuse(label, { ...quota.denial, reason: quota.denial.reason + advice });
  }
  if (approval && !(await useApproval(context, approval.id))) {
    await quota.refund();
    return refuse(label, { rule: approval.rule, reason: "Its approval was already used.", retryAt: null });
  }
  async function settle(fate: Fate) {
    await settleQuota(quota as Quota, fate);
    if (approval && fate === "never") await restoreApproval(context, approval.id);
  }
  return {
    ruling: { decision: "allowed", policy: label, rule },
    metered: permit.charges.length > 0 || !!approval,
    settle,
  };
}

async function settleQuota(quota: Quota, fate: Fate): Promise<void> {
  if (fate === "never" || fate === "rejected") await quota.refund();
  if (fate !== "never" && fate !== "unknown") await quota.noteResult(fate !== "succeeded");
}

/** A draft sees the calls that are let through, and keeps counters of its own. It never changes what happens. */
async function shadow(
  account: Account,
  draft: Loaded,
  call: Call,
  passage: Extract<Passage, { metered: boolean }>,
): Promise<Passage> {
  const stoppedBy = (shadowRule: string) => ({
    ...passage,
    ruling: { ...passage.ruling, shadowPolicy: draft.label, shadowRule },
  });
  const decision = decide(draft.policy, call);
  if ("denial" in decision) return stoppedBy(decision.denial.rule);
  if (decision.permit.approval && passage.ruling.rule === null) return stoppedBy(decision.permit.approval.name);
  const quota = await reserve({ ...account, shadow: true }, call.tool, decision.permit).catch(() => null);
  if (!quota) return passage;
  if ("denial" in quota) return stoppedBy(quota.denial.rule);
  return {
    ...passage,
    settle: async (fate) => void (await Promise.all([passage.settle(fate), settleQuota(quota, fate)])),
  };
}

/** Never throws: whatever cannot be read denies the call. */
export async function guard(context: ToolContext, server: string, call: Call): Promise<Passage> {
  const account: Account = { env: context.env, caller: context.caller, server, session: context.mcpSession };
  try {
    const { inForce, draft } = await policyOf(context, context.caller, server);
    const passage = await enforce(context, account, inForce, call);
    return draft && "settle" in passage ? await shadow(account, draft, call, passage) : passage;
  } catch (error) {
    const reason = `The policy or a counter could not be read, so the call did not run. ${toProblem(error).message}`;
    return refuse(null, { rule: "unavailable", reason, retryAt: Date.now() + 2000 });
  }
}
