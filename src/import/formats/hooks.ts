import { isGlobalId, word } from "../../platform/loose-json.ts";
import { intentOf } from "../../protocol/calls/intent.ts";
import { repositoryAt } from "../repository.ts";
import { claudeResult } from "./claude.ts";
import { describeCall } from "./describe.ts";
import { digest, type Format, type Result, required, type Sink } from "./format.ts";
import { geminiCallIds } from "./gemini.ts";
import {
  AFTER_CALL,
  durationOf,
  type Ending,
  endingOf,
  type Sender,
  senderOf,
  sessionOf,
  toolOf,
} from "./hook-payload.ts";

function resultOf(ending: Ending): Result {
  if (ending.status === "unknown") return { resultStatus: "partial" };
  if (ending.status === "success") return { resultStatus: "success", output: ending.text };
  return claudeResult(ending.text, { interrupted: ending.status === "refused" });
}

interface Live {
  /** When the hook ran, since payloads carry no time. */
  endedAt?: number;
  sender?: Sender;
  /** Names Gemini CLI's calls across the hook's processes. */
  geminiId?: ReturnType<typeof geminiCallIds>;
}

/** The payloads that agents give their hooks. */
export function hookFormat(sink: Sink, { endedAt, sender, geminiId = geminiCallIds() }: Live = {}): Format {
  let position = 0;
  return {
    read(payload) {
      const event = word(payload.hook_event_name)?.toLowerCase();
      if (!event) return false;
      if (!AFTER_CALL.includes(event)) return true;
      const agent = word(payload.agent_id);
      const sessionId = required(sessionOf(payload), "session_id") + (agent ? `:${agent}` : "");
      const tool = required(toolOf(payload), "tool_name");
      const intent = intentOf(tool, payload.tool_input);
      const given = word(payload.tool_use_id) ?? "";
      const id = isGlobalId(given)
        ? given
        : digest(sessionId, given, intent.stableName, payload.tool_input, given || (endedAt ?? position));
      const [durationMs, ending] = [durationOf(payload), endingOf(payload)];
      // The transcript has this call with its result, and only a long id would join the two.
      if (ending.status === "unknown" && endedAt && id !== given) return true;
      sink.call({
        id: event === "aftertool" ? geminiId(sessionId, tool, payload.tool_input) : id,
        sessionId,
        timestamp: endedAt && Math.max(0, Math.round(endedAt - (durationMs ?? 0))),
        position: position++,
        durationMs,
        ...describeCall(intent, resultOf(ending), {
          agent: sender ?? senderOf(payload),
          model: word(payload.model),
          repository: repositoryAt(word(payload.cwd ?? [payload.workspace_roots].flat()[0])),
        }),
      });
      return true;
    },
  };
}
