import { type Fields, fields, items, word } from "../../platform/loose-json.ts";
import { qualifiedName } from "../../protocol/calls/shell.ts";
import { digest, type Format, type Result, required, type Sink, timeOf } from "./format.ts";
import { geminiEnding } from "./hook-payload.ts";

function countInMemory(): (key: string) => number {
  const counts = new Map<string, number>();
  return (key) => counts.set(key, (counts.get(key) ?? 0) + 1).get(key) as number;
}

/**
 * Gives ids to Gemini CLI's calls. Its hooks get none, so in both hook and transcript a call is known by its tool, its
 * arguments, and `count`: how many such calls its session has made.
 */
export const geminiCallIds =
  (count = countInMemory()) =>
  (sessionId: string, tool: string, input: unknown) => {
    const key = digest(sessionId, tool, Object.entries(fields(input)).sort());
    return digest(key, count(key));
  };

function resultOf({ status, result }: Fields): Result {
  if (status === "cancelled") return { resultStatus: "refused" };
  const { output, error } = fields(fields(items(result)[0]?.functionResponse).response);
  const ending = geminiEnding(output, error);
  if ("text" in ending) return { resultStatus: "error", error: ending.text };
  return { resultStatus: status === "error" ? "error" : "success" };
}

/** Gemini CLI's chats: a header, then each message, which is written again whenever one of its calls moves on. */
export function geminiFormat(sink: Sink): Format {
  const [idOf, ended] = [geminiCallIds(), new Set<unknown>()];
  let sessionId: string | undefined;
  return {
    read(line) {
      if ("projectHash" in line) sessionId = required(line.sessionId, "sessionId");
      if (!sessionId) return false;
      for (const call of items(line.toolCalls)) {
        if (!/^(success|error|cancelled)$/.test(word(call.status) ?? "") || ended.has(call.id)) continue;
        ended.add(call.id);
        const tool = required(call.name, "the tool's name");
        sink.call({
          id: idOf(sessionId, tool, call.args),
          sessionId,
          toolName: qualifiedName(tool, call.args),
          timestamp: timeOf(call.timestamp),
          position: ended.size,
          ...resultOf(call),
        });
      }
      return true;
    },
  };
}
