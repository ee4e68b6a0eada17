import { expect, onTestFinished, test } from "vitest";
import { request } from "../../src/local/client.ts";
import { connectTools } from "../../src/local/mcp.ts";
import { PEER_LEFT } from "../../src/local/workerd.ts";
import { json, receiver } from "../support/receiver.mjs";

const STORAGE_DOWN = "Storage is briefly unavailable. Retry in a few seconds.";
const unavailable = (response) => json(response, { error: { code: "unavailable", message: STORAGE_DOWN } }, 503);

async function serve(answer) {
  const server = await receiver(answer);
  onTestFinished(server.close);
  return { requests: server.requests, target: { url: server.url, token: "t" } };
}

/** An MCP server that gives these results to its tool calls, in turn. */
const serveTools = (results) =>
  serve(({ body }, response) => {
    const { id, method, params } = JSON.parse(body);
    if (id === undefined) return response.writeHead(202).end();
    const greeting = { capabilities: { tools: {} }, serverInfo: { name: "mock", version: "1" } };
    const result = method === "initialize" ? { ...greeting, protocolVersion: params.protocolVersion } : results.shift();
    json(response, { jsonrpc: "2.0", id, result });
  });

const failure = (text, code) => ({
  isError: true,
  content: [{ type: "text", text }],
  ...(code && { _meta: { "waybill/error": { code } } }),
});

test("a read is repeated while the server says to retry, and a write is sent once", async () => {
  const { target, requests } = await serve(({ method }, response) =>
    method === "GET" && requests.length > 1 ? json(response, { grants: [] }) : unavailable(response),
  );
  expect(await request(target, (api) => api.grants.$get)).toEqual({ grants: [] });
  await expect(request(target, (api) => api.grants.$post, { json: { name: "ci" } })).rejects.toMatchObject({
    code: "unavailable",
    message: STORAGE_DOWN,
  });
  expect(requests.map(({ method }) => method)).toEqual(["GET", "GET", "POST"]);
});

test.each([
  ["never answers", () => {}],
  ["stops half way", (_, response) => response.writeHead(200).write("{")],
])("a request to a server that %s ends at its time limit", async (_, answer) => {
  const { target } = await serve(answer);
  await expect(request({ ...target, timeoutMs: 100 }, (api) => api.grants.$get)).rejects.toThrow(
    `${target.url} cannot be reached (no answer in time). Is it running?`,
  );
});

test("a page that is not the API's is named as such", async () => {
  const { target } = await serve((_, response) => response.end("<html>"));
  await expect(request(target, (api) => api.grants.$get)).rejects.toThrow(
    "The server answered 200. Is this a Waybill URL?",
  );
});

test("a name stays one segment of the path", async () => {
  const { target, requests } = await serve((_, response) => json(response, {}));
  const revoke = (name) => request(target, (api) => api.grants[":name"].$delete, { param: { name } });
  await revoke("../keys?x=$&#");
  for (const name of ["", ".", ".."]) await expect(revoke(name)).rejects.toThrow("is not a name or an id");
  expect(requests.map(({ url }) => url)).toEqual(["/api/grants/..%2Fkeys%3Fx%3D%24%26%23"]);
});

test("a tool's error keeps its code, and only one that says so is retried", async () => {
  const { target } = await serveTools([
    failure(STORAGE_DOWN, "unavailable"),
    { content: [], structuredContent: { count: 0 } },
    failure("No such run.", "not_found"),
    failure("From a release that sends no code."),
  ]);
  const call = await connectTools(target);
  expect(await call("list_learnings", {})).toEqual({ count: 0 });
  await expect(call("list_learnings", {})).rejects.toMatchObject({ code: "not_found", message: "No such run." });
  await expect(call("list_learnings", {})).rejects.toMatchObject({ code: "invalid" });
});

test("of workerd's stacks only the bare ones are dropped, however long they are", () => {
  const bare = `stack:${" /node_modules/@cloudflare/workerd@5a3f0c1 7f00aa".repeat(40)}`;
  expect([bare, `${bare}; sentryErrorContext = jsgInternalError`].map((line) => PEER_LEFT.test(line))).toEqual([
    true,
    false,
  ]);
});
