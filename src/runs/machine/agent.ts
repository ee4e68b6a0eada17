import { clipMiddle, duration } from "../../platform/text.ts";
import { succeeded } from "../../protocol/evidence.ts";
import type { ResultOf } from "../../protocol/jobs.ts";
import { unverifiedVerdict } from "../../verdict/verdict.ts";
import { describeCommand } from "../../verdict/wording.ts";
import { type Draft, type Sources, seenBy } from "./draft.ts";
import { conclude } from "./ending.ts";
import { endByHandover } from "./handover.ts";
import { beginDogfood, refusalOf } from "./stages.ts";
import type { Run } from "./state.ts";
import { recordUsage, whyOverBudget } from "./usage.ts";

/** How the implement stage of an autonomous run ends. */

const MINUTE = 60_000;
/** Delays between retries of an agent. They total about a day, which outlasts agent subscriptions' usage windows. */
const PAUSES_MS = [1, 5, 15, 30, 60, 120, 240, 480, 480].map((minutes) => minutes * MINUTE);

/** Pauses the run to retry an agent that could not work. It has not failed at the goal, so no attempt is spent. */
function pause(draft: Draft, evidence: Sources, reason: string): void {
  const delay = PAUSES_MS[draft.run.budget.pauses++];
  draft.finish("failed", `The agent could not work: ${reason}`, evidence);
  const spent = whyOverBudget(draft.run);
  if (spent) {
    conclude(draft, unverifiedVerdict("needs_attention", spent, `It then stopped: ${reason}`));
  } else if (delay === undefined) {
    const waited = duration(PAUSES_MS.reduce((sum, ms) => sum + ms));
    conclude(draft, unverifiedVerdict("needs_attention", `The agent could not work for ${waited}: ${reason}`));
  } else {
    draft.await({ kind: "pause", until: draft.now + delay, reason }, "");
  }
}

/** Why the agent could not work, as against failing at the goal. One that spent its budget has worked. */
function whyNotWorking({ failures }: Run, { agent, changed, result }: ResultOf<"agent">): string | null {
  if (result?.stopped) return result.stopped.why === "budget" ? null : clipMiddle(result.stopped.message, 400);
  if (!succeeded(agent)) return `${describeCommand(agent)}. ${clipMiddle(agent.excerpt ?? "", 400)}`.trim();
  const isSilent = !changed && !agent.stdout?.bytes && !agent.stderr?.bytes;
  return isSilent && failures.length === 0 ? "it exited without a word or a change." : null;
}

export function agentExited(draft: Draft, runner: string, exit: ResultOf<"agent">): void {
  const { run } = draft;
  const { agent, tree, changed, account, result } = exit;
  const observed = seenBy(draft, runner, { commands: [agent], usage: result && recordUsage(run, result) });
  const obstacle = whyNotWorking(run, exit);
  if (obstacle) {
    pause(draft, observed, obstacle);
    return;
  }
  run.budget.pauses = 0;
  run.work = { ...run.work, commands: succeeded(agent) ? [agent] : [], account, tree, refused: result?.refused };
  if (account.handover) {
    draft.finish("failed", "The agent handed over.", { ...observed, claimed: { by: "agent", ...account } });
    endByHandover(draft, account.handover);
    return;
  }
  run.findings = account.findings ?? run.findings;
  // An agent may fill an empty plan, but never replaces the caller's criteria or ones it has failed.
  if (run.plan.steps.length === 0) run.plan.steps = account.steps ?? [];
  if (run.plan.criteria.length === 0) {
    run.plan.criteria = (account.criteria ?? []).map(({ description, command }) =>
      refusalOf(run, command) ? { description } : { description, command },
    );
  }
  const summary = account.summary ?? `The agent finished ${changed ? "with changes" : "without a change"}.`;
  draft.finish("completed", summary, { ...observed, claimed: { by: "agent", ...account } });
  beginDogfood(draft);
}
