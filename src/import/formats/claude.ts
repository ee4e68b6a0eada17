import { amount, type Fields, fields, isFields, items, word } from "../../platform/loose-json.ts";
import { intentOf } from "../../protocol/calls/intent.ts";
import { CLAUDE_REFUSAL, tokensOf } from "../../protocol/calls/record.ts";
import { type Repository, repositoryAt } from "../repository.ts";
import { originOf } from "./describe.ts";
import { eachOf, type FileSink, type Format, type Result, required, textOf, timeOf } from "./format.ts";
import { Pairing } from "./pairing.ts";

/** Fields that identify a transcript's line, which has a type and one of these, whatever else it holds. */
const MARKS = ["sessionId", "uuid", "leafUuid", "messageId", "session_id"];
const BARE_TYPES = /^(user|assistant|system|summary|progress|file-history-snapshot|queue-operation)$/;

export function claudeResult(error: string | undefined, { interrupted }: { interrupted: boolean }): Result {
  if (interrupted || (error && CLAUDE_REFUSAL.test(error))) return { resultStatus: "refused" };
  return error === undefined ? { resultStatus: "success" } : { resultStatus: "error", error };
}

/** Claude Code first reports on a running command after about this long. */
const UNREPORTED_MS = 3000;
const UNASKED = new Map<unknown, Result["unasked"]>([
  ["acceptEdits", "edits"],
  ["auto", "everything"],
  ["dontAsk", "everything"],
  ["bypassPermissions", "everything"],
]);

function tokensIn(usage: Fields) {
  const cacheWrite1h = amount(fields(usage.cache_creation).ephemeral_1h_input_tokens) ?? 0;
  return tokensOf({
    input: usage.input_tokens,
    output: usage.output_tokens,
    cacheRead: usage.cache_read_input_tokens,
    cacheWrite: (amount(usage.cache_creation_input_tokens) ?? 0) - cacheWrite1h,
    cacheWrite1h,
  });
}

/** Claude Code transcripts. */
export function claudeFormat(sink: FileSink): Format {
  const pairing = new Pairing(sink);
  /** Maps a line's uuid to that of its chain's first line, which names a sub-agent: version 1 gives it no id. */
  const chainStarts = new Map<unknown, string>();
  /**
   * The main agent's open commands, each with when its reports say that it began to run. Only some versions report.
   * One that only reads or searches is taken to be quick unless it does.
   */
  const commands = new Map<unknown, { began?: number; isQuick: boolean }>();
  let unasked: Result["unasked"];
  let reportsProgress = false;
  let session: string | undefined;
  let repository: Repository | undefined;

  function agentOf(line: Fields): string | undefined {
    if (line.isSidechain !== true) return word(line.parent_tool_use_id);
    if (word(line.agentId)) return word(line.agentId);
    const start = chainStarts.get(line.parentUuid) ?? word(line.uuid) ?? "sidechain";
    chainStarts.set(line.uuid, start);
    return start;
  }

  function finish(block: Fields, line: Fields): void {
    const [callId, text] = [required(block.tool_use_id, "tool_use_id"), textOf(block.content)];
    const error = /^true$/i.test(String(block.is_error)) ? text : undefined;
    const result = claudeResult(error, { interrupted: fields(line.toolUseResult).interrupted === true });
    const [at, { began, isQuick } = { isQuick: false }] = [timeOf(line.timestamp), commands.get(callId)];
    const ranMs = at && began ? at - began : isQuick && reportsProgress ? UNREPORTED_MS : undefined;
    commands.delete(callId);
    pairing.finish(callId, { ...result, output: text, ranMs, unasked }, at);
  }

  function readMessage(line: Fields, agent: string | undefined): void {
    const { content, model, id, usage } = fields(line.message);
    const sessionId = () => required(session, "sessionId") + (agent ? `:${agent}` : "");
    const setting = { agent: "claude", model: word(model), repository };
    const blocks = items(content).map((block) => ({ block, kind: word(block.type)?.toLowerCase() ?? "" }));
    if (line.type === "user" && !agent && !blocks.some(({ kind }) => kind === "tool_result")) pairing.interrupt();
    const [tokens, usageId] = [tokensIn(fields(usage)), word(line.requestId ?? id)];
    if (tokens && usageId && session)
      sink.usage({
        id: usageId,
        sessionId: sessionId(),
        timestamp: timeOf(line.timestamp),
        ...originOf(setting),
        ...tokens,
      });
    eachOf(blocks, ({ block, kind }) => {
      if (kind.endsWith("tool_result")) finish(block, line);
      if (!kind.endsWith("tool_use")) return;
      const [tool, callId] = [required(block.name, "the tool's name"), required(block.id, "the call's id")];
      const intent = intentOf(tool, block.input);
      const isQuick =
        intent.changesNothing && intent.checks.length === 0 && !/^Bash:(gh|sleep|tail|find)\b/.test(intent.name);
      if (tool === "Bash" && !agent) commands.set(callId, { isQuick });
      pairing.start({
        sessionId: sessionId(),
        intent,
        callId,
        at: timeOf(line.timestamp),
        setting,
      });
    });
  }

  return {
    read(line) {
      const type = word(line.type)?.toLowerCase();
      if (!type || !(MARKS.some((mark) => mark in line) || BARE_TYPES.test(type))) return false;
      session = word(line.sessionId ?? line.session_id) ?? session;
      // Later lines have the folder that the agent's shell has moved to.
      repository ??= repositoryAt(word(line.cwd));
      if (line.permissionMode) unasked = UNASKED.get(line.permissionMode);
      const progress = type === "progress" ? fields(line.data) : {};
      if (progress.type === "bash_progress") {
        reportsProgress = true;
        const [at, command] = [timeOf(line.timestamp), commands.get(line.parentToolUseID)];
        if (at && command) command.began = at - 1000 * ((amount(progress.elapsedTimeSeconds) ?? 0) + 1);
      } else if (isFields(progress.message)) {
        readMessage({ timestamp: line.timestamp, ...progress.message }, word(progress.agentId ?? line.parentToolUseID));
      } else readMessage(line, agentOf(line));
      return true;
    },
    end: () => pairing.end(),
  };
}
