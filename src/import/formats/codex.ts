import { amount, type Fields, fields, isFields, jsonIn, word } from "../../platform/loose-json.ts";
import { qualifiedName } from "../../protocol/calls/shell.ts";
import { type Format, type Result, required, type Sink, textOf, timeOf } from "./format.ts";
import { Pairing } from "./pairing.ts";

const CALL = /^(function|custom_tool|local_shell)_call$/;
const OUTPUT = /^(function|custom_tool|local_shell)_call_output$/;
const OTHER_ITEM = /^(message|reasoning|web_search_call)$/;
const HEADER = /^(Command: |Chunk ID: |Wall time|Exit code: |Process |Script )/;
const REFUSAL = /^((exec command |patch )?rejected by user|aborted( by user|$)|exec_command failed.*rejected by user)/i;
/** Codex's own words for a call that it could not start. */
const NOT_RUN =
  /^(apply_patch verification failed|failed to parse function arguments|unsupported call|(exec_command|write_stdin) failed|execution error|failed in sandbox)/;

const exited = (code: number, output: string): Result =>
  code === 0 ? { resultStatus: "success" } : { resultStatus: "error", error: `Exit code ${code}\n${output}` };

/** Reads a call's result from its output's header or metadata, since what a command printed can say anything. */
function resultOf(output: unknown): Result {
  const text = textOf(output);
  const wrapped = fields(text.startsWith("{") ? jsonIn(text) : output);
  const { exit_code: code, duration_seconds: duration } = fields(wrapped.metadata);
  if (REFUSAL.test(textOf(wrapped.output) || text) && code !== 0) return { resultStatus: "refused" };
  if (typeof code === "number") {
    const seconds = amount(duration);
    return { ...exited(code, textOf(wrapped.output)), durationMs: seconds && seconds * 1000 };
  }
  if (NOT_RUN.test(text)) return { resultStatus: "error", error: text };
  if (!HEADER.test(text)) return { resultStatus: "success" };
  const divider = /^Output:\s*$/m.exec(text);
  const header = text.slice(0, divider?.index);
  const body = divider ? text.slice(divider.index + divider[0].length).trim() : "";
  if (/^aborted by user/m.test(header)) return { resultStatus: "refused" };
  if (header.startsWith("Script failed")) return { resultStatus: "error", error: body };
  return exited(Number(/^(?:Process exited with code|Exit code:) (-?\d+)/m.exec(header)?.[1] ?? 0), body);
}

/**
 * Reads Codex rollouts (its log files). Items come in a `{timestamp, type, payload}` envelope or, in early versions,
 * bare after a header line.
 */
export function codexFormat(sink: Sink): Format {
  const pairing = new Pairing(sink);
  let session: { id: string; at?: number; forkedFrom?: string } | undefined;

  function begin(meta: Fields): void {
    const id = required(meta.id, "the session's id");
    // A forked agent session repeats its parent's header line, which is skipped.
    if (id === session?.forkedFrom) return;
    const root = word(meta.session_id) ?? id;
    session = {
      id: root === id ? id : `${root}:${id}`,
      at: timeOf(meta.timestamp),
      forkedFrom: word(meta.forked_from_id),
    };
  }

  return {
    read(line) {
      const enveloped = "type" in line && isFields(line.payload);
      const item = enveloped ? fields(line.payload) : line;
      const type = word(item.type)?.toLowerCase() ?? "";
      const isFirstLine = enveloped
        ? word(line.type)?.toLowerCase() === "session_meta"
        : !type &&
          "id" in line &&
          "timestamp" in line &&
          ("instructions" in line || "git" in line || Object.keys(line).length === 2);
      if (isFirstLine) begin(item);
      else if (CALL.test(type)) {
        pairing.start({
          sessionId: required(session?.id, "the rollout's first line, with the session's id,"),
          toolName: qualifiedName(word(item.name) ?? type.replace(/_call$/, ""), item.arguments ?? item.action),
          callId: required(item.call_id, "call_id"),
          at: timeOf(line.timestamp) ?? session?.at,
        });
      } else if (OUTPUT.test(type)) {
        pairing.finish(required(item.call_id, "call_id"), resultOf(item.output), timeOf(line.timestamp));
      } else return enveloped || OTHER_ITEM.test(type) || "record_type" in line;
      return true;
    },
    end: () => pairing.end(),
  };
}
