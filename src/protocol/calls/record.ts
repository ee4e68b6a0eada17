import { z } from "zod";
import { LIMITS, list, name, time } from "../../platform/limits.ts";
import { amount } from "../../platform/loose-json.ts";
import { maskSecrets } from "../../platform/secrets.ts";
import { clip, oneLine } from "../../platform/text.ts";

/** `partial`: no result was seen. `refused`: a person or a policy stopped it, which is not the tool's failure. */
export const CALL_STATUSES = ["success", "error", "partial", "refused"] as const;
export type CallStatus = (typeof CALL_STATUSES)[number];

/** Kinds of failure, each with what it means. */
export const FAILURES = {
  tool: "the tool could not do it",
  check: "a check ran and found a fault",
  no_match: "a search found nothing",
  refusal: "a person or a policy refused",
  cancelled: "cancelled because a sibling call failed",
  environment: "the environment is broken",
};
export type FailureKind = keyof typeof FAILURES;
export const FAILURE_KINDS = Object.keys(FAILURES) as [FailureKind, ...FailureKind[]];

/** Matches Claude Code's messages for a person's refusal or interruption, and a policy's, which it marks as errors. */
export const CLAUDE_REFUSAL =
  /^(<tool_use_error>|Error: |Exit code \d+\s+)?(The user doesn't want to|\[Request interrupted by user|Interrupted by user|User rejected|Permission (to use .{1,2000} has been|for this (action|tool use) (was|has been)) denied|Claude requested permissions? to|PreToolUse:\S+ hook (blocking )?error|Hook PreToolUse:\S+ denied|Blocked: sleep |.{0,80}(Denied by (rule "|Waybill: )|Held for approval as approval_))/is;

const ERROR_LENGTH = 200;

export const shortError = (error: string) => clip(maskSecrets(error).trim(), ERROR_LENGTH);

/** A name as the log keeps it: on one line, and with no secret. */
export const loggedName = (given: string, secrets: string[] = []) =>
  clip(maskSecrets(oneLine(given), secrets), LIMITS.nameLength) || "?";

/** The longest that a call is believed to have taken: 30 days. */
export const LONGEST_CALL_MS = 2_592_000_000;

/** A duration as the log keeps it. One that cannot be true was not measured. */
export const loggedDuration = (ms: number | null | undefined) =>
  typeof ms === "number" && ms >= 0 && ms <= LONGEST_CALL_MS ? Math.round(ms) : null;

/** Where a call, a model's message, a run or a dogfood session came from. The server adds the grant. */
export const Origin = z.object({ repo: name.optional(), agent: name.optional(), model: name.optional() });
export type Origin = z.infer<typeof Origin>;

type MaybeOrigin = { [Field in keyof Origin]?: string | null };

/** What an agent's program adds to its short name, as in `claude-code` and `gemini-cli-mcp-client`. */
const AGENT_SUFFIX = /(?<=^(claude|codex|gemini|cursor|copilot))([-_ ](code|cli|vscode|mcp-client))+$/;

/** The one spelling in which a repository, agent or model is stored, so that no other can hide its history. */
export function originName(field: keyof Origin, given: string): string {
  const name = loggedName(given).trim().toLowerCase().normalize();
  return field === "agent" ? name.replace(AGENT_SUFFIX, "") : name;
}

/** An origin as it is stored. A field that `known` lacks is taken from `otherwise`. */
export function loggedOrigin(known: MaybeOrigin, otherwise: MaybeOrigin = {}): Origin {
  const kept = (field: keyof Origin) => {
    const given = known[field]?.trim() || otherwise[field]?.trim();
    return given ? originName(field, given) : undefined;
  };
  return { repo: kept("repo"), agent: kept("agent"), model: kept("model") };
}

/** One tool call, as sent to the call log. It has no field for a prompt, an argument or a result. */
export const CallRecord = Origin.extend({
  sessionId: name,
  toolName: name,
  resultStatus: z.enum(CALL_STATUSES).default("success"),
  /** Unique to this call across all agent sessions. A call whose id was seen before is not stored again. */
  id: z.string().min(1).max(500).optional(),
  timestamp: time.optional(),
  /** Orders calls of one agent session that share a timestamp. */
  position: z.int().min(0).optional(),
  durationMs: z.number().min(0).optional(),
  error: z.string().optional(),
  phase: name.optional(),
  kind: z.enum(FAILURE_KINDS).optional(),
  /** How long it waited for a person. */
  waitedMs: z.number().min(0).optional(),
  /**
   * True for a shell line that only reads or checks, and that a rule allowing its name would cover. False for an edit
   * that accepting edits would not cover.
   */
  harmless: z.boolean().optional(),
  /** A check that had already run, with nothing changed since. */
  rerun: z.boolean().optional(),
  /** The file that a failed call named, from the repository's root. Sent only if the user has turned that on. */
  path: z.string().max(LIMITS.nameLength).optional(),
});
export type CallRecord = z.infer<typeof CallRecord>;

/** Types of token, which have different prices. `input` leaves out the cache's, and `output` includes reasoning. */
export const TOKEN_TYPES = ["input", "output", "cacheRead", "cacheWrite", "cacheWrite1h"] as const;
export type Tokens = Record<(typeof TOKEN_TYPES)[number], number>;
export const perTokenType = <Value>(value: (type: keyof Tokens) => Value) =>
  Object.fromEntries(TOKEN_TYPES.map((type) => [type, value(type)])) as Record<keyof Tokens, Value>;

/** Reads counts that others wrote. One that is absent or cannot be true is 0. Null if all are. */
export function tokensOf(given: Partial<Record<keyof Tokens, unknown>>): Tokens | null {
  const tokens = perTokenType((type) => {
    const count = Math.round(amount(given[type]) ?? 0);
    return count <= LIMITS.quantity ? count : 0;
  });
  return Object.values(tokens).some(Boolean) ? tokens : null;
}

/** The tokens of one message of a model. Of several records with one id, the largest counts stand. */
export const UsageRecord = Origin.extend({
  id: z.string().min(1).max(500),
  sessionId: name,
  timestamp: time.optional(),
  ...perTokenType(() => z.int().min(0).max(LIMITS.quantity).default(0)),
});
export type UsageRecord = z.infer<typeof UsageRecord>;

export const Outcome = z.object({ sessionId: name, succeeded: z.boolean() });
export type Outcome = z.infer<typeof Outcome>;

export const CALLS_PER_REQUEST = 10_000;

/** The body of POST /api/calls. */
export const CallBatch = z.object({
  calls: list(CallRecord, CALLS_PER_REQUEST).default([]),
  outcomes: list(Outcome, CALLS_PER_REQUEST).default([]),
  usage: list(UsageRecord, CALLS_PER_REQUEST).default([]),
});
export type CallBatch = z.infer<typeof CallBatch>;

/** The counts from storing a batch of calls. `imported` includes `failedCalls` and `refusedCalls`. */
export interface Ingested {
  imported: number;
  failedCalls: number;
  refusedCalls: number;
  duplicates: number;
}
