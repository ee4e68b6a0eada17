import { type Fields, fields, items, word } from "../../platform/loose-json.ts";
import { CLAUDE_REFUSAL } from "../../protocol/calls/record.ts";
import { qualifiedName } from "../../protocol/calls/shell.ts";
import { type Format, type Result, required, type Sink, textOf, timeOf } from "./format.ts";
import { Pairing } from "./pairing.ts";

/** Fields that identify a transcript's line, which has a type and one of these, whatever else it holds. */
const MARKS = ["sessionId", "uuid", "leafUuid", "messageId", "session_id"];
const BARE_TYPES = /^(user|assistant|system|summary|progress|file-history-snapshot|queue-operation)$/;

export function claudeResult(error: string | undefined, { interrupted }: { interrupted: boolean }): Result {
  if (interrupted || (error && CLAUDE_REFUSAL.test(error))) return { resultStatus: "refused" };
  return error === undefined ? { resultStatus: "success" } : { resultStatus: "error", error };
}

/** Claude Code transcripts. */
export function claudeFormat(sink: Sink): Format {
  const pairing = new Pairing(sink);
  /** Maps a line's uuid to that of its chain's first line, which names a sub-agent: version 1 gives it no id. */
  const chainStarts = new Map<unknown, string>();
  let session: string | undefined;

  function agentOf(line: Fields): string | undefined {
    if (line.isSidechain !== true) return word(line.parent_tool_use_id);
    if (word(line.agentId)) return word(line.agentId);
    const start = chainStarts.get(line.parentUuid) ?? word(line.uuid) ?? "sidechain";
    chainStarts.set(line.uuid, start);
    return start;
  }

  return {
    read(line) {
      const type = word(line.type)?.toLowerCase();
      if (!type || !(MARKS.some((mark) => mark in line) || BARE_TYPES.test(type))) return false;
      session = word(line.sessionId ?? line.session_id) ?? session;
      const agent = agentOf(line);
      for (const block of items(fields(line.message).content)) {
        const kind = word(block.type)?.toLowerCase();
        if (kind === "tool_use") {
          pairing.start({
            sessionId: required(session, "sessionId") + (agent ? `:${agent}` : ""),
            toolName: qualifiedName(required(block.name, "the tool's name"), block.input),
            callId: required(block.id, "the call's id"),
            at: timeOf(line.timestamp),
          });
        } else if (kind === "tool_result") {
          const error = /^true$/i.test(String(block.is_error)) ? textOf(block.content) : undefined;
          const result = claudeResult(error, { interrupted: fields(line.toolUseResult).interrupted === true });
          pairing.finish(required(block.tool_use_id, "tool_use_id"), result, timeOf(line.timestamp));
        }
      }
      return true;
    },
    end: () => pairing.end(),
  };
}
