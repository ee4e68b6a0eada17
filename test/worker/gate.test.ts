// What the regression gate counts, and how it cannot be talked round.

import { expect, test, vi } from "vitest";
import { checked } from "../support/results.mjs";
import { failure, fix, judged, scores } from "./dogfood-support.ts";
import { bench, found, tree } from "./runs-support.ts";
import { connect, cron, grant, rows, workspace } from "./support.ts";

const reasons = ({ ignored }) => ignored.map(({ reason }) => reason).sort();

test("another's judgement outranks the author's, and no judge can revise another's", async () => {
  const { call, admin } = await workspace();
  const [person, ally] = [await connect(admin), await connect(await grant("agent", {}, admin))];
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset" });
  await person.call("judge_session", { sessionId, ...scores(1) });
  for (const again of [call, ally.call]) await again("judge_session", { sessionId, ...scores(5) });
  // Nor does it help to leave the session open until it is abandoned.
  await cron(Date.now() + 25 * 3_600_000);
  expect(await call("get_regression_gate")).toMatchObject({
    passed: false,
    weeklyResetScore: 1,
    ignored: [
      { reason: "outranked", ids: [sessionId] },
      { reason: "not_lowest", ids: [sessionId] },
    ],
  });
  expect((await call("get_dogfood_sessions")).sessions[0].judgeScore.overall).toBe(1);
  expect(await rows("SELECT succeeded FROM session_outcomes WHERE session = ?", sessionId)).toEqual([{ succeeded: 0 }]);
  await person.call("judge_session", { sessionId, ...scores(4) });
  const gate = await call("get_regression_gate");
  expect([gate.passed, gate.weeklyResetScore, reasons(gate)]).toEqual([
    true,
    4,
    ["not_lowest", "outranked", "revised"],
  ]);
});

test("a loop can set floors, block on cases and ask for an independent judge", async () => {
  const { call, manage, admin } = await workspace();
  const person = await connect(admin);
  const set = (settings) => manage("POST", "/api/loops", { kind: "loop", name: "weekly_reset", ...settings });
  const { sessionId } = await judged(call, "weekly_reset", 1, 5, 5, 5, 5, 1);
  const { caseId } = await call("classify_failure", { ...failure(sessionId), severity: "critical" });
  await call("classify_failure", { ...failure(sessionId), severity: "low" });
  expect(await call("get_regression_gate")).toMatchObject({
    passed: true,
    openFailureCount: 2,
    ignored: [{ ids: [caseId] }, { reason: "open_case" }],
  });

  for (const settings of [{ threshold: 3 }, { floors: { truth: 3 } }, { floors: { trust: 2 } }, { blockOn: "high" }])
    await set(settings);
  expect(await call("get_regression_gate")).toMatchObject({
    status: "fail",
    regressions: [
      { kind: "floor", dimension: "truth", expected: 3 },
      { kind: "floor", dimension: "trust" },
    ],
    blockingCases: [{ ids: [caseId] }],
    details: { weekly_reset: { threshold: 3 } },
  });

  await set({ independent: true });
  const replay = await judged(call, "weekly_reset", 5);
  expect(await call("record_fix_attempt", fix(caseId, { sessionId: replay.sessionId }))).toMatchObject({
    evidence: "claimed",
    caseStatus: "fixed",
  });
  expect((await call("get_regression_gate")).summary).toContain("1 critical case closed only by a claimed fix");
  await person.call("judge_session", { sessionId, ...scores(2) });
  await person.call("judge_session", { sessionId: replay.sessionId, ...scores(4) });
  await call("record_fix_attempt", fix(caseId, { sessionId: replay.sessionId }));
  expect(await call("get_regression_gate")).toMatchObject({ passed: true, blockingCases: [], weeklyResetScore: 4 });

  await person.call("judge_session", { sessionId: replay.sessionId, ...scores(2.5) });
  for (let n = 0; n < 55; n++) await judged(person.call, "weekly_reset", 5);
  const gate = await call("get_regression_gate");
  expect([gate.status, gate.weeklyResetScore]).toEqual(["fail", 2.5]);
  expect(reasons(gate)).toContain("self_judged");
});

