import { z } from "zod";
import { LIMITS, list, name, time } from "../../platform/limits.ts";
import { maskSecrets } from "../../platform/secrets.ts";
import { clip, oneLine } from "../../platform/text.ts";

/** `partial`: no result was seen. `refused`: a person or a policy stopped it, which is not the tool's failure. */
export const CALL_STATUSES = ["success", "error", "partial", "refused"] as const;
export type CallStatus = (typeof CALL_STATUSES)[number];

/** Matches Claude Code's messages for a person's refusal or interruption, which it marks as errors. */
export const CLAUDE_REFUSAL =
  /^(<tool_use_error>|Error: |Exit code \d+\s+)?(The user doesn't want to|\[Request interrupted by user|Interrupted by user|User rejected|Permission (to use .{1,2000} has been|for this (action|tool use) (was|has been)) denied|Claude requested permissions? to)/is;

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

/** One tool call, as sent to the call log. It has no field for a prompt, an argument or a result. */
export const CallRecord = z.object({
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
});
export type CallRecord = z.infer<typeof CallRecord>;

export const Outcome = z.object({ sessionId: name, succeeded: z.boolean() });
export type Outcome = z.infer<typeof Outcome>;

export const CALLS_PER_REQUEST = 10_000;

/** The body of POST /api/calls. */
export const CallBatch = z.object({
  calls: list(CallRecord, CALLS_PER_REQUEST).default([]),
  outcomes: list(Outcome, CALLS_PER_REQUEST).default([]),
});

/** The counts from storing a batch of calls. `imported` includes `failedCalls` and `refusedCalls`. */
export interface Ingested {
  imported: number;
  failedCalls: number;
  refusedCalls: number;
  duplicates: number;
}
