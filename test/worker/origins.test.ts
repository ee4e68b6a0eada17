// Filters and groups, for all but the pattern tools.

import { expect, test } from "vitest";
import { checked } from "../support/results.mjs";
import { failure, fix, judged, scores } from "./dogfood-support.ts";
import { bench, found, tree } from "./runs-support.ts";
import { connect, grant, workspace } from "./support.ts";

/** A workspace in which the shop's session scored 2 and has a critical case, and the blog's later one scored 5. */
async function twoRepositories() {
  const space = await workspace();
  const shop = await connect(space.agent, "/mcp?repo=shop&agent=claude");
  const blog = await connect(await grant("agent", { name: "laptop" }, space.admin), "/mcp?repo=blog&model=m");
  const { sessionId } = await judged(shop.call, "weekly_reset", 2);
  const { caseId } = await shop.call("classify_failure", { ...failure(sessionId), severity: "critical" });
  await shop.call("record_repeated_question", { question: "Why?", sessionId });
  await judged(blog.call, "weekly_reset", 5);
  return { ...space, shop, blog, sessionId, caseId };
}

test("sessions, cases, metrics, decisions and the report are filtered and grouped", async () => {
  const { call, manage, sessionId } = await twoRepositories();
  expect(await call("get_dogfood_sessions", { repo: "SHOP" })).toMatchObject({
    sessions: [{ sessionId, repo: "shop", agent: "claude", model: null }],
    groups: null,
  });
  expect((await call("get_dogfood_sessions", { model: "m", groupBy: "grant" })).groups).toEqual([
    { value: "laptop", sessions: 1, scores: [{ loop: "weekly_reset", judge: "caller", sessions: 1, score: 5 }] },
  ]);
  expect((await call("get_failure_triage", { repo: "blog" })).totalCases).toBe(0);
  expect(await call("get_failure_triage", { agent: "claude", groupBy: "model" })).toMatchObject({
    totalCases: 1,
    groups: [{ value: null, count: 1, critical: 1 }],
  });
  const metrics = await call("get_repeat_cognition_metrics", { groupBy: "repo" });
  expect([metrics.repeatQuestionRate, ...metrics.groups.map((one) => [one.value, one.repeatQuestionRate])]).toEqual([
    50,
    ["blog", 0],
    ["shop", 100],
  ]);
  expect(await call("get_repeat_cognition_metrics", { repo: "blog" })).toMatchObject({
    totalSessions: 1,
    repeatQuestionCount: 0,
    averageTimeToUsefulOutputMs: null,
  });
  const { report, markdown } = await call("get_pattern_report", {
    repo: "shop",
    groupBy: "agent",
    until: Date.now() + 1000,
  });
  expect(report).toMatchObject({ volume: { calls: 5 }, dogfood: [{ score: 2 }], dogfoodGroups: [{ value: "claude" }] });
  expect(markdown).toContain("Dogfood by agent");
  expect(await manage("GET", "/api/decisions?repo=blog&groupBy=model")).toMatchObject({
    total: 3,
    groups: [{ value: "m", allowed: 3, denied: 0 }],
  });
  for (const tool of [
    "get_dogfood_sessions",
    "get_failure_triage",
    "get_regression_gate",
    "list_self_directed_delivery_runs",
  ])
    await expect(call(tool, { repo: "nope" })).rejects.toThrow(/"nope". Choose from blog, shop/);
});

test("one repository's good session does not pass another's gate, and what is left out is named", async () => {
  const { call, manage, sessionId, caseId } = await twoRepositories();
  const whole = await call("get_regression_gate", { groupBy: "repo" });
  expect([whole.passed, ...whole.groups.map(({ value, passed }) => [value, passed])]).toEqual([
    true,
    ["blog", true],
    ["shop", false],
  ]);
  expect(await call("get_regression_gate", { repo: "shop" })).toMatchObject({ status: "fail", weeklyResetScore: 2 });
  await manage("POST", "/api/loops", { kind: "loop", name: "weekly_reset", blockOn: "high" });
  expect(await call("get_regression_gate", { repo: "blog" })).toMatchObject({
    passed: true,
    openFailureCount: 0,
    ignored: [
      { reason: "filtered_out", ids: [sessionId] },
      { reason: "filtered_out", ids: [caseId] },
    ],
  });
  // The shop's session names no model, so its case may be this model's.
  expect((await call("get_regression_gate", { model: "m" })).blockingCases).toMatchObject([{ ids: [caseId] }]);
});

