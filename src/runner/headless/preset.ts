import { amount } from "../../platform/loose-json.ts";
import type { Config } from "../../protocol/config.ts";
import type { AgentResult, Usage } from "../../protocol/work.ts";

export interface HeadlessCall {
  config: Config;
  /** A folder outside the worktree that the agent must be able to write to. */
  writable: string;
  /** The user's own arguments, with the model's. */
  args: string[];
  resume?: string;
  budgetUsd?: number;
}

/** How one agent's program is run without a person. It reads its brief on standard input. */
export interface Preset {
  words(call: HeadlessCall): string[];
  /** Reads what it printed on standard output. Null if that holds no result. */
  read(stdout: string): AgentResult | null;
}

const LIMIT =
  /rate.?limit|usage limit|limit (reached|exceeded)|hit your .{0,20}limit|quota|RESOURCE_EXHAUSTED|\b429\b|overloaded/i;

export const stoppedBy = (message: string): AgentResult["stopped"] => ({
  why: LIMIT.test(message) ? "limit" : "error",
  message,
});

/** The sum of those values that are numbers, or null if none is. */
export function totalOf(...values: unknown[]): number | null {
  const numbers = values.flatMap((value) => amount(value) ?? []);
  return numbers.length > 0 ? numbers.reduce((sum, number) => sum + number) : null;
}

export const NO_USAGE: Usage = { inputTokens: null, outputTokens: null, costUsd: null };
