import { env } from "cloudflare:workers";
import { expect, test, vi } from "vitest";
import { checked, researched } from "../support/results.mjs";
import { http, scriptedRunner, workspace } from "./support.ts";

/** `OUTAGE_SECONDS=60 npm test -- outage` for a long one. The default just outlasts the cache of tokens. */
const OUTAGE_MS = 1000 * Number(env.OUTAGE_SECONDS);

function failD1(message, log = []) {
  const fail = () => Promise.reject(new Error(message));
  const statement = Object.getPrototypeOf(env.DB.prepare("SELECT 1"));
  const spies = [
    vi.spyOn(Object.getPrototypeOf(env.DB), "batch"),
    ...["all", "run", "raw", "first"].map((method) => vi.spyOn(statement, method)),
  ];
  for (const spy of spies) spy.mockImplementation(fail);
  vi.spyOn(console, "error").mockImplementation((...parts) => log.push(...parts));
  return () => vi.restoreAllMocks();
}

test("while D1 is away a run goes on, callers are told to retry, and everything catches up", {
  timeout: OUTAGE_MS + 60_000,
}, async () => {
  const { call, client, agent, admin, manage } = await workspace();
  const answer = await scriptedRunner(admin);
  const { runId } = await call("run_self_directed_delivery_loop", {
    goal: "Ride it out",
    learnings: ["Kept"],
    waitSeconds: 0,
  });

  const recover = failD1("D1_ERROR: Network connection lost.");
  const learning = { key: "k", content: "c", category: "gotcha" };
  expect(await client.callTool({ name: "record_learning", arguments: learning })).toMatchObject({
    isError: true,
    content: [{ text: expect.stringMatching(/Retry in a few seconds/) }],
    _meta: { "waybill/error": { code: "unavailable", retryable: true } },
  });
  await answer(researched());
  await answer(checked("a".repeat(40), 0));
  await scheduler.wait(OUTAGE_MS);
  const refused = await http(agent, "POST", "/mcp", {});
  expect([refused.status, refused.headers.has("retry-after"), (await refused.json()).error.retryable]).toEqual([
    503,
    true,
    true,
  ]);
  const recoveredAt = Date.now();
  recover();

  const listed = async () => (await call("list_self_directed_delivery_runs")).runs[0];
  await vi.waitUntil(async () => (await listed())?.verified && (await call("list_learnings")).count === 1, {
    timeout: 30_000,
    interval: 250,
  });
  expect(await listed()).toMatchObject({ runId, status: "completed" });
  expect((await listed()).endedAt).toBeLessThan(recoveredAt);
  expect((await call("get_dogfood_sessions")).count).toBe(1);
  expect((await manage("GET", "/api/decisions?tool=record_learning")).decisions).toMatchObject([{ status: "error" }]);
});

test.each([
  ["D1_ERROR: D1 DB is overloaded. Requests queued for too long.", "unavailable"],
  ["D1_TYPE_ERROR: Type 'object' not supported for value 'a private lesson'", "internal"],
])("%s is not called retryable, and no bound value is logged", async (message, code) => {
  const { client, call } = await workspace();
  await call("list_learnings");
  const log = [];
  const recover = failD1(message, log);
  const learning = { key: "k", content: "a private lesson", category: "gotcha", tags: [] };
  const { _meta } = await client.callTool({ name: "record_learning", arguments: learning });
  const logged = log.map((part) => `${part} ${part.params}`).join();
  recover();
  expect(_meta["waybill/error"]).toEqual({ code, retryable: false });
  expect([logged.includes(message.slice(0, 20)), logged.includes("private lesson")]).toEqual([true, false]);
});