test("a filtered gate is not passed by a label, by a flood, or by a loop that went unjudged", async () => {
  const { call, shop, blog, manage } = await twoRepositories();
  const { sessionId } = await shop.call("start_dogfood_session", {
    loopType: "weekly_reset",
    repo: "blog",
    model: "n",
  });
  await shop.call("judge_session", { sessionId, ...scores(1) });
  expect((await call("get_dogfood_sessions", { sessionId })).sessions).toMatchObject([{ repo: "shop", model: "n" }]);
  await manage("PUT", "/api/policies/default", { source: 'version: "1"\ndefault: allow' });
  for (let count = 0; count < 51; count++) {
    const { sessionId } = await blog.call("start_dogfood_session", { loopType: "weekly_reset" });
    await blog.call("judge_session", { sessionId, ...scores(5) });
  }
  expect(await call("get_regression_gate", { repo: "shop" })).toMatchObject({ passed: false, weeklyResetScore: 1 });

  await judged(shop.call, "company_search", 1);
  expect((await call("get_regression_gate", { repo: "blog" })).passed).toBe(true);
  await judged(call, "pre_delegation", 1);
  expect(await call("get_regression_gate", { repo: "blog" })).toMatchObject({
    passed: false,
    summary: expect.stringContaining("No judged session of pre_delegation"),
  });
});

test("another repository's session proves no fix", async () => {
  const { call, blog, caseId } = await twoRepositories();
  const { sessionId } = await judged(blog.call, "weekly_reset", 5);
  await expect(call("record_fix_attempt", fix(caseId, { sessionId }))).rejects.toThrow(
    /is of blog, and the failure of shop/,
  );
});

test("a run has its runner's repository and its caller's agent, as has its session", async () => {
  const { call, startCheck, check } = await bench();
  await check(checked(tree("a"), 1), found("/src/blog", {}, { repo: "blog" }));
  await check();
  const { own, ask, runId } = await startCheck("/src/shop", {}, { origin: { repo: "other", agent: "codex" } });
  await own.answer(found("/src/shop", {}, { repo: "shop" }));
  await own.answer(checked(tree("b"), 0));
  expect(await ask()).toMatchObject({ repo: "shop", agent: "codex", model: null });
  const list = (query) => call("list_self_directed_delivery_runs", query);
  await expect
    .poll(async () => (await list({ groupBy: "repo", limit: 1 })).groups)
    .toEqual([
      { value: null, total: 1, verified: 1, failed: 0, needsAttention: 0 },
      { value: "blog", total: 1, verified: 0, failed: 1, needsAttention: 0 },
      { value: "shop", total: 1, verified: 1, failed: 0, needsAttention: 0 },
    ]);
  expect((await list({ agent: "Codex" })).runs).toMatchObject([{ runId }]);
  await expect
    .poll(async () => (await call("get_dogfood_sessions", { repo: "shop" })).sessions)
    .toMatchObject([{ runId }]);
  expect((await call("get_pattern_report", { repo: "blog", groupBy: "agent" })).report).toMatchObject({
    runs: { total: 1, failed: 1 },
    runGroups: [{ value: null, total: 1 }],
  });
});

test("a grant's whole name finds only its own decisions", async () => {
  const { admin, manage } = await workspace();
  for (const name of ["ci", "ci-2"])
    await (await connect(await grant("agent", { name }, admin))).call("list_learnings");
  const total = async (name) => (await manage("GET", `/api/decisions?grant=${name}`)).total;
  expect([await total("ci"), await total("c")]).toEqual([1, 2]);
});

test("another spelling of a name is the same name", async () => {
  const { call, agent, manage } = await workspace();
  await judged((await connect(agent, "/mcp?repo=Caf%C3%A9&agent=claude")).call, "weekly_reset", 5);
  await judged((await connect(agent, "/mcp?repo=CAFE%CC%81&agent=Claude-Code")).call, "weekly_reset", 1);
  for (const filter of [{ repo: "Café" }, { repo: "cafe\u0301" }, { agent: "claude-code" }]) {
    expect((await call("get_regression_gate", filter)).details.weekly_reset.trend).toEqual([1, 5]);
    expect((await manage("GET", `/api/decisions?${new URLSearchParams(filter)}`)).total).toBe(6);
  }
  expect((await manage("GET", "/api/decisions?repo=caf")).total).toBe(0);
});
