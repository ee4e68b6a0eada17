/** The tool calls in OTLP traces. One call may be several spans, which may come in separate exports. */

import { groupBy } from "../../platform/collections.ts";
import { LIMITS } from "../../platform/limits.ts";
import { type Fields, fields, isGlobalId, items, word } from "../../platform/loose-json.ts";
import { failureKindOf } from "../calls/failure-kind.ts";
import { intentOf } from "../calls/intent.ts";
import { type CallRecord, loggedName, shortError } from "../calls/record.ts";
import { claudeCall, claudeUsage, type Exported } from "./claude-code.ts";
import { type Attributes, attributesOf, hexId, microseconds, placeAt } from "./values.ts";

/** Every call has a span for its permission. One that a rule answers is shorter than this. */
const LEAST_WAIT_MS = 1000;
const SESSION_ATTRIBUTES = ["gen_ai.conversation.id", "mcp.session.id", "session.id"];

/** What is remembered of a span, for its parent or child that is yet to come. */
export interface SpanNote {
  span: string;
  /** Null unless the span may be a part of its parent's call. */
  parent: string | null;
  /** The id of the call that it stands for, or what it adds to its parent's. */
  facts: Partial<Pick<CallRecord, "id" | "resultStatus" | "error" | "waitedMs">>;
}

export interface Span {
  key: string;
  parent: string;
  role: "tool" | "mcp" | "claude_code.tool" | "claude_code.tool.execution" | "claude_code.tool.blocked_on_user";
  attributes: Attributes;
  call: Pick<CallRecord, "sessionId" | "timestamp" | "position" | "durationMs" | "error">;
  tool: string | undefined;
}

function roleOf(name: string, attributes: Attributes): Span["role"] | undefined {
  const marks = (key: string, value: string) => attributes.get(key)?.toLowerCase() === value;
  if (/^claude_code\.tool(\.execution|\.blocked_on_user)?$/.test(name)) return name as Span["role"];
  if (marks("mcp.method.name", "tools/call")) return "mcp";
  if (marks("gen_ai.operation.name", "execute_tool") || marks("openinference.span.kind", "tool")) return "tool";
}

function errorOf(span: Fields, attributes: Attributes): string | undefined {
  const { code, message } = fields(span.status);
  if (!/^(2|(STATUS_CODE_)?ERROR)$/i.test(word(code) ?? "")) return;
  const exception = attributesOf(items(span.events).find(({ name }) => name === "exception"));
  return word(message) ?? exception.get("exception.message") ?? attributes.get("error.type") ?? "";
}

export const resourceSpansOf = (request: Fields) => request.resourceSpans ?? request.batches;

/** The spans of a trace export that are about tool calls, and the tokens in it. */
export function readSpans(request: Fields): Omit<Exported, "calls"> & { spans: Span[] } {
  const found: ReturnType<typeof readSpans> = { spans: [], usage: [], rejected: 0 };
  for (const group of items(resourceSpansOf(request))) {
    const resource = attributesOf(group.resource);
    const scopes = items(group.scopeSpans ?? group.instrumentationLibrarySpans);
    for (const span of scopes.flatMap(({ spans }) => items(spans))) {
      const [name = "", attributes] = [word(span.name), attributesOf(span)];
      const [trace, id] = [hexId(span.traceId), hexId(span.spanId)];
      const [start, end] = [microseconds(span.startTimeUnixNano), microseconds(span.endTimeUnixNano)];
      const session = SESSION_ATTRIBUTES.map((key) => attributes.get(key) ?? resource.get(key)).find(Boolean) ?? trace;
      const agent = name.startsWith("claude_code.") && attributes.get("agent_id");
      const sessionId = loggedName(agent ? `${session}:${agent}` : session);
      if (name === "claude_code.llm_request") found.usage.push(...claudeUsage(attributes, sessionId, end));
      const role = roleOf(name, attributes);
      if (!role) continue;
      const tool =
        role === "claude_code.tool"
          ? attributes.get("tool_name")
          : (attributes.get("gen_ai.tool.name") ??
            attributes.get("tool.name") ??
            name.replace(/^(execute_tool|tools\/call)( +|$)/i, ""));
      if (!tool || !trace || !id) {
        found.rejected++;
        continue;
      }
      const keyOf = (spanId: string) => `span:${trace}:${spanId}`.slice(0, LIMITS.nameLength);
      const durationMs = start && end && end >= start ? (end - start) / 1000 : undefined;
      const call = { sessionId, ...placeAt(start), durationMs, error: errorOf(span, attributes) };
      found.spans.push({ key: keyOf(id), parent: keyOf(hexId(span.parentSpanId)), role, attributes, call, tool });
    }
  }
  return found;
}

