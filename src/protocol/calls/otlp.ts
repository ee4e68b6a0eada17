import { Buffer } from "node:buffer";
import { LIMITS } from "../../platform/limits.ts";
import { amount, type Fields, fields, isGlobalId, items, word } from "../../platform/loose-json.ts";
import type { CallRecord } from "./record.ts";
import { loggedName } from "./record.ts";
import { qualifiedName } from "./shell.ts";

type Attributes = Map<unknown, string | undefined>;

const SESSION_ATTRIBUTES = ["gen_ai.conversation.id", "mcp.session.id", "session.id"];
const LATEST_NANOS = 2 ** 64;

function attributesOf(owner: unknown): Attributes {
  return new Map(
    items(fields(owner).attributes).map(({ key, value }) => {
      const { stringValue, intValue } = fields(value);
      return [key, word(stringValue ?? intValue)];
    }),
  );
}

/** Reads a trace or span id as hex. The standard says hex, but Tempo and protobuf's own JSON write base64. */
function hexId(value: unknown): string {
  const id = word(value) ?? "";
  return /^[\da-f]*$/i.test(id) ? id.toLowerCase() : Buffer.from(id, "base64").toString("hex");
}

function microseconds(nanos: unknown): number | undefined {
  const value = amount(nanos);
  return value && value < LATEST_NANOS ? Math.round(value / 1000) : undefined;
}

/** The name of the tool that a span called. Null if the span is not a tool call. */
function toolOf(span: Fields, attributes: Attributes): string | undefined | null {
  const marks = (key: string, value: string) => attributes.get(key)?.toLowerCase() === value;
  const isCall =
    marks("gen_ai.operation.name", "execute_tool") ||
    marks("mcp.method.name", "tools/call") ||
    marks("openinference.span.kind", "tool");
  if (!isCall) return null;
  const name = word(span.name)?.replace(/^(execute_tool|tools\/call)( +|$)/i, "");
  return attributes.get("gen_ai.tool.name") ?? attributes.get("tool.name") ?? name;
}

function errorOf(span: Fields, attributes: Attributes): string | undefined {
  const { code, message } = fields(span.status);
  if (!/^(2|(STATUS_CODE_)?ERROR)$/i.test(word(code) ?? "")) return;
  const exception = attributesOf(items(span.events).find(({ name }) => name === "exception"));
  return word(message) ?? exception.get("exception.message") ?? attributes.get("error.type") ?? "";
}

export const resourceSpansOf = (request: Fields) => request.resourceSpans ?? request.batches;

/**
 * The tool calls in an OTLP trace export, with errors at full length. `rejected` counts tool spans that lack a name
 * or ids.
 */
export function callsInTraces(request: Fields): { calls: CallRecord[]; rejected: number } {
  const calls: CallRecord[] = [];
  let rejected = 0;
  for (const group of items(resourceSpansOf(request))) {
    const resource = attributesOf(group.resource);
    for (const span of items(group.scopeSpans ?? group.instrumentationLibrarySpans).flatMap(({ spans }) =>
      items(spans),
    )) {
      const attributes = attributesOf(span);
      const tool = toolOf(span, attributes);
      if (tool === null) continue;
      const [trace, spanId] = [hexId(span.traceId), hexId(span.spanId)];
      if (!tool || !trace || !spanId) {
        rejected++;
        continue;
      }
      const session = SESSION_ATTRIBUTES.map((key) => attributes.get(key) ?? resource.get(key)).find(Boolean);
      const callId = attributes.get("gen_ai.tool.call.id");
      const input = attributes.get("gen_ai.tool.call.arguments") ?? attributes.get("input.value");
      const [start, end] = [microseconds(span.startTimeUnixNano), microseconds(span.endTimeUnixNano)];
      const error = errorOf(span, attributes);
      calls.push({
        id: callId && isGlobalId(callId) ? callId : `span:${trace}:${spanId}`.slice(0, LIMITS.nameLength),
        sessionId: loggedName(session ?? trace),
        toolName: loggedName(qualifiedName(tool, input)),
        resultStatus: error === undefined ? "success" : "error",
        timestamp: start && Math.floor(start / 1000),
        // One agent session's spans come in separate exports, so only their start times can order them.
        position: start && start % 1000,
        durationMs: start && end && end >= start ? (end - start) / 1000 : undefined,
        error,
      });
    }
  }
  return { calls, rejected };
}
