import { expect, test } from "vitest";
import { http, rows, workspace } from "./support.ts";

const attributes = (given) =>
  Object.entries(given).map(([key, value]) => ({
    key,
    value: typeof value === "boolean" ? { boolValue: value } : { stringValue: value },
  }));
const span = (spanId, parentSpanId, name, given, seconds = 1) => ({
  ...{ traceId: "ab", spanId, parentSpanId, name, attributes: attributes(given) },
  ...{ startTimeUnixNano: 1e18, endTimeUnixNano: 1e18 + seconds * 1e9 },
});

/** The calls that are stored after these exports. */
async function stored(...exports) {
  const { name, manage } = await workspace();
  for (const spans of exports) await manage("POST", "/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans }] }] });
  return rows("SELECT tool, status, kind, waitedMs FROM calls WHERE workspace = ? ORDER BY id", name);
}

const mcp = (id, parent) => span(id, parent, "tools/call search", { "mcp.method.name": "tools/call" });
const [tool, client, server] = [
  span("01", "00", "execute_tool search", { "gen_ai.operation.name": "execute_tool" }),
  mcp("02", "01"),
  mcp("03", "02"),
];

test.each([
  ["together", [[server, client, tool]]],
  ["inside out", [[server], [client], [tool]]],
  ["outside in", [[tool], [client], [server]]],
  ["with the server's last, and again", [[client, tool], [server], [client, tool]]],
])("the spans of one call count once when they come %s", async (_, exports) =>
  expect(await stored(...exports)).toHaveLength(1),
);

const within = (given, more) => ({ ...given, attributes: [...given.attributes, ...attributes(more)] });

test.each([
  ["before the miner has seen it", false],
  ["once it has been counted", true],
])("a call joins the conversation of a parent span that comes later, %s", async (_, isCounted) => {
  const { manage, call } = await workspace();
  const send = (...spans) => manage("POST", "/v1/traces", { resourceSpans: [{ scopeSpans: [{ spans }] }] });
  const inChat = (given) => within(given, { "gen_ai.conversation.id": "chat" });
  const inner = within(client, { "mcp.session.id": "transport" });
  const read = span("09", "00", "execute_tool read", { "gen_ai.operation.name": "execute_tool" });
  await send(inChat({ ...read, startTimeUnixNano: 0.9e18 }), inner);
  if (isCounted) expect((await call("mine_session_patterns")).totalSessions).toBe(2);
  await send(inChat(tool));
  await send(inner);
  for (const query of [{}, { sessionFilter: "chat" }])
    expect(await call("mine_session_patterns", { ...query, minOccurrences: 1 })).toMatchObject({
      totalSessions: 1,
      totalCalls: 2,
      bigramPatterns: [{ sequence: ["read", "search"], occurrences: 1 }],
    });
});

test("MCP calls side by side stay apart", async () =>
  expect(await stored([mcp("01", "00")], [mcp("02", "00")])).toHaveLength(2));

test("Claude Code's spans give a call's result and its wait, though its children come first", async () => {
  const bash = (id) => span(id, "00", "claude_code.tool", { tool_name: "Bash", full_command: "npm test" });
  const blocked = (id, parent, decision) => span(id, parent, "claude_code.tool.blocked_on_user", { decision }, 30);
  expect(
    await stored(
      [blocked("02", "01", "accept")],
      [span("03", "01", "claude_code.tool.execution", { success: false, error: "ShellError" }), bash("01")],
      [blocked("05", "04", "reject"), bash("04")],
    ),
  ).toEqual([
    { tool: "Bash:npm test", status: "error", kind: "check", waitedMs: 30_000 },
    { tool: "Bash:npm test", status: "refused", kind: "refusal", waitedMs: 30_000 },
  ]);
});

test.each(["/v1/traces", "/v1/logs"])("an error of %s is a Status, in the request's encoding", async (path) => {
  const { agent } = await workspace();
  expect(await (await http(agent, "POST", path, [])).json()).toMatchObject({
    code: 3,
    message: expect.stringContaining("not an OTLP"),
  });
  const refused = await http(null, "POST", path, "", { "content-type": "application/x-protobuf" });
  const [codeTag, code, messageTag] = new Uint8Array(await refused.arrayBuffer());
  expect([refused.status, refused.headers.get("content-type"), codeTag, code, messageTag]).toEqual([
    401,
    "application/x-protobuf",
    8,
    16,
    18,
  ]);
});
