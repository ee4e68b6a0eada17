import { z } from "zod";
import { name } from "../platform/limits.ts";

/** `partial`: no result was seen. `refused`: a person or a policy stopped it, which is not the tool's failure. */
export const CALL_STATUSES = ["success", "error", "partial", "refused"] as const;
export type CallStatus = (typeof CALL_STATUSES)[number];

export const ERROR_LENGTH = 200;

/** One tool call, as it travels to the log. It has no room for a prompt, an argument or a result. */
export const CallRecord = z.object({
  sessionId: name,
  toolName: name,
  resultStatus: z.enum(CALL_STATUSES).default("success"),
  /** Unique to this call across all sessions. A call whose id was seen before is not stored again. */
  id: z.string().min(1).max(500).optional(),
  timestamp: z.int().min(0).max(8.64e15).optional(),
  /** Orders calls of one session that share a timestamp. */
  position: z.int().min(0).optional(),
  durationMs: z.number().min(0).optional(),
  error: z.string().optional(),
  phase: name.optional(),
});
export type CallRecord = z.infer<typeof CallRecord>;
