import { z } from "zod";
import { filled, line, list, name, quantity, text } from "../platform/limits.ts";
import { plural } from "../platform/text.ts";
import { timeoutMs } from "./config.ts";

export const TEST_PHASES = ["test", "happy_path_test", "failure_path_test"] as const;
export const MOST_COMMANDS = 250;

/** A command chosen by a caller. */
export const Command = z.object({
  label: name,
  command: filled(line),
  cwd: line.optional(),
  timeoutMs: timeoutMs.optional(),
  phase: z.enum(["implement", "compile", "lint", "self_debug", ...TEST_PHASES]).optional(),
  retry: z.boolean().optional().describe("Safe to rerun if cut off"),
});
export type Command = z.infer<typeof Command>;

export const ResearchFinding = z.object({
  category: z.enum([
    "breaking_change",
    "new_feature",
    "deprecation",
    "best_practice",
    "dataset",
    "benchmark",
    "codebase_pattern",
    "existing_implementation",
  ]),
  summary: line,
  sourceUrl: line.optional(),
  relevance: line.optional(),
  actionItems: list(line).optional(),
});
export type ResearchFinding = z.infer<typeof ResearchFinding>;

export const Criterion = z.object({ description: filled(line), command: filled(line).optional() });
export type Criterion = z.infer<typeof Criterion>;

export const Plan = z.object({ steps: list(line).default([]), criteria: list(Criterion, 20).default([]) });
export type Plan = z.infer<typeof Plan>;

/** What an agent says of its own work. All of it is stored as a claim. */
export const AgentAccount = z.object({
  summary: line.optional(),
  findings: list(ResearchFinding).optional(),
  steps: list(line).optional(),
  criteria: list(Criterion, 20).optional(),
  checksPass: z.boolean().optional().describe("Your claim; verify tests it"),
  output: text.optional().describe("What using the result showed"),
  handover: line.optional().describe("Why you cannot finish; a person takes over"),
});
export type AgentAccount = z.infer<typeof AgentAccount>;

/** What an agent has used. A figure that it does not report is null. */
export const Usage = z.object({
  inputTokens: quantity.min(0).nullable().catch(null),
  outputTokens: quantity.min(0).nullable().catch(null),
  costUsd: quantity.min(0).nullable().catch(null),
});
export type Usage = z.infer<typeof Usage>;

/** Such as "1,200 tokens, $0.03". Empty if nothing was reported. */
export function describeUsage(usage: Usage | null): string {
  const { inputTokens = null, outputTokens = null, costUsd = null } = usage ?? {};
  const tokens =
    inputTokens === null && outputTokens === null ? "" : plural((inputTokens ?? 0) + (outputTokens ?? 0), "token");
  return [tokens, costUsd === null ? "" : `$${costUsd.toFixed(2)}`].filter(Boolean).join(", ");
}

export const agentSessionId = z.string().regex(/^\w[\w-]{0,99}$/);

/** What a preset agent's own program said of one call, as against what its model claims. */
export const AgentResult = z.object({
  /** The id under which the next attempt can resume it. */
  session: agentSessionId.optional(),
  usage: Usage,
  /** Whether `usage` includes the earlier calls of a resumed session. */
  isSessionTotal: z.boolean().optional(),
  /** Why it stopped early: `limit` is the provider's, and `budget` one that it was given. */
  stopped: z.object({ why: z.enum(["limit", "budget", "error"]), message: line }).optional(),
  /** The calls for which it was refused permission. */
  refused: list(line),
});
export type AgentResult = z.infer<typeof AgentResult>;
