import { amount, type Fields, fields, jsonIn, word } from "../../platform/loose-json.ts";

/** What the agents' hook payloads say of a tool call. A hook loads this while its agent waits, so it imports little. */

/** The events that follow a tool call, in lower case. */
export const AFTER_CALL = ["posttooluse", "posttoolusefailure", "aftertool"];

export type Sender = "claude" | "codex" | "gemini" | "cursor" | "copilot";

/** `unknown`: Codex gives a command's output and not its exit code. */
export type Ending = { status: "success" | "refused"; text?: string } | { status: "error" | "unknown"; text: string };

const exited = (code: unknown, output: unknown): Ending =>
  word(code) && word(code) !== "0"
    ? { status: "error", text: `Exit code ${code}\n${word(output) ?? ""}` }
    : { status: "success", text: typeof output === "string" ? output : undefined };

/** How a call ended, by the text that Gemini CLI gives its model. A command's exit code follows its output. */
export function geminiEnding(output: unknown, error: unknown): Ending {
  if (error) return { status: "error", text: word(fields(error).message ?? error) ?? "" };
  const text = typeof output === "string" ? output.replace(/^<untrusted_context>\n|\n<\/untrusted_context>$/g, "") : "";
  const exit = /\nExit Code: (-?\d+)(\n(Signal|Background PIDs|Process Group PGID):.*)*$/.exec(text);
  return exited(exit?.[1], text.slice(0, exit?.index).replace(/^Output: |\nProcess Group PGID:.*$/g, ""));
}

export function endingOf(payload: Fields): Ending {
  const event = word(payload.hook_event_name)?.toLowerCase();
  const response = fields(payload.tool_response);
  if (payload.is_interrupt === true || response.interrupted === true || payload.failure_type === "permission_denied")
    return { status: "refused" };
  if (event === "posttoolusefailure")
    return { status: "error", text: word(payload.error ?? payload.error_message) ?? "" };
  if (event === "aftertool") return geminiEnding(response.llmContent, response.error);
  // Cursor, Copilot and Codex report a command that failed in the event for a success.
  if ("tool_output" in payload) {
    const { tool_output: given } = payload;
    const output = fields(typeof given === "string" ? jsonIn(given) : given);
    return exited(output.exitCode, word(output.stderr) ?? output.stdout ?? output.output);
  }
  if ("tool_result" in payload) {
    const { result_type: type, text_result_for_llm: given } = fields(payload.tool_result);
    const text = word(given) ?? "";
    if (type === "denied" || type === "rejected") return { status: "refused" };
    return type === "failure" ? { status: "error", text } : exited(/exit code (-?\d+)>$/.exec(text)?.[1], text);
  }
  if (response.isError === true)
    return { status: "error", text: word(fields([response.content].flat()[0]).text) ?? "" };
  const isOutputAlone = "turn_id" in payload && typeof payload.tool_response === "string";
  if (isOutputAlone) return { status: "unknown", text: String(payload.tool_response) };
  const printed = response.numFiles === 0 && !response.content ? "" : undefined;
  return {
    status: "success",
    text: typeof response.stdout === "string" ? `${response.stdout}\n${response.stderr ?? ""}` : printed,
  };
}

/** The tool's name as the agent's transcript has it, so that both count as one tool. */
export const toolOf = (payload: Fields) =>
  "turn_id" in payload && payload.tool_name === "Bash" ? "exec_command" : payload.tool_name;

export const sessionOf = (payload: Fields) => payload.conversation_id ?? payload.session_id;

export const durationOf = (payload: Fields) => amount(payload.duration_ms ?? payload.duration);

/** Which agent sent a payload. Cursor and Copilot also run the hooks in Claude Code's settings. */
export function senderOf(payload: Fields, installedFor?: Sender): Sender {
  if ("cursor_version" in payload || "conversation_id" in payload) return "cursor";
  if (installedFor && installedFor !== "claude") return installedFor;
  const transcript = word(payload.transcript_path) ?? "";
  if (/^(Before|After)/.test(String(payload.hook_event_name)) || transcript.includes("/.gemini/")) return "gemini";
  if ("turn_id" in payload || /\/rollout-[^/]*$/.test(transcript)) return "codex";
  return "tool_result" in payload || "timestamp" in payload ? "copilot" : "claude";
}
