import { type Fields, fields, isFields, jsonIn, word } from "../../platform/loose-json.ts";
import { intentOf } from "../../protocol/calls/intent.ts";
import { nameIn } from "../../runner/git/repository-name.ts";
import { repositoryAt } from "../repository.ts";
import { mcpFailureOf, resultOf } from "./codex-results.ts";
import { originOf, type Setting } from "./describe.ts";
import { digest, type FileSink, type Format, type Result, required, timeOf, tokensWithCache } from "./format.ts";
import { Pairing } from "./pairing.ts";
import { Polling } from "./polling.ts";

const OUTPUT = /_call_output$|^tool_search_output$/;
/** Calls that the model's provider runs, whose one item also tells how they ended. */
const HOSTED = /^(web_search|image_generation)_call$/;
const OTHER_ITEM = /^(message|reasoning)$/;

const tokensIn = (usage: Fields) =>
  tokensWithCache(usage.input_tokens, usage.output_tokens, usage.cached_input_tokens, usage.cache_write_input_tokens);

/**
 * Reads Codex rollouts (its log files). Items come in a `{timestamp, type, payload}` envelope or, in early versions,
 * bare after a header line.
 */
export function codexFormat(sink: FileSink): Format {
  const pairing = new Pairing(sink);
  const polling = new Polling(pairing);
  const mcpFailures = new Map<unknown, Result | null>();
  let session: { id: string; at?: number; forkedFrom?: string } | undefined;
  /** The oldest agent session whose history this one repeats. Forks count their shared messages under it, and so once. */
  let ancestor: string | undefined;
  let unasked: Result["unasked"];
  let setting: Setting = { agent: "codex" };

  function begin(meta: Fields): void {
    const id = required(meta.id, "the session's id");
    ancestor = id;
    // A forked agent session repeats its parents' header lines, which are skipped.
    if (id === session?.forkedFrom) {
      session.forkedFrom = word(meta.forked_from_id);
      return;
    }
    const root = word(meta.session_id) ?? id;
    session = {
      id: root === id ? id : `${root}:${id}`,
      at: timeOf(meta.timestamp),
      forkedFrom: word(meta.forked_from_id),
    };
    const [found, remote] = [repositoryAt(word(meta.cwd)), word(fields(meta.git).repository_url)];
    setting = {
      agent: "codex",
      repository: remote ? { root: found?.root ?? "", name: nameIn(remote) ?? found?.name } : found,
    };
  }

  function start(type: string, item: Fields, at: number | undefined): void {
    const sessionId = required(session?.id, "the rollout's first line, with the session's id,");
    const input = item.arguments ?? item.action;
    const intent = intentOf(word(item.name) ?? type.replace(/_call$/, ""), input);
    const namespace = word(item.namespace)?.replace(/_+$/, "");
    if (namespace && namespace !== "functions") intent.name = `${namespace}__${intent.name}`;
    const isHosted = HOSTED.test(type);
    const callId = isHosted ? (word(item.id) ?? digest(ancestor, at, item)) : required(item.call_id, "call_id");
    pairing.start({ sessionId, intent, callId, at: at ?? session?.at, setting });
    if (isHosted) pairing.finish(callId, { resultStatus: item.status === "failed" ? "error" : "success" });
    const { session_id: process, cell_id: cell } = fields(typeof input === "string" ? jsonIn(input) : input);
    if (item.name === "write_stdin") polling.poll(callId, `session ${process}`);
    if (item.name === "wait" && cell) polling.poll(callId, `cell ${cell}`);
  }

  function countTokens(
    { total_token_usage: total, last_token_usage: last }: Fields,
    timestamp: number | undefined,
  ): void {
    const tokens = tokensIn(fields(last));
    // An event is often repeated. The running total tells one message from the next.
    const id = digest(ancestor, tokensIn(fields(total)));
    if (tokens && session) sink.usage({ id, sessionId: session.id, timestamp, ...originOf(setting), ...tokens });
  }

  return {
    read(line) {
      const enveloped = "type" in line && isFields(line.payload);
      const item = enveloped ? fields(line.payload) : line;
      const [envelope, type = ""] = [line.type, item.type].map((given) => word(given)?.toLowerCase());
      const isFirstLine = enveloped
        ? envelope === "session_meta"
        : !type &&
          "id" in line &&
          "timestamp" in line &&
          ("instructions" in line || "git" in line || Object.keys(line).length === 2);
      if (isFirstLine) begin(item);
      else if (envelope === "turn_context") {
        setting = { ...setting, model: word(item.model) };
        const mayWrite = /write|full-access/.test(JSON.stringify(item.sandbox_policy ?? ""));
        unasked = item.approval_policy === "never" ? "everything" : mayWrite ? "edits" : undefined;
      } else if (type === "token_count") countTokens(fields(item.info), timeOf(line.timestamp));
      else if (type === "user_message") pairing.interrupt();
      else if (type === "mcp_tool_call_end") mcpFailures.set(item.call_id, mcpFailureOf(item));
      else if (type === "item_completed" && /^mcp_?tool_?call$/i.test(String(fields(item.item).type)))
        mcpFailures.set(fields(item.item).id, mcpFailureOf(fields(item.item)));
      else if (envelope === "event_msg") return enveloped;
      else if (type.endsWith("_call") && (enveloped || session || "call_id" in item))
        start(type, item, timeOf(line.timestamp));
      else if (OUTPUT.test(type)) {
        const result = mcpFailures.get(item.call_id) ?? resultOf(item.output);
        mcpFailures.delete(item.call_id);
        polling.finish(required(item.call_id, "call_id"), { ...result, unasked }, timeOf(line.timestamp));
      } else return enveloped || OTHER_ITEM.test(type) || "record_type" in line;
      return true;
    },
    end: () => pairing.end(),
  };
}
