import { amount, fields, isGlobalId, word } from "../../platform/loose-json.ts";
import { qualifiedName } from "../../protocol/calls/shell.ts";
import { claudeResult } from "./claude.ts";
import { digest, type Format, required, type Sink } from "./format.ts";

export const HOOK_EVENTS = ["PostToolUse", "PostToolUseFailure"];

/** Claude Code hook payloads. They carry no time, so a live hook passes the moment it ran as `endedAt`. */
export function hookFormat(sink: Sink, endedAt?: number): Format {
  let position = 0;
  return {
    read(payload) {
      const event = word(payload.hook_event_name)?.toLowerCase();
      if (!event) return false;
      if (!HOOK_EVENTS.some((name) => name.toLowerCase() === event)) return true;
      const agent = word(payload.agent_id);
      const sessionId = required(payload.session_id, "session_id") + (agent ? `:${agent}` : "");
      const toolName = qualifiedName(required(payload.tool_name, "tool_name"), payload.tool_input);
      const id = word(payload.tool_use_id) ?? "";
      const durationMs = amount(payload.duration_ms);
      const error = event.endsWith("failure") ? (word(payload.error) ?? "") : undefined;
      sink.call({
        id: isGlobalId(id) ? id : digest(sessionId, id, toolName, payload.tool_input, id || (endedAt ?? position)),
        sessionId,
        toolName,
        timestamp: endedAt && Math.max(0, Math.round(endedAt - (durationMs ?? 0))),
        position: position++,
        durationMs,
        ...claudeResult(error, {
          interrupted: payload.is_interrupt === true || fields(payload.tool_response).interrupted === true,
        }),
      });
      return true;
    },
  };
}
