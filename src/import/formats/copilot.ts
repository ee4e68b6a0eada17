import { amount, type Fields, fields, isFields, word } from "../../platform/loose-json.ts";
import { sum } from "../../platform/statistics.ts";
import { intentOf } from "../../protocol/calls/intent.ts";
import { perTokenType, type Tokens, tokensOf } from "../../protocol/calls/record.ts";
import { nameIn } from "../../runner/git/repository-name.ts";
import { repositoryAt } from "../repository.ts";
import { originOf, type Setting } from "./describe.ts";
import { digest, exited, type FileSink, type Format, required, timeOf, tokensWithCache } from "./format.ts";
import { Pairing } from "./pairing.ts";
import { Polling } from "./polling.ts";

const SHELL = /^((read|write)_)?(bash|powershell)$/;
const EXIT = /<[^<>\n]{0,200}(?:exited|completed) with exit code (-?\d+)>\s*$/;
const RUNNING =
  /<command (?:with (?:shellId|id|sessionId): (\S+) is still running|started in background with \w+: ([^\s>]+))[^<>]*>\s*$/i;

function resultOf({ success, error, result }: Fields, isShell: boolean) {
  const { code, message } = fields(error);
  if (/^(denied|rejected)$/i.test(String(code))) return { resultStatus: "refused" as const };
  if (/^false$/i.test(String(success))) return { resultStatus: "error" as const, error: word(message ?? error) };
  const output = word(fields(result).content) ?? "";
  // A command that failed is reported as a success, with its exit code after its output.
  const [exit, running] = isShell ? [EXIT.exec(output), RUNNING.exec(output)] : [];
  if (exit) return { ...exited(Number(exit[1]), output.slice(0, exit.index)), hasEnded: true };
  return {
    resultStatus: "success" as const,
    output: output.slice(0, running?.index),
    running: running?.[1] ?? running?.[2],
  };
}

const tokensIn = (usage: Fields) =>
  tokensWithCache(usage.inputTokens, usage.outputTokens, usage.cacheReadTokens, usage.cacheWriteTokens);

/** Copilot CLI's session events. */
export function copilotFormat(sink: FileSink): Format {
  const pairing = new Pairing(sink);
  const polling = new Polling(pairing);
  const [shellCalls, usersOwn, asked] = [new Set<string>(), new Set<unknown>(), new Set<unknown>()];
  let session: string | undefined;
  let setting: Setting = { agent: "copilot" };
  /** The output tokens of all messages so far, and of those before the last shutdown. */
  const said = { all: 0, earlier: 0 };
  let lastTotals = new Map<string, Tokens | null>();

  function begin({ sessionId, context, selectedModel }: Fields): void {
    const { gitRoot, cwd, repository: remote } = fields(context);
    const found = repositoryAt(word(gitRoot ?? cwd));
    session = required(sessionId, "sessionId");
    const repository = found && word(remote) ? { ...found, name: nameIn(String(remote)) } : found;
    setting = { agent: "copilot", model: word(selectedModel), repository };
  }

  function start(data: Fields, at: number | undefined): void {
    const { toolName, mcpServerName: server, mcpToolName: served, parentToolCallId: parent, arguments: input } = data;
    const tool = word(server) && word(served) ? `mcp__${server}__${served}` : required(toolName, "toolName");
    const callId = required(data.toolCallId, "toolCallId");
    const sessionId = required(session, "the session.start event") + (word(parent) ? `:${parent}` : "");
    pairing.start({
      sessionId,
      intent: intentOf(tool, input),
      callId,
      at,
      setting: { ...setting, model: word(data.model) ?? setting.model },
    });
    if (SHELL.test(tool)) shellCalls.add(callId);
    if (SHELL.exec(tool)?.[1]) polling.poll(callId, String(fields(input).shellId ?? fields(input).sessionId));
  }

  /** Only a shutdown has the input tokens. After a resume, some versions count on and others start again. */
  function countTokens(metrics: Fields, timestamp: number | undefined): void {
    const totals = new Map(
      Object.entries(metrics).map(([model, used]) => [model, tokensIn(fields(fields(used).usage))]),
    );
    const output = sum([...totals.values()].map((tokens) => tokens?.output ?? 0));
    const countsOn = output > said.all - said.earlier / 2;
    for (const [model, total] of totals) {
      const before = countsOn ? lastTotals.get(model) : null;
      const tokens = total && tokensOf(perTokenType((type) => total[type] - (before?.[type] ?? 0)));
      if (tokens && session)
        sink.usage({
          id: digest(session, model, timestamp),
          sessionId: session,
          timestamp,
          ...originOf({ ...setting, model }),
          ...tokens,
        });
    }
    [said.earlier, lastTotals] = [said.all, totals];
  }

  return {
    read(line) {
      const type = word(line.type)?.toLowerCase() ?? "";
      if (!/^(\w+\.[\w.]+|abort)$/.test(type) || !isFields(line.data)) return false;
      const { data } = line;
      if (type === "session.start") begin(data);
      else if (type === "session.model_change") setting = { ...setting, model: word(data.newModel) };
      else if (type === "session.shutdown") countTokens(fields(data.modelMetrics), timeOf(line.timestamp));
      else if (type === "assistant.message") said.all += amount(data.outputTokens) ?? 0;
      else if (type === "user.message") pairing.interrupt();
      else if (type === "permission.requested") asked.add(fields(data.permissionRequest).toolCallId);
      else if (type === "tool.user_requested") usersOwn.add(data.toolCallId);
      else if (usersOwn.has(data.toolCallId)) return true;
      else if (type === "tool.execution_start") start(data, timeOf(line.timestamp));
      else if (type === "tool.execution_complete") {
        const callId = required(data.toolCallId, "toolCallId");
        const unasked = asked.delete(callId) ? undefined : "everything";
        polling.finish(callId, { ...resultOf(data, shellCalls.delete(callId)), unasked }, timeOf(line.timestamp));
      }
      return true;
    },
    end: () => pairing.end(),
  };
}