test("an agent's score hides no floor, outranks no person, and lifts no block", async () => {
  const { call, manage, admin } = await workspace();
  const person = await connect(admin);
  const set = (name, settings) => manage("POST", "/api/loops", { kind: "loop", name, ...settings });
  await set("weekly_reset", { floors: { truth: 4 }, blockOn: "high" });
  const bad = await judged(person.call, "weekly_reset", 1, 5, 5, 5, 5, 5);
  await call("judge_session", { sessionId: bad.sessionId, ...scores(4) });
  expect((await call("get_regression_gate")).regressions).toMatchObject([{ kind: "floor", score: 1 }]);

  const { caseId } = await person.call("classify_failure", { ...failure(bad.sessionId), severity: "critical" });
  const { sessionId } = await person.call("start_dogfood_session", { loopType: "weekly_reset" });
  const evidenceAfter = async (judge) => {
    await judge("judge_session", { sessionId, ...scores(judge === call ? 5 : 4.5) });
    return (await call("record_fix_attempt", fix(caseId, { sessionId }))).evidence;
  };
  expect([await evidenceAfter(call), await evidenceAfter(person.call)]).toEqual(["claimed", "observed"]);
  expect((await call("get_regression_gate")).passed).toBe(true);
  // A loop that asks for an independent judge is not passed by never being judged.
  await set("onboarding", { independent: true });
  expect((await call("get_regression_gate")).passed).toBe(false);
  await scheduler.wait(2);
  await person.call("judge_session", { sessionId, ...scores(1) });
  expect((await call("get_regression_gate")).blockingCases).toMatchObject([{ ids: [caseId] }]);
});

test("a replay that its fixer scored stays a claim when another token cites it", async () => {
  const { call, manage, admin } = await workspace();
  const person = await connect(admin);
  const other = await connect(await grant("agent", {}, admin));
  const third = await connect(await grant("agent", {}, admin));
  await manage("POST", "/api/loops", { kind: "loop", name: "weekly_reset", blockOn: "high" });
  const bad = await judged(person.call, "weekly_reset", 2);
  const { caseId } = await person.call("classify_failure", { ...failure(bad.sessionId), severity: "high" });
  const { sessionId } = await other.call("start_dogfood_session", { loopType: "weekly_reset" });
  const filedBy = async (filer) => (await filer("record_fix_attempt", fix(caseId, { sessionId }))).evidence;
  await call("judge_session", { sessionId, ...scores(5) });
  expect([await filedBy(call), await filedBy(other.call)]).toEqual(["claimed", "claimed"]);
  await scheduler.wait(2);
  await call("judge_session", { sessionId, ...scores(4.5) });
  expect(await filedBy(other.call)).toBe("claimed");
  expect((await call("get_regression_gate")).blockingCases).toMatchObject([{ ids: [caseId] }]);
  await scheduler.wait(2);
  await third.call("judge_session", { sessionId, ...scores(4) });
  expect(await filedBy(other.call)).toBe("observed");
});

