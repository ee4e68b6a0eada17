/** Claude Code's own telemetry: its log events, and the attributes that its spans share with them. */

import { sha256 } from "../../platform/crypto.ts";
import { amount, type Fields, fields, items, jsonIn, word } from "../../platform/loose-json.ts";
import { failureKindOf } from "../calls/failure-kind.ts";
import { intentOf } from "../calls/intent.ts";
import { type CallRecord, type CallStatus, loggedName, tokensOf, type UsageRecord } from "../calls/record.ts";
import { type Attributes, attributesOf, microseconds, placeAt } from "./values.ts";

export interface Exported {
  calls: CallRecord[];
  usage: UsageRecord[];
  /** How many records were of a tool call, but lacked its name or an id. */
  rejected: number;
}

/** What a tool's attributes say of a call, with `error` at full length. Null if they name no tool. */
export function claudeCall(attributes: Attributes, resultStatus: CallStatus, error?: string) {
  const [parameters = {}, input] = ["tool_parameters", "tool_input"].map((key) =>
    fields(jsonIn(attributes.get(key) ?? "")),
  );
  const { mcp_server_name: server, mcp_tool_name: served, full_command: command } = parameters;
  const tool = word(server) && word(served) ? `mcp__${server}__${served}` : attributes.get("tool_name");
  if (!tool) return null;
  const { name, roles, isHarmless } = intentOf(tool, { command: command ?? attributes.get("full_command"), ...input });
  const kind = failureKindOf(resultStatus, roles, error);
  return { toolName: loggedName(name), resultStatus, error, kind, harmless: isHarmless || undefined, agent: "claude" };
}

/** The tokens of a request to the model. None if it has no id by which to count it once. */
export function claudeUsage(attributes: Attributes, sessionId: string, at: number | undefined, otherId?: string) {
  const id = attributes.get("request_id") ?? otherId;
  const tokens = tokensOf({
    input: attributes.get("input_tokens"),
    output: attributes.get("output_tokens"),
    cacheRead: attributes.get("cache_read_tokens"),
    cacheWrite: attributes.get("cache_creation_tokens"),
  });
  const { timestamp } = placeAt(at);
  return id && tokens ? [{ id, sessionId, timestamp, agent: "claude", model: attributes.get("model"), ...tokens }] : [];
}

/** The tool calls and tokens in an OTLP log export. */
export function readLogs(request: Fields): Exported {
  const found: Exported = { calls: [], usage: [], rejected: 0 };
  for (const group of items(request.resourceLogs)) {
    for (const record of items(group.scopeLogs).flatMap(({ logRecords }) => items(logRecords))) {
      const attributes = attributesOf(group.resource, record);
      const names = [fields(record.body).stringValue, record.eventName, attributes.get("event.name")].map(word);
      const event = names.find((name) => name?.startsWith("claude_code."))?.slice("claude_code.".length);
      const isRefusal = event === "tool_decision" && attributes.get("decision") === "reject";
      // Another program's results may be calls too, and so are counted as not understood.
      if (!event && names.some((name) => /\.tool_(result|call)$/.test(name ?? ""))) found.rejected++;
      if (event !== "tool_result" && event !== "api_request" && !isRefusal) continue;

      const session = attributes.get("session.id");
      const end = microseconds(record.timeUnixNano) ?? microseconds(record.observedTimeUnixNano);
      const ownId = sha256(JSON.stringify([event, end, [...attributes]]));
      if (event === "api_request") {
        if (session) found.usage.push(...claudeUsage(attributes, session, end, ownId));
        continue;
      }
      const call = isRefusal
        ? claudeCall(attributes, "refused")
        : attributes.get("success")?.toLowerCase() === "false"
          ? claudeCall(attributes, "error", attributes.get("error") ?? attributes.get("error_type"))
          : claudeCall(attributes, "success");
      if (!call || !session) {
        found.rejected++;
        continue;
      }
      const durationMs = amount(attributes.get("duration_ms"));
      const start = end && Math.max(0, Math.round(end - 1000 * (durationMs ?? 0)));
      const id = attributes.get("tool_use_id") ?? ownId;
      found.calls.push({ ...call, ...placeAt(start), id, sessionId: loggedName(session), durationMs });
    }
  }
  return found;
}
