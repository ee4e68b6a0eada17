import { execFileSync } from "node:child_process";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { CreateMessageRequestSchema } from "@modelcontextprotocol/sdk/types.js";
import { createMcpHandler, McpServer } from "@modelcontextprotocol/server";
import { afterAll, beforeAll, expect, test } from "vitest";
import { z } from "zod";
import { freePort, startEverything } from "../support/everything.mjs";
import { json, receiver } from "../support/receiver.mjs";
import { connect, Sandbox, until } from "../support/sandbox.mjs";
import { RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let server, direct, mock;

const apply = (name, policy) =>
  server.api("PUT", `/api/policies/${name}`, { source: JSON.stringify({ version: "1", default: "allow", ...policy }) });
const callBody = (name, args = {}) => ({
  jsonrpc: "2.0",
  id: 1,
  method: "tools/call",
  params: { name, arguments: args },
});
const answering =
  (result) =>
  ({ body }, response) =>
    json(response, { jsonrpc: "2.0", id: JSON.parse(body || "{}").id, result });

function send(name, body, { headers, token = server.agentToken, signal } = {}) {
  const all = {
    authorization: `Bearer ${token}`,
    "content-type": "application/json",
    accept: "application/json, text/event-stream",
    ...headers,
  };
  return fetch(`${server.mcpUrl}/${name}`, {
    method: "POST",
    headers: all,
    body: typeof body === "string" ? body : JSON.stringify(body),
    signal,
  });
}
const post = async (...args) => (await send(...args)).text();

async function addMock(name, policy, url = mock.url) {
  mock.answer = (_, response) => response.writeHead(404).end();
  await server.api("POST", "/api/servers", { name, url, headers: { "x-key": "upstream-secret-1" }, timeoutSeconds: 1 });
  if (policy) await apply(name, policy);
  mock.answer = answering({ content: [] });
  mock.requests.length = 0;
}

beforeAll(async () => {
  const repo = sandbox.repo("repo", { "waybill.json": { checks: [{ name: "ok", command: "true" }] } });
  [server, direct, mock] = await Promise.all([sandbox.up({ repo }), startEverything(sandbox), receiver()]);
  expect((await server.cli(["server", "add", "everything", direct])).stdout).toMatch(/It has \d+ tools/);
});
afterAll(() => Promise.all([mock.close(), sandbox.close()]));

test("a real server is denied until it has a policy, and then behaves as it does directly", async () => {
  const [ours, theirs] = [
    await connect(`${server.mcpUrl}/everything`, server.agentToken, { sampling: {} }),
    await connect(direct, null, { sampling: {} }),
  ];
  await expect(ours.call("echo", { message: "hi" })).rejects.toThrow(/rule "default" of policy everything@0/);
  const suggested = sandbox.write("suggested.yaml", (await server.cli(["policy", "suggest", "everything"])).stdout);
  expect((await sandbox.cli(["policy", "apply", suggested, "--server", "everything"])).stderr).toContain(
    "A person has to",
  );
  expect((await server.cli(["policy", "apply", suggested, "--server", "everything"])).code).toBe(0);
  expect((await ours.client.listTools()).tools.map(({ name }) => name)).toContain("echo");
  await expect(ours.call("get-sum", { a: 1, b: 2 })).rejects.toThrow(/rule "hide"/);
  await apply("everything", {});
  async function tour({ client, call }) {
    client.setRequestHandler(CreateMessageRequestSchema, () => ({
      role: "assistant",
      model: "m",
      content: { type: "text", text: "sampled" },
    }));
    const progress = [];
    const slow = await call(
      "trigger-long-running-operation",
      { duration: 0.3, steps: 3 },
      { onprogress: (step) => progress.push(step.progress) },
    );
    const { resources } = await client.listResources();
    const failures = await Promise.all(
      [call("get-sum", { a: "x" }), client.getPrompt({ name: "none" })].map((asked) => asked.catch(String)),
    );
    const sampled = await call("trigger-sampling-request", { prompt: "p" });
    return [
      await client.listTools(),
      await client.listPrompts(),
      await client.readResource(resources[0]),
      slow,
      progress.slice(0, 2),
      sampled,
      failures,
    ];
  }
  expect(await tour(ours)).toEqual(await tour(theirs));
  const { token } = await server.api("POST", "/api/grants", { name: "intruder" });
  expect(
    (
      await send("everything", callBody("echo"), {
        token,
        headers: { "mcp-session-id": ours.client.transport.sessionId },
      })
    ).status,
  ).toBe(404);
  await Promise.all([ours.client.close(), theirs.client.close()]);
});

test("a run's dogfood call passes the same policy", async () => {
  const { call } = await server.connect();
  const run = () =>
    call(RUN, {
      goal: "Use it",
      dogfood: { scenarioId: "s", prompt: "p", toolName: "everything/echo", toolArgs: { message: "hi" } },
    });
  expect(await run()).toMatchObject({ status: "completed", dogfood: { output: "Echo: hi" } });
  await apply("everything", { tools: { echo: { action: "deny", reason: "Quiet" } } });
  expect(await run()).toMatchObject({ status: "failed", dogfood: { output: expect.stringContaining("Quiet") } });
  await apply("everything", {});
});

test("revision 2026-07-28 passes, with its mirrored headers held to the body", async () => {
  await addMock("modern", { hide: ["secret"] });
  const handler = createMcpHandler(() => {
    const upstream = new McpServer({ name: "modern", version: "1" });
    const inputSchema = z.object({ region: z.string().meta({ "x-mcp-header": "Region" }) });
    for (const name of ["where", "secret"])
      upstream.registerTool(name, { inputSchema }, ({ region }) => ({ content: [{ type: "text", text: region }] }));
    return upstream;
  });
  mock.answer = async ({ method, headers, body }, response) => {
    const answer = await handler.fetch(new Request(mock.url, { method, headers, body }));
    response.writeHead(answer.status, Object.fromEntries(answer.headers)).end(await answer.text());
  };
  const client = new Client({ name: "t", version: "1" }, { versionNegotiation: { mode: "auto" } });
  await client.connect(
    new StreamableHTTPClientTransport(new URL(`${server.mcpUrl}/modern`), {
      requestInit: { headers: { authorization: `Bearer ${server.agentToken}` } },
    }),
  );
  expect([client.getNegotiatedProtocolVersion(), (await client.listTools()).tools.length]).toEqual(["2026-07-28", 1]);
  expect((await client.callTool({ name: "where", arguments: { region: "eu-é" } })).content[0].text).toBe("eu-é");
  expect((await client.callTool({ name: "secret", arguments: {} })).isError).toBe(true);
  expect(
    await post("modern", callBody("where", { region: "eu" }), { headers: { "mcp-param-region": "us" } }),
  ).toContain("disagrees");
});

test("what is forwarded is exactly what was judged", async () => {
  await addMock("strict", {
    tools: {
      drop: { action: "deny" },
      pay: { require: [{ conditions: [{ path: "args.amount", op: "lte", value: 10 }] }] },
    },
  });
  const { id: _, ...notification } = callBody("drop");
  const ways = [
    [[callBody("drop")]],
    [notification],
    [callBody("DROP")],
    [{ ...callBody("drop"), method: "Tools/Call" }],
    [{ ...callBody("ok"), Params: { name: "drop" } }],
    [{ ...callBody("ok"), params: { name: "ok", Name: "drop" } }],
    [callBody("pay", { amount: 1, Amount: 99 })],
    ['{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"ok","name":"drop"}}'],
    [callBody("ok"), { headers: { "mcp-name": "drop" } }],
    [{ jsonrpc: "2.0", id: 1, method: "ping" }, { headers: { "mcp-method": "tools/call" } }],
  ];
  for (const way of ways) expect(await post("strict", ...way)).toMatch(/"error"|Denied/);
  expect(mock.requests).toEqual([]);
  await post(
    "strict",
    '{"jsonrpc":"2.0","id":1,"method":"tools/call","params":{"name":"pay","arguments":{"amount":99,"amount":1,"to":12345678901234567890}}}',
  );
  expect(mock.requests[0].body).toContain('{"amount":1,"to":12345678901234567890}');
  expect(mock.requests[0].headers).toMatchObject({ "x-key": "upstream-secret-1" });
  expect(JSON.stringify(mock.requests)).not.toContain(server.agentToken);
  expect(() => execFileSync("grep", ["-rq", "upstream-secret-1", sandbox.path("data")])).toThrow(
    expect.objectContaining({ status: 1 }),
  );
});

test("a wholly hidden page keeps its cursor, and a stream is neither buffered nor left open", async () => {
  await addMock("paged", { hide: ["a", "b"] });
  mock.answer = answering({ tools: [{ name: "a" }, { name: "b" }], nextCursor: "2" });
  expect(JSON.parse(await post("paged", { jsonrpc: "2.0", id: 1, method: "tools/list" })).result).toEqual({
    tools: [],
    nextCursor: "2",
  });
  await server.api("POST", "/api/servers", { name: "paged", url: mock.url });
  let closed = false;
  mock.answer = (_, response) => {
    response.writeHead(200, { "content-type": "text/event-stream" });
    const ticking = setInterval(
      () => response.write('data: {"jsonrpc":"2.0","method":"notifications/progress"}\n\n'),
      50,
    );
    response.on("close", () => (closed = !clearInterval(ticking)));
  };
  const abort = new AbortController();
  const { value } = await (await send("paged", callBody("slow"), { signal: abort.signal })).body.getReader().read();
  expect(Buffer.from(value).toString()).toContain("progress");
  abort.abort();
  await until(() => closed, "the upstream request to be cancelled", 10_000);
});

const stream = (response) => response.writeHead(200, { "content-type": "text/event-stream" });
test.each([
  ["hangs", () => {}, "was silent for 1.0 s", "kept"],
  ["hangs mid-stream", (_, response) => stream(response).write(": hello\n\n"), "was silent", "kept"],
  [
    "cuts its stream",
    (_, response) => stream(response).write("data: {", () => response.destroy()),
    "cut its stream",
    "kept",
  ],
  ["drops the connection", (_, response) => response.destroy(), "may have run", "kept"],
  ["sends garbage", (_, response) => response.end("<html>"), "not MCP", "kept"],
  ["streams garbage", (_, response) => stream(response).write("data: nonsense\n\n"), "not MCP", "kept"],
  ["fails the tool", answering({ isError: true, content: [] }), "isError", "kept"],
  ["redirects", (_, response) => response.writeHead(307, { location: "/elsewhere" }).end(), "redirect", "returned"],
  [
    "rejects the call",
    (_, response) => json(response, { jsonrpc: "2.0", id: 1, error: { code: -32602, message: "No" } }),
    "-32602",
    "returned",
  ],
  ["is down", null, "could not be reached. The call did not run", "returned"],
])("an upstream that %s gives a clear error", async (title, answer, message, quota) => {
  const name = title.replaceAll(" ", "-");
  await addMock(
    name,
    { all_tools: { limits: [{ counter: "once", window: "day", max: 1 }] } },
    answer ? mock.url : `http://127.0.0.1:${await freePort()}`,
  );
  mock.answer = answer;
  const other = await server.connect(server.agentToken, "/mcp/everything");
  const [failed, fine] = await Promise.all([post(name, callBody("t")), other.call("echo", { message: "fine" })]);
  await other.client.close();
  expect([failed, fine[0].text, mock.requests.length]).toEqual([
    expect.stringContaining(message),
    "Echo: fine",
    answer ? 1 : 0,
  ]);
  expect((await post(name, callBody("t"))).includes("Denied") ? "kept" : "returned").toBe(quota);
});

test("an approval, from the hold to the webhook to the terminal; limits outlast a SIGKILL", async () => {
  const hook = await receiver();
  await server.api("POST", "/api/webhooks", { url: hook.url });
  await addMock("bank", {
    classes: { Financial: { approval: true } },
    tools: { ping: { limits: [{ counter: "once", window: "day", max: 1 }] } },
  });
  const refund = (amount) => post("bank", callBody("create_refund", { amount }));
  const [id] = (await refund(5)).match(/approval_\w+/);
  await until(() => hook.requests.some(({ body }) => body.includes(id)));
  expect((await sandbox.cli(["approvals"])).stdout).toContain("amount: 5");
  expect((await sandbox.cli(["approvals", "approve", id])).code).toBe(2);
  expect((await server.cli(["approvals", "approve", id])).code).toBe(0);
  expect([await refund(6), await refund(5), await refund(5)].map((text) => text.includes("Held"))).toEqual([
    true,
    false,
    true,
  ]);
  expect(await post("bank", callBody("ping"))).not.toContain("Denied");
  await server.kill();
  server = await server.restart();
  expect(await post("bank", callBody("ping"))).toContain("Denied");
  hook.close();
});
