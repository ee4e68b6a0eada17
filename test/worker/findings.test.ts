import { expect, test } from "vitest";
import { parsePolicy } from "../../src/protocol/policy/parse.ts";
import { renderFixes } from "../../src/protocol/reports/render.ts";
import { connect, cron, grant, http, rows, workspace } from "./support.ts";

const DAY = 86_400_000;
const TODAY = Math.floor(Date.now() / DAY) * DAY;

/** `count` sessions, each of these calls one after another. */
const sessions = (name, count, calls, from = TODAY - 3 * DAY) =>
  Array.from({ length: count }).flatMap((_, session) => {
    let timestamp = from + session * 60_000;
    return calls.map(({ durationMs = 100, ...call }, position) => {
      const sessionId = `${name}${session}`;
      const made = {
        id: `${sessionId}.${position}`,
        sessionId,
        position,
        timestamp,
        durationMs,
        agent: "claude",
        repo: "shop",
        ...call,
      };
      timestamp += durationMs + 2000;
      return made;
    });
  });
const waited = (toolName, ms, more = {}) => ({ toolName, durationMs: ms, waitedMs: ms, ...more });
const failed = (toolName, error, more = {}) => ({ toolName, resultStatus: "error", error, ...more });

test("a report leads with at most five findings, the costliest first, each with a change that can be applied", async () => {
  const { call, manage } = await workspace();
  const calls = sessions("s", 4, [
    waited("Edit", 3_600_000),
    waited("Edit", 100_000, { harmless: false }),
    waited("Bash:git log", 300_000, { harmless: true }),
    waited("Bash:rm", 300_000, { harmless: true }),
    waited("Bash:git rebase", 200_000, { resultStatus: "refused" }),
    { toolName: "Bash:npm test", durationMs: 100_000, rerun: true },
    failed("Bash:jq", "Exit code 127\nzsh: command not found: jq", { durationMs: 50_000 }),
    failed("Bash:npm run lint", "Exit code 1\nRule eqeqeq failed: 1:1", { durationMs: 40_000 }),
    ...Array(20)
      .fill([failed("Read", "File does not exist."), { toolName: "Read" }])
      .flat(),
  ]);
  await manage("POST", "/api/calls", { calls });
  const { report, markdown } = await call("get_pattern_report");
  expect(report.findings).toMatchObject([
    { cause: "edits_wait", timeLostMs: 4 * 600_000, calls: 4, sessions: 4, costLostUsd: null },
    { cause: "commands_wait", change: { text: '{"permissions":{"allow":["Bash(git log:*)"]}}' } },
    { cause: "refused", change: { type: "policy_rule" } },
    { cause: "rerun", change: { type: "agents_md" } },
    { cause: "environment", change: { type: "install", text: expect.stringContaining("Install `jq`") } },
  ]);
  expect(report.findings[0].examples).toHaveLength(3);
  expect(parsePolicy(report.findings[2].change.text).tools.get("shell").rules).toMatchObject([{ name: "git rebase" }]);
  expect(markdown.indexOf("What to change")).toBeLessThan(markdown.indexOf("Where time goes"));

  // The error that agents mend in seconds does not take the place that comes free.
  for (const { id } of report.findings) await manage("POST", "/api/findings/fixed", { id });
  expect((await call("get_pattern_report")).report.findings.map(({ cause }) => cause)).toEqual(["lint_rules"]);
});

test("what people refuse makes one policy for each server, which applies as it is printed", async () => {
  const { call, manage } = await workspace();
  const tools = ["Bash:git push", "Bash:terraform apply", "Bash:python3", "mcp__github__merge"];
  const calls = sessions(
    "s",
    4,
    tools.map((tool) => waited(tool, 30_000, { resultStatus: "refused" })),
  );
  await manage("POST", "/api/calls", { calls });
  const [builtin, github, ...rest] = renderFixes((await call("get_pattern_report")).report).split("\n\n");
  expect([[...parsePolicy(github).hidden], rest]).toEqual([["merge"], []]);
  await manage("PUT", "/api/policies/builtin", { source: builtin, server: "builtin" });
  const isDenied = async (command) =>
    "refusal" in (await manage("POST", "/api/servers/builtin/admit", { call: { tool: "shell", args: { command } } }));
  expect([
    await isDenied("git push"),
    await isDenied("terraform -chdir=infra apply -y"),
    await isDenied("python3 a.py && git stash push"),
  ]).toEqual([true, true, false]);
});

test("a delay that is always the same is not taken for a person", async () => {
  const { call, manage } = await workspace();
  await manage("POST", "/api/calls", { calls: sessions("s", 30, [waited("Edit", 10_020)]) });
  expect((await call("get_pattern_report")).report.findings).toEqual([]);
});

