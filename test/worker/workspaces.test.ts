import { env } from "cloudflare:workers";
import { afterEach, expect, test, vi } from "vitest";
import { runQueued } from "../../src/patterns/queue.ts";
import { LIMITS } from "../../src/platform/limits.ts";
import { cacheOf } from "../../src/platform/worker/cache.ts";
import { scopeOf } from "../../src/platform/worker/database.ts";
import { ROW_TYPES } from "../../src/sync/rows.ts";
import { checked, researched } from "../support/results.mjs";
import { cron, rows, scriptedRunner, workspace } from "./support.ts";

afterEach(() => vi.restoreAllMocks());

test("a call log that cannot be written holds up no other workspace's, and catches up", async () => {
  const [stuck, other] = [await workspace(), await workspace()];
  const logged = async ({ name }) => (await rows("SELECT tool FROM calls WHERE workspace = ?", name)).length;
  const failures = vi.spyOn(console, "error").mockImplementation(() => {});
  await rows(`CREATE TRIGGER refuse BEFORE INSERT ON calls WHEN new.workspace = '${stuck.name}'
    BEGIN SELECT RAISE(ABORT, 'refused'); END`);
  await Promise.all([stuck.call("list_learnings"), other.call("list_learnings")]);
  await vi.waitUntil(async () => failures.mock.calls.length > 0 && (await logged(other)) === 1, { timeout: 10_000 });
  expect(await logged(stuck)).toBe(0);

  await rows("DROP TRIGGER refuse");
  await vi.waitUntil(async () => (await logged(stuck)) === 1, { timeout: 30_000 });
});

test("a backlog of webhooks delays no other workspace's", async () => {
  const [busy, other] = [await workspace(), await workspace()];
  vi.spyOn(globalThis, "fetch").mockImplementation(async () => new Response());
  const queue = async ({ name, manage }, count) =>
    rows(
      "INSERT INTO webhook_deliveries SELECT ?1, ?2, key, '{}', 0, 0, 0 FROM json_each(?3)",
      name,
      (await manage("POST", "/api/webhooks", { url: "http://127.0.0.1:1/" })).id,
      JSON.stringify(Array(count).fill(0)),
    );
  const due = async ({ name }) =>
    (await rows("SELECT 1 FROM webhook_deliveries WHERE workspace = ? AND NOT finished", name)).length;
  await queue(busy, 200);
  await queue(other, 1);
  await cron();
  expect(await due(other)).toBe(0);
  expect(await due(busy)).toBeGreaterThan(100);
  await rows("DELETE FROM webhook_deliveries");
});

test("each workspace has a cache of its own", async () => {
  const [first, second] = ["first", "second"].map((name) => cacheOf(scopeOf(env, name)));
  expect([await first.get("key", async () => 1), await second.get("key", async () => 2)]).toEqual([1, 2]);
  first.clear();
  expect([await first.get("key", async () => 3), await second.get("key", async () => 4)]).toEqual([3, 2]);
});

test("a workspace's analyses run one at a time, up to a limit, and another's does not wait", async () => {
  const [busy, other] = ["busy", "other"].map((name) => scopeOf(env, name));
  const { promise: released, resolve: release } = Promise.withResolvers();
  const started = [];
  const analyses = Array.from({ length: LIMITS.queuedAnalyses }, (_, at) =>
    runQueued(busy, async () => {
      started.push(at);
      await released;
    }),
  );
  await expect(runQueued(busy, async () => {})).rejects.toMatchObject({ code: "rate_limited" });
  expect(await runQueued(other, async () => "done")).toBe("done");
  expect(started).toEqual([0]);
  release();
  await Promise.all(analyses);
  expect(started).toEqual([...analyses.keys()]);
});

test("the queries of a run, the tools without arguments and the cron name their workspace", async () => {
  const { client, call, admin } = await workspace();
  const answer = await scriptedRunner(admin);
  const prepare = vi.spyOn(Object.getPrototypeOf(env.DB), "prepare");
  await call("run_self_directed_delivery_loop", { goal: "Stay apart", learnings: ["Kept"], waitSeconds: 0 });
  await answer(researched());
  await answer(checked("a".repeat(40), 0));
  await vi.waitUntil(async () => (await call("list_learnings")).count === 1, { timeout: 10_000 });
  for (const { name, inputSchema } of (await client.listTools()).tools)
    if (!inputSchema.required?.length) await client.callTool({ name, arguments: {} });
  await cron();

  const queries = [...new Set(prepare.mock.calls.map(([query]) => query))];
  // `overRows` binds the workspace as ?1.
  const scoped = /workspace"? = |^\s*insert [^(]*\([^)]*\bworkspace\b|^INSERT INTO \w+ SELECT \?1,/i;
  const global = /\b(from|update) "?(workspaces|grants)\b/i;
  expect(queries.length).toBeGreaterThan(40);
  expect(queries.filter((query) => !scoped.test(query) && !global.test(query))).toEqual([]);
});

test("the triggers that note changes agree with the synced tables", async () => {
  const triggers = await rows(
    "SELECT tbl_name, sql FROM sqlite_master WHERE type = 'trigger' AND name GLOB '*_change'",
  );
  const noted = triggers.map(({ tbl_name, sql }) => {
    const [, event, type, id] = /AFTER (\w+).*VALUES \(\w+\.workspace, '(\w+)', (.*)\);/s.exec(sql);
    return `${event} ${tbl_name} as ${type} by ${id.replace(/(new|old)\./g, "")}`;
  });
  const scope = scopeOf(env, "any");
  const synced = Object.entries(ROW_TYPES).flatMap(([type, { select, write }]) => {
    const [, id, table] = /CAST\((.*) AS TEXT\).* from "(\w+)"/.exec(select(scope).toSQL().sql);
    const replaced = write(scope, { key: "k", content: "c", tags: [], scores: {} })[0]
      .toSQL()
      .sql.includes("do update");
    // New calls are read by their row number, and only a change of status is noted.
    const events =
      type === "call" ? ["UPDATE"] : replaced || ["term", "usage"].includes(type) ? ["INSERT", "UPDATE"] : ["INSERT"];
    return events.map((event) => `${event} ${table} as ${type} by ${id}`);
  });
  const runs = ["INSERT runs as run by runId", "UPDATE runs as run by runId"];
  expect(noted.sort()).toEqual([...synced, ...runs, "DELETE learnings as learning by key"].sort());
});
