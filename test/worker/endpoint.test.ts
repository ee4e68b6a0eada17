import { runDurableObjectAlarm } from "cloudflare:test";
import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { researched } from "../support/results.mjs";
import { api, connect, grant, http, rows, scriptedRunner, workspace } from "./support.ts";

const LIST = { jsonrpc: "2.0", id: 1, method: "tools/list" };
const post = (token, body = LIST, headers = {}, path = "/mcp") =>
  http(token, "POST", path, body, { accept: "application/json, text/event-stream", ...headers });

test("no request is anonymous, and Origin and Host are checked", async () => {
  const agent = await grant("agent");
  expect((await post(agent)).status).toBe(200);
  expect((await post(null)).status).toBe(401);
  expect((await post("wb_agent_guess")).status).toBe(401);
  expect((await post(await grant("runner"))).status).toBe(403);
  expect((await post(agent, LIST, { origin: "https://example.com" })).status).toBe(403);
  expect((await post(agent, LIST, { host: "example.com" })).status).toBe(403);
});

test("tokens are stored hashed, and stop working when revoked", async () => {
  const { token } = await api("POST", "/api/grants", { name: "short-lived" });
  expect(JSON.stringify(await rows("SELECT * FROM grants"))).not.toContain(token);
  expect((await post(token)).status).toBe(200);
  await api("DELETE", "/api/grants/short-lived");
  expect((await post(token)).status).toBe(401);
});

test.each(["2025-11-25", "2026-07-28"])("a call on revision %s is answered and logged", async (revision) => {
  const token = await grant("agent");
  const { client, call } = await connect(
    token,
    "/mcp?toolsets=runs",
    revision > "2026" ? { versionNegotiation: { mode: "auto" } } : {},
  );
  expect(client.getNegotiatedProtocolVersion()).toBe(revision);
  for (const tool of (await client.listTools()).tools) {
    expect(tool).toMatchObject({
      name: expect.stringContaining("delivery"),
      outputSchema: { type: "object" },
      annotations: {},
    });
  }
  await call("list_self_directed_delivery_runs");
  await expect(call("get_self_directed_delivery_run", { runId: "run_none" })).rejects.toThrow(/no such run/);
  await expect(call("no_such_tool")).rejects.toThrow(/Unknown tool/);
  const { id } = await api("GET", "/api/whoami", undefined, token);
  await vi.waitFor(async () => {
    const logged = await rows("SELECT status FROM calls WHERE grantId = ? ORDER BY position", id);
    expect(logged).toEqual([{ status: "success" }, { status: "error" }]);
  });
});

test("input past a limit is refused by the limit's name", async () => {
  const agent = await grant("agent");
  const message = async (response) => (await (await response).json()).error.message;
  expect(await message(post(agent, `"${"x".repeat(1_100_000)}"`))).toContain("limit of 1 MiB");
  expect(await message(post(agent, `${"[".repeat(50_000)}${"]".repeat(50_000)}`))).toContain("limit of 32 levels");
  expect(await message(post(agent, LIST, {}, "/mcp?toolsets=nope"))).toContain("Choose from runs");
  const { call } = await connect(agent);
  const run = (args) => call("run_self_directed_delivery_loop", { goal: "x", ...args });
  await expect(run({ goal: "x".repeat(2001) })).rejects.toThrow("goal: longer than the limit of 2000 characters");
  await expect(run({ learnings: Array(21).fill("x") })).rejects.toThrow("learnings: longer than the limit of 20 items");
});

test("only a runner's token leases jobs, and only its newest lease reports", async () => {
  const [agent, runner] = [await grant("agent"), await grant("runner")];
  const dial = (token) =>
    http(token, "GET", "/api/runner?checkout=repo&journal=j1", undefined, { upgrade: "websocket" });
  async function open() {
    const socket = (await dial(runner)).webSocket;
    const messages = [];
    socket.addEventListener("message", ({ data }) => void messages.push(JSON.parse(data)));
    socket.accept();
    return { socket, lease: () => vi.waitUntil(() => messages.find(({ type }) => type === "lease")) };
  }
  for (const token of [agent, env.OWNER_TOKEN]) expect((await dial(token)).status).toBe(403);
  const first = await open();
  const { call } = await connect(agent);
  const { runId } = await call("run_self_directed_delivery_loop", { goal: "x", waitSeconds: 0 });
  const stale = await first.lease();
  const second = await open();
  const fresh = await second.lease();
  const report = ({ job, fence }, message) =>
    second.socket.send(JSON.stringify({ jobId: job.id, fence, chunks: [], result: { kind: "error", message } }));
  report(stale, "stale");
  report(fresh, "fresh");
  expect((await call("get_self_directed_delivery_run", { runId, waitSeconds: 5 })).summary).toBe("Failed: fresh");
});

test("requests past the stated rate are refused by its name", async () => {
  const register = () => http(null, "POST", "/oauth/register", { redirect_uris: ["http://127.0.0.1/back"] });
  const refused = await vi.waitUntil(
    async () => (await Promise.all(Array.from({ length: 30 }, register))).find(({ status }) => status === 429),
    20_000,
  );
  expect((await refused.json()).error).toMatchObject({
    message: expect.stringContaining("limit of 10 requests a second"),
    retryable: true,
  });
});

test("a waiting run and an idle runner leave no alarm behind", async () => {
  const { name, admin, call } = await workspace();
  const answer = await scriptedRunner(admin);
  const started = call("run_self_directed_delivery_loop", { goal: "x", mode: "guided" });
  await answer(researched());
  const { runId, status } = await started;
  const [run, checkout] = [env.RUNS.getByName(`${name}/${runId}`), env.CHECKOUTS.getByName(`${name}/repo`)];
  // The one that watched the research job's lease is still to fire.
  expect([status, await runDurableObjectAlarm(checkout)]).toEqual(["waiting", true]);
  expect([await runDurableObjectAlarm(checkout), await runDurableObjectAlarm(run)]).toEqual([false, false]);
});
