import { existsSync, readFileSync } from "node:fs";
import { amount, type Fields, fields, items, word } from "../../platform/loose-json.ts";
import { sum } from "../../platform/statistics.ts";
import { intentOf } from "../../protocol/calls/intent.ts";
import { type Repository, repositoryAt } from "../repository.ts";
import { originOf } from "./describe.ts";
import {
  digest,
  eachOf,
  type FileSink,
  type Format,
  type Result,
  required,
  timeOf,
  tokensWithCache,
} from "./format.ts";
import { geminiEnding } from "./hook-payload.ts";
import { Pairing } from "./pairing.ts";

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
  const { output, error } = fields(fields(items(result)[0]?.functionResponse).response);
  if (/^cancelled$/i.test(String(status)) || /^Tool execution denied by policy/.test(String(error)))
    return { resultStatus: "refused" };
  const ending = geminiEnding(output, error);
  if (ending.status === "error") return { resultStatus: "error", error: ending.text };
  return /^error$/i.test(String(status)) ? { resultStatus: "error" } : { resultStatus: "success", output: ending.text };
}

function tokensIn({ input, cached, tool, output, thoughts }: Fields) {
  const total = (...counts: unknown[]) => sum(counts.map((count) => amount(count) ?? 0));
  return tokensWithCache(total(input, tool), total(output, thoughts), cached);
}

/** A chat lies in `PROJECT/chats`, and a sub-agent's in `PROJECT/chats/PARENT`. PROJECT names the repository's folder. */
function placeOf(file: string): { parent?: string; repository?: Repository } {
  const [, project, parent] = /^(.*)\/chats\/(?:([^/]+)\/)?[^/]+$/.exec(file) ?? [];
  const note = `${project}/.project_root`;
  return {
    parent,
    repository: project && existsSync(note) ? repositoryAt(readFileSync(note, "utf8").trim()) : undefined,
  };
}

/**
 * Gemini CLI's chats: a header with the messages in it or, in later versions, after it. There, a message is written
 * again whenever one of its calls moves on.
 */
export function geminiFormat(sink: FileSink, file: string): Format {
  const pairing = new Pairing(sink);
  const [idOf, started] = [geminiCallIds(), new Set<string>()];
  let session: ({ id: string } & ReturnType<typeof placeOf>) | undefined;

  function readMessage({ id, type, timestamp, model, tokens: used, toolCalls }: Fields): void {
    if (!session) return;
    const sessionId = session.parent ? `${session.parent}:${session.id}` : session.id;
    const setting = { agent: "gemini", model: word(model), repository: session.repository };
    const tokens = tokensIn(fields(used));
    if (tokens)
      sink.usage({
        id: digest(session.id, id),
        sessionId,
        timestamp: timeOf(timestamp),
        ...originOf(setting),
        ...tokens,
      });
    if (type === "user") pairing.interrupt();
    const ownId = session.id;
    eachOf(items(toolCalls), (call) => {
      const [tool, callId] = [required(call.name, "the tool's name"), required(call.id, "the call's id")];
      if (!started.has(callId)) {
        started.add(callId);
        const [intent, at] = [intentOf(tool, call.args), timeOf(call.timestamp ?? timestamp)];
        pairing.start({ sessionId, intent, callId, id: idOf(ownId, tool, call.args), at, setting });
      }
      if (/^(success|error|cancelled)$/i.test(word(call.status) ?? "")) pairing.finish(callId, resultOf(call));
    });
  }

  return {
    read(line) {
      if ("projectHash" in line) session = { id: required(line.sessionId, "sessionId"), ...placeOf(file) };
      else if (!("toolCalls" in line || (session && ("$set" in line || "$rewindTo" in line || "content" in line))))
        return false;
      required(session?.id, "the chat's first line, with the session's id,");
      eachOf([line, ...items(line.messages), ...items(fields(line.$set).messages)], readMessage);
      return true;
    },
    end: () => pairing.end(),
  };
}
