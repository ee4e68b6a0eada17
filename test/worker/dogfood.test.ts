import { expect, test } from "vitest";
import { failure, fix, judged, scores } from "./dogfood-support.ts";
import { connect, cron, grant, rows, workspace } from "./support.ts";

test("sessions are judged in all three loops, and bad scores are refused by name with nothing stored", async () => {
  const { call, name } = await workspace();
  expect(await call("get_regression_gate")).toMatchObject({
    passed: false,
    status: "inconclusive",
    weeklyResetScore: null,
  });
  for (const loop of ["weekly_reset", "pre_delegation", "company_search"]) {
    const { overallScore, sessionId, selfJudged } = await judged(call, loop, 4, 5, 3, 4, 2, 5);
    expect([overallScore, selfJudged]).toEqual([3.83, true]);
    for (const trustQuality of [0, 6, "high", ""]) {
      await expect(call("judge_session", { sessionId, ...scores(4), trustQuality })).rejects.toThrow(
        /trustQuality: must be/,
      );
    }
  }
  expect(await rows("SELECT id FROM judgements WHERE workspace = ?", name)).toHaveLength(3);
  expect(await call("get_regression_gate")).toMatchObject({
    passed: true,
    status: "inconclusive",
    companySearchScore: 3.83,
  });
});

test("a session is shown whole, and arguments are read as clients send them", async () => {
  const { call, admin } = await workspace();
  const other = await connect(await grant("agent", {}, admin));
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset", packetVersionUsed: null });
  await other.call("list_learnings");
  await call("record_manual_correction", { sessionId, field: "date", correctionType: "Factual" });
  await call("rate_packet_usefulness", { sessionId, packetType: "brief", abandoned: "false", humanEditsCount: "2" });
  const { endedAt } = await call("end_dogfood_session", { sessionId, notes: "first", delegationSucceeded: "false" });
  await scheduler.wait(5);
  expect((await call("end_dogfood_session", { sessionId, packetExported: "true" })).endedAt).toBe(endedAt);
  await call("judge_session", { sessionId, ...scores("5"), failureClasses: '["slow"]' });
  await other.call("judge_session", { sessionId, ...scores(3) });
  const [session] = (await call("get_dogfood_sessions", { sessionId })).sessions;
  expect(session).toMatchObject({
    notes: "first",
    delegationSucceeded: false,
    packetExported: true,
    timeToFirstUsefulOutput: null,
    judgeScore: { overall: 3, trust: 3 },
    corrections: [{ correctionType: "factual" }],
    ratings: [{ abandoned: false, humanEditsCount: 2 }],
    judgements: [{ selfJudged: true, failureClasses: ["slow"], rubricVersion: 1 }, { selfJudged: false }],
  });
  const tools = session.calls.map(({ toolName }) => toolName);
  expect(tools).toEqual(expect.arrayContaining(["record_manual_correction", "rate_packet_usefulness"]));
  expect(tools.filter((tool) => ["list_learnings", "judge_session"].includes(tool))).toEqual([]);
  expect((await call("record_repeated_question", { question: "Why?", sessionId })).timeSinceLastAsked).toBeNull();
  expect((await call("record_repeated_question", { question: "why" })).timeSinceLastAsked).toBeGreaterThanOrEqual(0);
  expect(await call("get_repeat_cognition_metrics")).toMatchObject({
    repeatQuestionCount: 2,
    totalHumanEdits: 2,
    packetAbandonmentRate: 0,
    delegationWithoutRestatementRate: 0,
    averageTimeToUsefulOutputMs: null,
  });
});

test("a team's own loop has its own threshold, and the gate names a fall above it", async () => {
  const { call, manage, admin } = await workspace();
  const person = await connect(admin);
  await expect(call("start_dogfood_session", { loopType: "onboarding" })).rejects.toThrow(
    /weekly_reset, pre_delegation/,
  );
  await manage("POST", "/api/loops", { kind: "loop", name: "onboarding", threshold: 4.2 });
  for (let n = 0; n < 10; n++) await judged(person.call, "onboarding", 5);
  const sessions = [];
  for (const _ of [1, 2, 3]) {
    expect((await call("get_regression_gate")).status).toBe("pass");
    sessions.unshift((await judged(call, "onboarding", 2, 5, 5, 5, 5, 5)).sessionId);
  }
  const [sessionId] = sessions;
  expect(await call("get_regression_gate")).toMatchObject({
    passed: false,
    regressions: ["overall", "truth"].map((dimension) => ({ loop: "onboarding", dimension, sessions })),
  });
  await call("judge_session", { sessionId, ...scores(4) });
  expect((await call("get_regression_gate")).regressions[0]).toMatchObject({ kind: "threshold", expected: 4.2 });
});

test("a session left open is abandoned by the cron and leaves the averages", async () => {
  const { call } = await workspace();
  await judged(call, "weekly_reset", 4);
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset" });
  await call("judge_session", { sessionId, ...scores(1) });
  expect((await call("get_regression_gate")).passed).toBe(false);
  await cron(Date.now() + 25 * 3_600_000);
  expect((await call("get_dogfood_sessions")).sessions[0].status).toBe("abandoned");
  expect((await call("get_regression_gate")).weeklyResetScore).toBe(4);
  expect((await call("get_repeat_cognition_metrics")).totalSessions).toBe(1);
});