test("a block is not lifted by a replay that a fixer scored for another, or by one that still fails", async () => {
  const { call, admin, manage } = await workspace();
  const [person, ally] = [await connect(admin), await connect(await grant("agent", {}, admin))];
  await manage("POST", "/api/loops", { kind: "loop", name: "weekly_reset", blockOn: "medium" });
  const { caseId } = await call("classify_failure", failure((await judged(person.call, "weekly_reset", 1)).sessionId));
  await call("record_fix_attempt", fix(caseId, { priorScore: 1, newScore: 5 }));
  const { sessionId } = await ally.call("start_dogfood_session", { loopType: "weekly_reset" });
  const cite = async () => (await ally.call("record_fix_attempt", fix(caseId, { sessionId }))).summary;
  await call("judge_session", { sessionId, ...scores(5) });
  expect(await cite()).toMatch(/^Claimed, not verified: .* has recorded a fix .* stays closed by a claim/);
  await person.call("judge_session", { sessionId, ...scores(2) });
  expect(await cite()).toMatch(
    /^Proposed: the replay's score of 2 from .* under the threshold of 3.5.* is investigating/,
  );
  await person.call("judge_session", { sessionId, ...scores(4) });
  expect(await cite()).toBe("Verified by the replay. The case is fixed.");
  await manage("POST", "/api/loops", { kind: "loop", name: "weekly_reset", floors: { truth: 4 } });
  await scheduler.wait(2);
  await person.call("judge_session", { sessionId, ...scores(5), truthQuality: 3 });
  expect((await call("get_regression_gate")).blockingCases).toMatchObject([{ ids: [caseId] }]);
  expect(await cite()).toMatch(/^Proposed: the replay's truth of 3 from .* is still under the floor of 4/);
});

test("a verified run lifts no block and is no independent judge, until another has judged it", async () => {
  const { call, admin, manage, runner, start } = await bench();
  const person = await connect(admin);
  await manage("POST", "/api/loops", { kind: "loop", name: "checkout", blockOn: "medium", independent: true });
  const { caseId } = await call("classify_failure", failure((await judged(call, "checkout", 2)).sessionId));
  const own = await runner("/src/repo");
  const { runId } = await start({ dogfood: { scenarioId: "s", prompt: "p", loopType: "checkout", output: "Fine" } });
  await own.answer(found("/src/repo"));
  await own.answer(checked(tree("a"), 0));
  const { sessionId } = await vi.waitUntil(async () =>
    (await call("get_dogfood_sessions")).sessions.find((one) => one.runId),
  );
  const cite = async () => (await call("record_fix_attempt", fix(caseId, { runId }))).evidence;
  expect(await cite()).toBe("claimed");
  const gate = await call("get_regression_gate");
  expect([gate.blockingCases.length, gate.details.checkout.passed, reasons(gate)]).toEqual([
    1,
    false,
    ["run_only", "self_judged"],
  ]);
  await person.call("judge_session", { sessionId, ...scores(4) });
  expect([await cite(), (await call("get_regression_gate")).passed]).toEqual(["observed", true]);
});

test("the gate can be asked about one version and a maximum age, and does not pass a loop with neither", async () => {
  const { call, name, manage } = await workspace();
  for (const [loopType, packetVersionUsed, score] of [
    ["company_search", "v1", 5],
    ["weekly_reset", "v1", 2],
    ["weekly_reset", "v2", 5],
  ]) {
    const { sessionId } = await call("start_dogfood_session", { loopType, packetVersionUsed });
    await call("judge_session", { sessionId, ...scores(score) });
  }
  const gate = (question) => call("get_regression_gate", question);
  expect(await gate({ version: "v1" })).toMatchObject({
    status: "fail",
    weeklyResetScore: 2,
    ignored: [{ reason: "other_version" }],
  });
  expect(await gate({ version: "v2" })).toMatchObject({
    passed: false,
    status: "inconclusive",
    summary: expect.stringContaining("company_search"),
  });
  expect((await gate({ version: "v3" })).passed).toBe(false);
  await rows(
    "UPDATE dogfood_sessions SET startedAt = startedAt - 3 * 86400000 WHERE workspace = ? AND loopType = 'company_search'",
    name,
  );
  expect([(await gate({ maxAgeDays: 4 })).passed, (await gate({ maxAgeDays: 2 })).passed]).toEqual([true, false]);
  await manage("POST", "/api/loops", { kind: "loop", name: "company_search", threshold: null });
  const ungated = await gate({ version: "v2", maxAgeDays: 2 });
  expect([ungated.passed, reasons(ungated)]).toEqual([true, ["not_gated", "other_version"]]);
});

/** A workspace in which `qa` judges the sessions of `dev` and of the agent, with no limit on how fast they start. */
async function team(settings) {
  const space = await workspace();
  const [qa, dev] = await Promise.all(
    [1, 2].map(async () => (await connect(await grant("agent", {}, space.admin))).call),
  );
  await space.manage("PUT", "/api/policies/default", { source: 'version: "1"\ndefault: allow' });
  await space.manage("POST", "/api/loops", { kind: "loop", name: "checkout", ...settings });
  async function session(author, score, more = {}) {
    const { sessionId } = await author("start_dogfood_session", { loopType: "checkout", ...more });
    await qa("judge_session", { sessionId, ...scores(score) });
    return sessionId;
  }
  return { ...space, qa, dev, session };
}

test("a version's fall shows with any number of its sessions, and its author cannot lower the baseline", async () => {
  const { call, dev, session } = await team({ threshold: 3, independent: true });
  const old = [];
  for (let count = 0; count < 9; count++) old.push(await session(dev, 5, { packetVersionUsed: "1" }));
  const statuses = [];
  for (let count = 0; count < 5; count++) {
    await session(call, 3.5, { packetVersionUsed: "2" });
    statuses.push((await call("get_regression_gate", { version: "2" })).status);
  }
  expect(statuses).toEqual(["inconclusive", "inconclusive", "fail", "fail", "fail"]);
  await scheduler.wait(20);
  for (const sessionId of old.slice(0, 4)) await call("judge_session", { sessionId, ...scores(1) });
  expect(await call("get_regression_gate")).toMatchObject({
    status: "fail",
    ignored: [{ reason: "interested", count: 4 }],
  });
});

test("a block is lifted by a replay, and not by other work or by marking the failure down", async () => {
  const { call, qa, dev, session } = await team({ threshold: 4, blockOn: "medium" });
  const failed = await session(dev, 4.5, { repo: "shop" });
  const earlier = await session(dev, 5, { repo: "shop" });
  const { caseId } = await qa("classify_failure", failure(failed));
  const cite = async (sessionId) => (await call("record_fix_attempt", fix(caseId, { sessionId }))).summary;
  await call("judge_session", { sessionId: failed, ...scores(1) });
  expect(await cite(earlier)).toMatch(/^Claimed, not verified: the replay began before the case/);
  expect(await cite(await session(call, 4, { repo: "shop" }))).toMatch(/^Proposed: no improvement/);
  expect(await cite(await session(call, 5))).toMatch(/^Claimed, not verified: the replay names no repository/);
  await qa("judge_session", { sessionId: failed, ...scores(5) });
  // No score is higher than the failure's own.
  expect(await cite(await session(call, 5, { repo: "shop" }))).toBe("Verified by the replay. The case is fixed.");
});

test("steady scores do not fall when a judge goes on to write sessions", async () => {
  const { call, dev, session } = await team({});
  for (const [author, judge] of [
    [call, dev],
    [dev, call],
  ]) {
    for (let count = 0; count < 5; count++)
      await judge("judge_session", { sessionId: await session(author, 5), ...scores(4) });
    await scheduler.wait(2);
  }
  expect(await call("get_regression_gate")).toMatchObject({
    status: "pass",
    details: { checkout: { trend: [4, 4, 4, 4, 4] } },
  });
});

test("a replay does not close a case that a later one has reopened", async () => {
  const { call, qa, session } = await team({ blockOn: "medium" });
  const { caseId } = await qa("classify_failure", failure(await session(call, 2)));
  const cite = async (sessionId) => (await call("record_fix_attempt", fix(caseId, { sessionId }))).caseStatus;
  const [good, bad] = [await session(call, 5), await session(call, 1)];
  expect([await cite(good), await cite(bad)]).toEqual(["fixed", "investigating"]);
  await expect(cite(good)).rejects.toThrow(/a replay that failed/);
  expect(await cite(await session(call, 4))).toBe("fixed");
});

test("a failed run proves no fix, however it is named and scored", async () => {
  const { call, admin, check } = await bench();
  const person = await connect(admin);
  const { caseId } = await call("classify_failure", failure((await judged(person.call, "delivery", 2)).sessionId));
  const { sessionId } = (await check(checked(tree("a"), 1))).judge;
  await vi.waitFor(() => person.call("judge_session", { sessionId, ...scores(5) }));
  expect((await call("record_fix_attempt", fix(caseId, { sessionId }))).summary).toMatch(
    /^Proposed: run_\w+ is not verified/,
  );
});
