/** How Codex says that a call ended. */

import { amount, type Fields, fields, jsonIn, word } from "../../platform/loose-json.ts";
import { exited, type Result, textOf } from "./format.ts";

const HEADER = /^(Command: |Chunk ID: |Wall time|Exit code: |Process |Script )/;
const REFUSAL =
  /^((exec command |patch )?rejected by user|aborted( by user|$)|exec_command failed.*(rejected by user|blocked by policy)|user (rejected|cancelled) MCP tool call)/i;
/** Codex's own words for a call that it could not make. */
const NOT_RUN =
  /^(apply_patch verification failed|failed to parse function arguments|unsupported call|(exec_command|write_stdin) failed|execution error|failed in sandbox|(err: ")?tool call error)/;

export interface Output extends Result {
  /** Names the process or script that is still running, if one is. */
  running?: string;
  /** Whether it tells how a process or script ended, not only how this call did. */
  hasEnded?: boolean;
}

/** Reads a call's result from its output's header or metadata, since what a command printed can say anything. */
export function resultOf(output: unknown): Output {
  const text = textOf(output);
  const wrapped = fields(text.startsWith("{") ? jsonIn(text) : output);
  const { exit_code: code, duration_seconds: duration } = fields(wrapped.metadata);
  if (REFUSAL.test(textOf(wrapped.output) || text) && code !== 0) return { resultStatus: "refused" };
  if (typeof code === "number") {
    const seconds = amount(duration);
    const ms = seconds && seconds * 1000;
    return { ...exited(code, textOf(wrapped.output)), durationMs: ms, ranMs: ms };
  }
  if (wrapped.success === false || wrapped.isError === true)
    return { resultStatus: "error", error: textOf(wrapped.content) };
  if (NOT_RUN.test(text)) return { resultStatus: "error", error: text };
  if (!HEADER.test(text)) return { resultStatus: "success" };
  const divider = /^Output:\s*$/m.exec(text);
  const header = text.slice(0, divider?.index);
  const body = divider ? text.slice(divider.index + divider[0].length).trim() : "";
  if (/^aborted by user/m.test(header)) return { resultStatus: "refused" };
  const running = /^(?:Process|Script) running with (session|cell) ID (\S+)/m.exec(header);
  if (running) return { resultStatus: "success", output: body, running: `${running[1]} ${running[2]}` };
  if (header.startsWith("Script failed"))
    return { resultStatus: "error", error: body.replace(/^Script error:\s*/, ""), hasEnded: true };
  const exit = /^(?:Process exited with code|Exit code:) (-?\d+)/m.exec(header)?.[1];
  const seconds = exit ? amount(/^Wall time: ([\d.]+)/m.exec(header)?.[1]) : undefined;
  return { ...exited(Number(exit ?? 0), body), ranMs: seconds && seconds * 1000, hasEnded: true };
}

/** An MCP call's failure, from the event or item that ends it. The call's own output does not tell. Null if none. */
export function mcpFailureOf({ result, status, error }: Fields): Result | null {
  const { Err: refused, Ok: answer = result } = fields(result);
  const text = word(refused ?? fields(error).message);
  if (REFUSAL.test(text ?? "")) return { resultStatus: "refused" };
  const { isError, is_error, content } = fields(answer);
  if (!text && isError !== true && is_error !== true && status !== "failed") return null;
  return { resultStatus: "error", error: text ?? textOf(content) };
}