test("a finding that is marked fixed is followed up, even once its calls have expired", async () => {
  const { name, call, manage } = await workspace();
  const edits = (ms) => [waited("Edit", ms), { toolName: "Read" }];
  await manage("POST", "/api/calls", { calls: sessions("before", 30, edits(60_000)) });
  const [{ id }] = (await call("get_pattern_report")).report.findings;
  const marks = await Promise.all([1, 2].map(() => manage("POST", "/api/findings/fixed", { id, at: TODAY - 2 * DAY })));
  expect((await manage("POST", "/api/findings/fixed", { id })).fixedAt).toBe(marks[0].fixedAt);
  await expect(manage("POST", "/api/findings/fixed", { id: "nope" })).rejects.toThrow(/no finding/);
  await manage("POST", "/api/findings/fixed", { id, repo: "shop" });
  await expect(manage("POST", "/api/findings/unfixed", { id, repo: "blog" })).rejects.toThrow(/not marked/);
  const elsewhere = sessions("elsewhere", 30, [{ toolName: "Edit", repo: "blog" }], TODAY - DAY);
  await manage("POST", "/api/calls", { calls: elsewhere });
  expect((await call("get_pattern_report", { repo: "Shop" })).report.followUps).toHaveLength(1);
  const followUp = async () => (await call("get_pattern_report")).report.followUps[0];
  expect(await followUp()).toMatchObject({ id, before: { perThousand: 500 }, after: null, verdict: "unclear" });

  await rows("UPDATE mined_sessions SET countedAt = 1 WHERE workspace = ?", name);
  await cron();
  await manage("POST", "/api/calls", { calls: sessions("first", 1, edits(0), TODAY - DAY) });
  expect(await followUp()).toMatchObject({ after: { hits: 0, calls: 2 }, verdict: "unclear" });
  await manage("POST", "/api/calls", { calls: sessions("after", 30, edits(0), TODAY - DAY) });
  const { difference, verdict } = await followUp();
  expect([verdict, difference.perThousand]).toEqual(["better", -500]);
  // Newcombe's interval for 0 of 62 against 30 of 60.
  expect([difference.low, difference.high].map(Math.round)).toEqual([-623, -364]);
});

test("every pattern tool filters and groups, and says what it does not understand", async () => {
  const { call, manage, admin } = await workspace();
  const other = await grant("agent", { name: "laptop" }, admin);
  const lint = [{ toolName: "Read" }, failed("Bash:make lint", "Exit code 2")];
  await manage("POST", "/api/calls", { calls: sessions("a", 2, [{ toolName: "Read", model: "m" }]) });
  await http(other, "POST", "/api/calls", {
    calls: sessions(
      "b",
      3,
      lint.map((one) => ({ ...one, repo: "blog", agent: "codex" })),
    ),
  });
  for (const [filter, calls] of [
    [{ repo: "SHOP" }, 2],
    [{ model: "m" }, 2],
    [{ grant: "laptop", agent: "codex" }, 6],
    [{ repo: "shop", agent: "codex" }, 0],
  ]) {
    expect((await call("mine_session_patterns", filter)).totalCalls).toBe(calls);
    expect((await call("get_trajectory_analysis", filter)).totalCalls).toBe(calls);
    expect((await call("get_pattern_report", filter)).report.volume.calls).toBe(calls);
  }
  expect((await call("mine_session_patterns", { groupBy: "grant" })).groups[0]).toMatchObject({
    value: "laptop",
    calls: 6,
    errors: 3,
    costUsd: null,
  });
  const risks = async (repo) =>
    (await call("predict_risks_from_patterns", { taskDescription: "make lint pass", repo })).predictions;
  expect([await risks(), await risks("shop")]).toMatchObject([
    [{ risk: "Bash:make lint finds a fault", confidence: 1 }],
    [],
  ]);
  expect(
    (await call("predict_risks_from_patterns", { taskDescription: "make lint pass", groupBy: "repo" })).groups,
  ).toMatchObject([
    { value: "blog", calls: 6, predictions: [{ risk: "Bash:make lint finds a fault" }] },
    { value: "shop", calls: 2, predictions: [] },
  ]);
  await expect(call("start_dogfood_session", { looptype: "weekly_reset" })).rejects.toThrow(
    /loopType: .*\nIgnored: looptype\./,
  );
  await expect(call("mine_session_patterns", { repo: "nope" })).rejects.toThrow(/"nope". Choose from blog, shop/);
  expect((await call("mine_session_patterns", { repository: "shop" })).notUnderstood).toMatch(
    /^Ignored: repository\. .* repo,/,
  );
});

test("a forecast rests on several calls, and the tool that a task names comes first", async () => {
  const { call, manage } = await workspace();
  const [lint, test] = ["Bash:npm run lint:fix", "Bash:cargo test"].map((tool) => failed(tool, "Exit code 1"));
  const usual = [
    { toolName: "Read" },
    test,
    { toolName: "Bash:cargo test" },
    lint,
    failed("Bash:npm test", "Exit code 1"),
  ];
  const once = [{ toolName: "Read" }, failed("Bash:setup.sh", "Exit code 1")];
  await manage("POST", "/api/calls", { calls: [...sessions("a", 3, usual), ...sessions("b", 1, once)] });
  const risks = async (taskDescription, recentTools) =>
    (await call("predict_risks_from_patterns", { taskDescription, recentTools })).predictions.map(({ risk }) => risk);
  expect(await risks("Fix the login bug", ["Read"])).toEqual(["Bash:cargo test may fail if called next"]);
  expect(await risks("Make cargo test pass")).toEqual(["Bash:cargo test finds a fault", "Bash:npm test finds a fault"]);
});