/** What one of Claude Code's child spans says of its parent's call. */
function factsOf({ role, attributes, call }: Span): SpanNote["facts"] {
  if (role === "claude_code.tool.blocked_on_user")
    return {
      waitedMs: call.durationMs && (call.durationMs >= LEAST_WAIT_MS ? call.durationMs : 0),
      ...(attributes.get("decision") === "reject" && { resultStatus: "refused" }),
    };
  if (attributes.get("success") !== "false" && call.error === undefined) return { resultStatus: "success" };
  return { resultStatus: "error", error: shortError(attributes.get("error") ?? call.error ?? "") };
}

function callOf({ role, attributes, call, tool = "" }: Span, facts: SpanNote["facts"]): CallRecord {
  const own = role === "claude_code.tool" && claudeCall(attributes, facts.resultStatus ?? "partial", facts.error);
  if (own) return { ...call, ...own, waitedMs: facts.waitedMs };
  const { name, roles } = intentOf(tool, attributes.get("gen_ai.tool.call.arguments") ?? attributes.get("input.value"));
  const resultStatus = call.error === undefined ? "success" : "error";
  const [agent, model] = [attributes.get("gen_ai.agent.name"), attributes.get("gen_ai.request.model")];
  const kind = failureKindOf(resultStatus, roles, call.error);
  return { ...call, toolName: loggedName(name), resultStatus, kind, agent, model };
}

/**
 * Makes calls of spans, given the notes on earlier ones. A `tools/call` span under another call's span is that same
 * call, seen from further in. The two get one id, whichever comes first, and the outer one's session: `moved` has the
 * calls whose inner span came earlier.
 */
export function joinSpans(
  spans: Span[],
  earlier: SpanNote[],
): { calls: CallRecord[]; moved: CallRecord[]; notes: SpanNote[] } {
  const isPart = ({ role }: Span) => role.startsWith("claude_code.tool.");
  const notes: SpanNote[] = spans
    .filter(isPart)
    .map((span) => ({ span: span.key, parent: span.parent, facts: factsOf(span) }));
  const children = groupBy([...earlier, ...notes], ({ parent }) => parent ?? "");
  const ids = new Map(earlier.map(({ span, facts }) => [span, facts.id]));
  const whole = new Map(spans.filter((span) => !isPart(span)).map((span) => [span.key, span]));
  const outerOf = ({ role, parent }: Span) => (role === "mcp" ? whole.get(parent) : undefined);
  // A call is at most an agent's span, its client's and its server's.
  const groups = groupBy(whole.values(), (span) => (outerOf(outerOf(span) ?? span) ?? outerOf(span) ?? span).key);

  const moved: CallRecord[] = [];
  const calls = Array.from(groups, ([key, group]) => {
    const outer = whole.get(key) as Span;
    const facts: SpanNote["facts"] = Object.assign(
      {},
      ...group.flatMap((span) => children.get(span.key)?.map((note) => note.facts) ?? []),
    );
    const given = outer.attributes.get("gen_ai.tool.call.id") ?? outer.attributes.get("tool_use_id");
    const parentId = outer.role === "mcp" ? ids.get(outer.parent) : undefined;
    const known = ids.get(key) ?? parentId ?? facts.id;
    const id = known ?? (given && isGlobalId(given) ? given : key);
    for (const span of group)
      notes.push({ span: span.key, parent: span.role === "mcp" ? span.parent : null, facts: { id } });
    const error = group.map(({ call }) => call.error).find((text) => text !== undefined);
    const call = { ...callOf({ ...outer, call: { ...outer.call, error: outer.call.error ?? error } }, facts), id };
    if (facts.id && !parentId) moved.push(call);
    return call;
  });
  return { calls, moved, notes };
}
