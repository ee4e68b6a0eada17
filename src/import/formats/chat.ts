import { fields, items, word } from "../../platform/loose-json.ts";
import { intentOf } from "../../protocol/calls/intent.ts";
import { digest, type FileSink, type Format, required, textOf } from "./format.ts";
import { Pairing } from "./pairing.ts";

/**
 * Reads the OpenAI-style messages of one conversation. Their call ids are not unique, so a call's id is a hash of the
 * conversation up to it, and an unnamed agent session's id is that hash at its first call.
 */
export function chatFormat(sink: FileSink, sessionId?: string): Format {
  const pairing = new Pairing(sink);
  let history = sessionId ?? "";
  return {
    read(message) {
      const role = word(message.role)?.toLowerCase();
      if (!role) return false;
      const text = textOf(message.content).trim();
      history = digest(history, role, text);
      for (const call of message.function_call
        ? [{ function: message.function_call, id: undefined }]
        : items(message.tool_calls)) {
        const { name, arguments: input } = fields(call.function ?? call);
        const tool = required(name, "the tool's name");
        const callId = word(call.id) ?? tool;
        history = digest(history, callId, tool, input);
        sessionId ??= `chat-${history.slice(0, 16)}`;
        pairing.start({ sessionId, intent: intentOf(tool, input), callId, id: history });
      }
      if (role === "tool" || role === "function") {
        pairing.finish(
          required(message.tool_call_id ?? message.name, "tool_call_id"),
          /^error\b/i.test(text) ? { resultStatus: "error", error: text } : { resultStatus: "success", output: text },
        );
      }
      return true;
    },
    end: () => pairing.end(),
  };
}