test("only faults are errors and loops, and the contract's fields still count every error", async () => {
  const { call, manage } = await workspace();
  const others = [failed("Read", "Sibling tool call errored"), failed("Bash:rg", "Exit code 1")].flatMap((one) => [
    one,
    one,
    one,
  ]);
  await manage("POST", "/api/calls", {
    calls: sessions("s", 9, [...others, { toolName: "Bash:go test", kind: "check" }]),
  });
  for (const window of [{}, { since: 1 }]) {
    const mined = await call("mine_session_patterns", window);
    expect(mined).toMatchObject({ recoveries: [], stuckLoops: [], riskySequences: [] });
    expect(mined.failureProneSequences[0].errorCount).toBe(18);
    expect(mined.failures.map(({ kind, calls, hidden }) => [kind, calls, hidden])).toEqual([
      ["cancelled", 27, 0],
      ["no_match", 27, 0],
      ["check", 9, 9],
    ]);
  }
});

test("maxPatterns raises the recoveries, and each keeps its own way out", async () => {
  const { call, manage } = await workspace();
  const calls = Array.from({ length: 25 * 8 }, (_, n) =>
    sessions(`s${n}-`, n < 120 ? 2 : 1, [
      failed(`t${n >> 3}`, "Broke"),
      { toolName: `way${n % 8}` },
      { toolName: `t${n >> 3}` },
    ]),
  );
  await manage("POST", "/api/calls", { calls: calls.flat() });
  expect((await call("mine_session_patterns")).recoveries).toHaveLength(5);
  const { recoveries } = await call("mine_session_patterns", { maxPatterns: 30 });
  expect(recoveries.map(({ nextSteps }) => nextSteps.length)).toEqual(Array(25).fill(3));
});

test("a message's tokens count once, and are priced from a table that can be replaced", async () => {
  const { call, manage } = await workspace();
  const message = { id: "a", sessionId: "s", model: "claude-opus-4-5-20251101", input: 1e6, cacheWrite: 2e6 };
  const usage = [
    message,
    { ...message, output: 1e6, cacheWrite: 1e6, cacheWrite1h: 1e6 },
    message,
    { id: "b", sessionId: "s", model: "own", input: 1e6 },
  ];
  for (const one of usage) await manage("POST", "/api/calls", { usage: [one] });
  const spend = async () => (await call("get_trajectory_analysis")).spend;
  expect(await spend()).toMatchObject({
    tokens: { input: 2e6, output: 1e6, cacheWrite: 1e6, cacheWrite1h: 1e6 },
    models: [{ costUsd: 5 + 25 + 6.25 + 10 }, { model: "own", costUsd: null }],
  });
  await manage("PUT", "/api/prices", { prices: { date: "2027-01-01", models: { Own: { input: 2, output: 3 } } } });
  expect(await spend()).toMatchObject({ costUsd: 2, pricesDate: "2027-01-01" });
  await expect(
    manage("PUT", "/api/prices", { prices: { date: "2027-01-01", models: { a: { input: 1, output: 1, cache: 1 } } } }),
  ).rejects.toThrow(/cache/);
});

test("a stored report takes in calls that are imported later, and keeps those that have expired", async () => {
  const { name, call, manage } = await workspace();
  const send = (prefix, count) =>
    manage("POST", "/api/calls", { calls: sessions(prefix, count, [{ toolName: "Read" }], TODAY - DAY) });
  const stored = async () => (await call("get_pattern_report", { period: "daily" })).report;
  await send("early", 2);
  await cron(TODAY + 3_600_000);
  expect(await stored()).toMatchObject({ period: "daily", volume: { calls: 2 } });
  await send("late", 5);
  expect(await stored()).toMatchObject({ period: "daily", volume: { calls: 7 } });
  await rows("UPDATE mined_sessions SET countedAt = 1 WHERE workspace = ?", name);
  await cron(TODAY + 3_600_000);
  await send("last", 1);
  expect((await stored()).volume.calls).toBe(7);
});

test("a call that a hook logs attaches to its grant's open dogfood session", async () => {
  const { call, agent, admin } = await workspace();
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset" });
  await http(agent, "POST", "/api/calls", { calls: [{ sessionId: "s", toolName: "Edit" }] });
  await http(admin, "POST", "/api/calls", { calls: [{ sessionId: "t", toolName: "Read" }] });
  const [{ calls }] = (await (await connect(admin)).call("get_dogfood_sessions", { sessionId })).sessions;
  expect(calls.map(({ toolName }) => toolName).filter((tool) => /^[A-Z]/.test(tool))).toEqual(["Edit"]);
});
