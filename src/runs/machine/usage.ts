import type { AgentResult, Usage } from "../../protocol/work.ts";
import type { Run } from "./state.ts";

/** What a preset agent uses, and the caps on it. */

function sum(before: Usage | undefined, more: Usage): Usage {
  const add = (key: keyof Usage) => (more[key] === null ? (before?.[key] ?? null) : (before?.[key] ?? 0) + more[key]);
  return { inputTokens: add("inputTokens"), outputTokens: add("outputTokens"), costUsd: add("costUsd") };
}

/** What a total has grown by. One that has shrunk was started again. */
function growth(before: Usage | undefined, total: Usage): Usage {
  const since = (key: keyof Usage) => {
    const [from, to] = [before?.[key] ?? 0, total[key]];
    return to !== null && to >= from ? to - from : to;
  };
  return { inputTokens: since("inputTokens"), outputTokens: since("outputTokens"), costUsd: since("costUsd") };
}

/**
 * Adds one call of the agent to the run, and gives what that call used. A call that names no session leaves none, so a
 * lost one is not tried again.
 */
export function recordUsage(run: Run, { usage, isSessionTotal, session }: AgentResult): Usage {
  const earlier = session && session === run.agent?.session ? run.agent.sessionUsage : undefined;
  const used = isSessionTotal ? growth(earlier, usage) : usage;
  run.agent = { usage: sum(run.agent?.usage, used), session, sessionUsage: sum(earlier, used) };
  run.budget.usage = sum(run.budget.usage, used);
  return used;
}

function capsOf({ research }: Run): { maxTokens?: number; maxCostUsd?: number } {
  const agent = research?.pinned.config.agent;
  return typeof agent === "object" ? agent : {};
}

export function costLeft(run: Run): number | undefined {
  const { maxCostUsd } = capsOf(run);
  return maxCostUsd && maxCostUsd - (run.budget.usage?.costUsd ?? 0);
}

/** Why the agent may not be called again, if it has reached a cap. */
export function whyOverBudget(run: Run): string | null {
  const { maxTokens = Infinity, maxCostUsd = Infinity } = capsOf(run);
  const { inputTokens, outputTokens, costUsd } = run.budget.usage ?? {};
  const tokens = (inputTokens ?? 0) + (outputTokens ?? 0);
  if (tokens >= maxTokens) return `The agent has used ${tokens} tokens, and "maxTokens" is ${maxTokens}.`;
  return (costUsd ?? 0) >= maxCostUsd
    ? `The agent has cost $${costUsd?.toFixed(2)}, and "maxCostUsd" is ${maxCostUsd}.`
    : null;
}
