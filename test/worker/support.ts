import { applyD1Migrations, createExecutionContext } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { vi } from "vitest";
import worker from "../../dist/worker.js";

await applyD1Migrations(env.DB, env.MIGRATIONS);

export const ORIGIN = "http://localhost";

export function send(url, init = {}) {
  const request = new Request(new URL(url, ORIGIN), { redirect: "manual", ...init });
  if (!request.headers.has("host")) request.headers.set("host", "localhost");
  // Through `exports.default`, the pool adds a layer with every request, and each is slower than the last.
  return Promise.resolve(worker.fetch(request, env, createExecutionContext()));
}

export const http = (token, method, path, body = undefined, headers = {}) =>
  send(path, {
    method,
    body: typeof body === "string" ? body : JSON.stringify(body),
    headers: { ...(token && { authorization: `Bearer ${token}` }), "content-type": "application/json", ...headers },
  });

export async function api(method, path, body = undefined, token = env.OWNER_TOKEN) {
  const response = await http(token, method, path, body);
  const json = await response.json();
  if (!response.ok) throw new Error(json.error.message);
  return json;
}

export const grant = async (kind, more = {}, admin = undefined) =>
  (await api("POST", "/api/grants", { name: `${kind}-${crypto.randomUUID()}`, kind, ...more }, admin)).token;

/** The official client, with the tools listed so that it holds results to their output schemas. */
export async function connect(token, path = "/mcp", options = {}) {
  const client = new Client({ name: "test", version: "1" }, options);
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(path, ORIGIN), { requestInit, fetch: send }));
  await client.listTools();
  async function call(name, args = {}) {
    const result = await client.callTool({ name, arguments: args });
    if (result.isError) throw new Error(result.content[0].text);
    return result.structuredContent;
  }
  return { client, call };
}

export const rows = async (sql, ...values) =>
  (
    await env.DB.prepare(sql)
      .bind(...values)
      .all()
  ).results;

/** A fresh workspace, with an admin token and a connected agent. */
export async function workspace() {
  const { name, token: admin } = await api("POST", "/api/workspaces", { name: `w-${crypto.randomUUID()}` });
  const agent = await grant("agent", {}, admin);
  const manage = (method, path, body = undefined) => api(method, path, body, admin);
  return { name, admin, agent, manage, ...(await connect(agent)) };
}

/** Ten workspaces are served a minute, so this fires for as many minutes as it takes to reach them all. */
export async function cron(at = Date.now()) {
  for (let minute = 0; minute < (await rows("SELECT name FROM workspaces")).length / 10; minute++) {
    await worker.scheduled({ scheduledTime: at + minute * 60_000 }, env);
  }
}

/**
 * A runner's socket, worked by the test. It is of protocol 1 unless `hello` says more, and says that it serves the
 * worktrees in `serves`. Throws if the server turns it away.
 */
export async function dial(token, hello = {}, serves = []) {
  const query = new URLSearchParams({ checkout: "repo", journal: crypto.randomUUID(), ...hello });
  const response = await http(token, "GET", `/api/runner?${query}`, undefined, { upgrade: "websocket" });
  const { webSocket } = response;
  if (!webSocket) throw new Error((await response.json()).error.message);
  const inbox = { welcome: [], lease: [], drop: [], locate: [] };
  const closed = new Promise((resolve) => webSocket.addEventListener("close", ({ code }) => resolve(code)));
  webSocket.addEventListener("message", ({ data }) => {
    const message = JSON.parse(data);
    inbox[message.type].push(message);
    if (message.type !== "locate") return;
    const folder = serves.find((root) => `${message.path}/`.startsWith(`${root}/`)) ?? null;
    webSocket.send(JSON.stringify({ located: message.id, folder }));
  });
  webSocket.accept();
  const next = (type) => vi.waitUntil(() => inbox[type].shift(), { timeout: 10_000, interval: 2 });
  const say = (message) => webSocket.send(JSON.stringify(message));
  const report = ({ job, fence }, result) => say({ jobId: job.id, fence, chunks: [], result });
  return {
    welcome: await next("welcome"),
    inbox,
    closed,
    next,
    say,
    report,
    /** Answers the next job, and gives it. */
    async answer(result) {
      const lease = await next("lease");
      report(lease, result);
      return lease.job;
    },
    close() {
      webSocket.close(1000);
      return closed;
    },
  };
}

/** Connects as the runner of checkout "repo". Gives a function that answers the next job with a result. */
export const scriptedRunner = async (admin) => (await dial(await grant("runner", {}, admin))).answer;
