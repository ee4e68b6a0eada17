import { fields, items } from "../platform/loose-json.ts";
import type { CallStatus, Origin } from "./calls/record.ts";

/** What the gateway's local clients and its server say to each other. A hook loads this, so it imports little. */

/** The origin of a server that runs on its user's machine. */
export const STDIO = "stdio";

export const MOST_MESSAGE_BYTES = 16 * 2 ** 20;
export const TOO_LARGE = "is over Waybill's limit of 16 MiB, so Waybill did not pass it on; ask for less";

/**
 * How a call ended. `never`: it surely did not run. `rejected`: the server answered with a protocol error. `unknown`:
 * it may have run.
 */
export const CALL_OUTCOMES = ["succeeded", "failed", "rejected", "never", "unknown"] as const;
export type CallOutcome = (typeof CALL_OUTCOMES)[number];

export interface Ending {
  outcome: CallOutcome;
  status: CallStatus;
  error?: string;
  /** Where the call was timed on the user's machine. */
  durationMs?: number;
}

export type EndedCall = Ending & { ticket: string };

export const SETTLED_PER_REQUEST = 100;

/** A request to admit a call. With neither `call` nor `message`, it asks only how the server is governed. */
export interface AdmissionRequest {
  session?: string;
  origin?: Origin;
  /** A call of an agent's own tool, and the folders by which its paths are read. */
  call?: { tool: string; args?: unknown; cwd?: string; root?: string; home?: string };
  /** A stdio client's `tools/call`, as JSON-RPC. */
  message?: string;
}

/** The answer to a request to admit a call. A call that may run has a ticket, with which its ending is settled. */
export interface Admission {
  /** False while no policy is applied to agents' own tools. */
  isGoverned: boolean;
  whenDown: "allow" | "deny";
  refusal?: string;
  ticket?: string;
  /** What a person said as they approved the call. */
  note?: string;
}

export const textOf = (result: unknown) =>
  items(fields(result).content)
    .flatMap(({ type, text }) => (type === "text" ? String(text) : []))
    .join("\n");

/** How a tool call ended, by the server's JSON-RPC answer. */
export function endingOfAnswer({ result, error }: { result?: unknown; error?: unknown }): Ending {
  if (error) return { outcome: "rejected", status: "error", error: String(fields(error).message) };
  const { resultType, task, isError } = fields(result);
  // The client is to call again with more input, and that call is the one that counts.
  if (resultType === "input_required") return { outcome: "never", status: "partial" };
  // A task has only begun.
  if (resultType === "task" || "taskId" in fields(task)) return { outcome: "unknown", status: "partial" };
  return isError
    ? { outcome: "failed", status: "error", error: textOf(result) }
    : { outcome: "succeeded", status: "success" };
}

/** Adds a person's note to a tool's result, for the agent to read. */
export function addNote(result: unknown, note: string | undefined): void {
  const { content } = fields(result);
  if (note && Array.isArray(content)) content.push({ type: "text", text: note });
}

/** Why a server's answer did not arrive. A limit of Waybill's own is not the server's fault. */
export const failureOf = (server: string, what: string) =>
  what === TOO_LARGE ? `The answer of "${server}" ${what}.` : `Upstream server "${server}" ${what}.`;
