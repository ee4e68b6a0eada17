import { expect, test } from "vitest";
import { cron, rows, workspace } from "./support.ts";

const DAY = 86_400_000;

test("an impossible number is refused by a tool, and is not measured in a batch", async () => {
  const { call, manage } = await workspace();
  await expect(call("log_tool_call", { toolName: "t", durationMs: 1e308 })).rejects.toThrow(/durationMs/);
  await expect(call("end_dogfood_session", { sessionId: "s", timeToFirstUsefulOutput: 1e308 })).rejects.toThrow(
    /Too big/,
  );
  await expect(call("get_trajectory_analysis", { sinceDaysAgo: 1e308 })).rejects.toThrow(/Too big/);
  await manage("POST", "/api/calls", {
    calls: [1e308, 1e308, 10].map((durationMs) => ({ sessionId: "s", toolName: "t", durationMs })),
  });
  expect((await call("get_trajectory_analysis")).topTools[0]).toMatchObject({ calls: 3, avgDurationMs: 10 });
});

test("a call that cannot be counted is left out, and holds up no other", async () => {
  const { name, call, manage } = await workspace();
  await rows(
    `CREATE TRIGGER poison BEFORE INSERT ON pattern_counts WHEN new.key LIKE '%poison' BEGIN SELECT RAISE(ABORT, 'no'); END`,
  );
  const calls = Array.from({ length: 100 }, (_, at) => ({ sessionId: "s", toolName: at === 37 ? "poison" : "t" }));
  await manage("POST", "/api/calls", { calls });
  expect(await call("mine_session_patterns")).toMatchObject({ totalCalls: 99, pendingCalls: 0 });
  expect(await rows("SELECT tool FROM calls WHERE workspace = ? AND session = 's' AND unmined", name)).toEqual([
    { tool: "poison" },
  ]);
  await rows("DROP TRIGGER poison");
});

test("of a huge session the newest calls are reported, and it expires a part at a time", async () => {
  const { name, call, manage } = await workspace();
  await rows(
    `WITH RECURSIVE n(at) AS (SELECT 0 UNION ALL SELECT at + 1 FROM n WHERE at < 59999)
     INSERT INTO calls (workspace, key, session, at, position, tool, status) SELECT ?1, at, 'huge', ?2 + at, 0, 't', iif(at < 50000, 'success', 'error') FROM n`,
    name,
    Date.now() - 100_000,
  );
  while ((await manage("POST", "/api/mine")).pendingCalls > 0);
  expect((await call("get_pattern_report")).markdown).toContain("20.0% failed. Only the newest 50,000");
  const left = async () =>
    (await rows("SELECT count(*) AS n FROM calls WHERE workspace = ? AND session = 'huge'", name))[0].n;
  const counts = [];
  while (counts.at(-1) !== 0 && counts.length < 5) {
    await cron(Date.now() + 31 * DAY);
    counts.push(await left());
  }
  expect(counts).toEqual([40_000, 20_000, 0]);
  expect(await rows("SELECT 1 FROM mined_sessions WHERE workspace = ? AND session = 'huge'", name)).toEqual([]);
  expect((await call("mine_session_patterns")).totalCalls).toBe(60_000);
});

test("a page of runs or sessions never ends inside a tie", async () => {
  const { name, call } = await workspace();
  for (const _ of [1, 2, 3, 4]) await call("start_dogfood_session", { loopType: "weekly_reset" });
  await rows("UPDATE dogfood_sessions SET startedAt = iif(rowid % 4, 2, 1) WHERE workspace = ?", name);
  const page = async (before) =>
    (await call("get_dogfood_sessions", { limit: 2, before })).sessions.map(({ startedAt }) => startedAt);
  expect([await page(), await page(2)]).toEqual([[2, 2, 2], [1]]);
});

test("an argument of exactly 24 characters is masked in a logged error, and the rest is kept", async () => {
  const { name, call, manage } = await workspace();
  await call("delete_learning", { key: "k".repeat(24) }).catch(() => {});
  await manage("GET", "/api/decisions");
  expect(await rows("SELECT error FROM calls WHERE workspace = ?", name)).toEqual([
    { error: 'No learning has the key "<value>". list_learnings shows the known ones.' },
  ]);
});