test("a fix is verified by an improvement, and a named session's scores replace the claimed ones", async () => {
  const { call } = await workspace();
  const bad = await judged(call, "weekly_reset", 2);
  const { caseId } = await call("classify_failure", failure(bad.sessionId));
  const attempt = (proof) => call("record_fix_attempt", fix(caseId, proof));
  expect((await attempt({ priorScore: 4, newScore: 3, improved: true })).status).toBe("proposed");
  expect((await call("get_failure_triage", { status: "investigating" })).byLayer.ingestion).toMatchObject([{ caseId }]);
  expect((await attempt({ sessionID: "x" })).notUnderstood).toMatch(
    /^Ignored: replayProof.sessionID. replayProof takes /,
  );
  const worse = await judged(call, "weekly_reset", 1);
  expect(await attempt({ sessionId: worse.sessionId, newScore: 5 })).toMatchObject({ status: "proposed", newScore: 1 });
  await expect(attempt({ sessionId: bad.sessionId })).rejects.toThrow(/not later/);
  expect(await attempt('{"priorScore": "2", "newScore": 3}')).toMatchObject({
    summary: expect.stringMatching(/^Claimed, not verified: .* closed by a claim/),
    status: "verified",
    evidence: "claimed",
  });
  const good = await judged(call, "weekly_reset", 4);
  expect(await attempt({ sessionId: good.sessionId })).toMatchObject({
    summary: "Verified by the replay. The case is fixed.",
    status: "verified",
    evidence: "observed",
    priorScore: 2,
  });
  expect((await call("get_failure_triage")).totalCases).toBe(0);
});

test("a bare claim closes no case, a claimed fix is shown as one, and triage reaches every case", async () => {
  const { call } = await workspace();
  const { sessionId } = await judged(call, "weekly_reset", 2);
  const { caseId } = await call("classify_failure", failure(sessionId));
  const after = async (proof) => (await call("record_fix_attempt", fix(caseId, proof))).caseStatus;
  expect([await after({ improved: true }), await after({ priorScore: 2, newScore: 4 }), await after()]).toEqual([
    "investigating",
    "fixed",
    "fixed",
  ]);
  expect((await call("get_failure_triage", { status: "fixed" })).byLayer.ingestion).toMatchObject([
    {
      claimed: true,
      fixes: [{ status: "proposed" }, { status: "verified", evidence: "claimed" }, { status: "proposed" }],
    },
  ]);
  for (let n = 0; n < 51; n++) await call("classify_failure", failure(sessionId));
  const first = await call("get_failure_triage");
  const second = await call("get_failure_triage", { offset: first.nextOffset });
  expect(new Set([first, second].flatMap(({ byLayer }) => byLayer.ingestion.map((one) => one.caseId))).size).toBe(51);
  expect(second.nextOffset).toBeNull();
});

test("any text is a query for learnings", async () => {
  const { call } = await workspace();
  const lessons = {
    cpp: "C++ templates are slow",
    c: "C has no templates",
    dash: "Use foo-bar AND baz",
    ja: "日付の解析に注意",
    ru: "Часовые пояса",
  };
  for (const [key, content] of Object.entries(lessons))
    await call("record_learning", { key: `k${key}`, content, category: "gotcha" });
  const found = async (query) => (await call("search_learnings", { query })).learnings.map(({ key }) => key.slice(1));
  const expected = {
    "C++": ["cpp"],
    "foo-bar": ["dash"],
    AND: ["dash"],
    '"baz': ["dash"],
    解析: ["ja"],
    часовые: ["ru"],
    "* ( ^ :": [],
    "slow template": ["cpp", "c"],
  };
  for (const [query, keys] of Object.entries(expected)) expect(await found(query), query).toEqual(keys);
  await call("record_learning", { key: "kru", content: "Time zones", category: "pattern" });
  expect([await found("часовые"), await found("zone")]).toEqual([[], ["ru"]]);
  await call("delete_learning", { key: "kru" });
  expect([await found("zone"), (await call("list_learnings")).count]).toEqual([[], 4]);
});

test("a second workspace sees none of it, through any tool", async () => {
  const [first, second] = [await workspace(), await workspace()];
  const { sessionId } = await judged(first.call, "weekly_reset", 2);
  const { caseId } = await first.call("classify_failure", failure(sessionId));
  await first.call("record_learning", { key: "private", content: "private lesson", category: "gotcha" });
  for (const _ of [1, 2, 3])
    await first.call("log_tool_call", { sessionId: "private", toolName: "private", resultStatus: "error" });
  const { runId } = await first.call("run_self_directed_delivery_loop", { goal: "private goal", idempotencyKey: "k" });
  const everything = {
    ...fix(caseId),
    ...failure(sessionId),
    ...scores(3),
    runId,
    key: "private",
    stage: "plan",
    question: "q",
    field: "f",
    correctionType: "tone",
    packetType: "p",
  };
  let refused = 0;
  for (const { name, inputSchema, annotations } of (await second.client.listTools()).tools) {
    const { required = [], properties } = inputSchema;
    if (
      name !== "log_tool_call" &&
      (["runId", "caseId"].some((id) => required.includes(id)) ||
        name === "delete_learning" ||
        (properties.sessionId && name !== "get_trajectory_analysis"))
    ) {
      await expect(second.call(name, everything), name).rejects.toThrow(/There is no|No learning/);
      refused++;
    } else if (annotations.readOnlyHint) {
      const { query: _, ...result } = await second.call(name, { query: "private", taskDescription: "private lesson" });
      expect(JSON.stringify(result), name).not.toMatch(/private|dogfood_[\da-f]{8}|case_|run_[\da-f]{8}/);
    }
  }
  expect(refused).toBeGreaterThan(12);
  expect((await second.call("get_regression_gate")).weeklyResetScore).toBeNull();
  const own = await second.call("run_self_directed_delivery_loop", { goal: "private lesson", idempotencyKey: "k" });
  expect([own.runId === runId, own.learning.recalled]).toEqual([false, []]);
});
