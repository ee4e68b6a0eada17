import { env } from "cloudflare:workers";
import { expect, test } from "vitest";
import { countSessions, kindOf, partsOf } from "../../src/patterns/count.ts";
import { mineBatch } from "../../src/patterns/miner.ts";
import { bruteForce } from "../support/brute-force.mjs";
import { seeded } from "../support/random.mjs";
import { cron, rows, workspace } from "./support.ts";

const DAY = 86_400_000;
const sessionOf = (sessionId, script, timestamp = undefined) =>
  script.split(" ").map((word, position) => ({
    id: `${sessionId}.${position}`,
    sessionId,
    position,
    timestamp: timestamp && timestamp + position * 1000,
    toolName: word.replace("!", ""),
    ...(word.endsWith("!") && { resultStatus: "error", error: `No such file: /tmp/${sessionId}/${position}.txt` }),
  }));
const KINDS = {
  success: [undefined, undefined, "check"],
  error: ["tool", "tool", "tool", "tool", "check", "check", "no_match"],
  refused: ["refusal"],
};
const times = (count, make) => Array.from({ length: count }, (_, at) => make(at)).flat();

test.each([1, 2, 3, 4, 5, 6])(
  "counts are exact under any order, batching, overlap and crash (seed %d)",
  async (seed) => {
    const random = seeded(seed);
    const { name, manage } = await workspace();
    const sessions = times(4, (session) => [
      times(10 + random.below(50), (position) => ({
        id: `${session}.${position}`,
        sessionId: `s${session}`,
        timestamp: 1000 * Math.floor(position / 3),
        position,
        toolName: random.pick(["a", "a", "b", "c"]),
        resultStatus: random.pick(["success", "success", "error", "error", "error", "refused"]),
        error: random.pick(["boom", "boom", "bang"]),
      })).map((call) => ({ ...call, agent: "claude", kind: random.pick(KINDS[call.resultStatus]) })),
    ]);
    const calls = sessions.flat();
    const unfinished = calls
      .filter(() => random() < 0.2)
      .map((call) => ({ ...call, resultStatus: "partial", kind: undefined }));
    // An earlier release knew less of these: no agent, and the wrong name and result.
    const misread = calls
      .filter((call) => !unfinished.some(({ id }) => id === call.id) && random() < 0.2)
      .map(({ agent: _, kind: __, ...call }) => ({ ...call, toolName: "z", resultStatus: "success" }));
    const arrivals = random.shuffle([...calls, ...unfinished, ...misread, ...calls.filter(() => random() < 0.1)]);
    const outcomes = new Map();
    const scope = { workspace: name, db: { $client: env.DB } };
    /** A database whose nth request fails, before or after taking effect. */
    function crashing(left, after) {
      async function batch(statements) {
        if (left-- > 0) return env.DB.batch(statements);
        if (after) await env.DB.batch(statements);
        throw new Error("crash");
      }
      return { workspace: name, db: { $client: { prepare: (sql) => env.DB.prepare(sql), batch } } };
    }
    while (arrivals.length) {
      const outcome = { sessionId: `s${random.below(3)}`, succeeded: random() < 0.5 };
      outcomes.set(outcome.sessionId, Number(outcome.succeeded));
      await manage("POST", "/api/calls", { calls: arrivals.splice(0, 1 + random.below(15)), outcomes: [outcome] });
      await Promise.allSettled([
        mineBatch(scope, 1 + random.below(12)),
        mineBatch(crashing(random.below(5), random() < 0.5), 5),
      ]);
    }
    while (await mineBatch(scope, 7));

    const stored = (await rows("SELECT * FROM pattern_counts WHERE workspace = ?", name)).filter(
      (row) => row.occurrences || row.errors || row.sessions || row.ms,
    );
    for (const [kind, length] of [
      ["bigram", 2],
      ["trigram", 3],
    ]) {
      const ofKind = stored.filter((row) => row.kind === kind);
      const counted = ofKind.map(({ key, occurrences, successes, errors, sessions }) => [
        partsOf(key).join(" "),
        { occurrences, successes, errors, sessions },
      ]);
      expect(Object.fromEntries(counted)).toEqual(bruteForce(sessions, length));
    }
    const whole = countSessions(
      sessions.map((own, at) => ({
        session: `s${at}`,
        succeeded: outcomes.get(`s${at}`) ?? null,
        calls: own.map((call) => ({
          tool: call.toolName,
          status: call.resultStatus,
          error: call.error,
          kind: call.kind,
          at: call.timestamp,
          durationMs: null,
        })),
      })),
    );
    const counters = ({ examples: _, workspace: __, kind: ___, ...rest }) => [rest.key, rest];
    expect(Object.fromEntries(stored.map(counters))).toEqual(Object.fromEntries([...whole.values()].map(counters)));
    expect([...whole.keys()].map(kindOf)).toContain("loop");
  },
);

test("a call logged a moment ago is in the answer, and the filter is literal", async () => {
  const { call } = await workspace();
  for (const { sessionId, toolName, resultStatus } of [
    ...sessionOf("a_1", "read edit! read edit"),
    ...sessionOf("ab1", "read edit!"),
  ]) {
    await call("log_tool_call", { sessionId, toolName, resultStatus, phase: "fix", durationMs: "10" });
  }
  const mined = await call("mine_session_patterns");
  expect(mined).toMatchObject({
    totalCalls: 6,
    totalSessions: 2,
    pendingCalls: 0,
    bigramPatterns: [
      { sequence: ["read", "edit"], occurrences: 3, successRate: 0.33, failureRate: 0.67, uniqueSessions: 2 },
    ],
    failureProneSequences: [{ errorCount: 2, totalCount: 3, errorRate: 0.67 }],
    riskySequences: [],
  });
  expect((await call("mine_session_patterns", { sessionFilter: "a_" })).totalCalls).toBe(4);
  expect((await call("mine_session_patterns", { since: 1 })).bigramPatterns).toEqual(mined.bigramPatterns);
  expect(await call("get_trajectory_analysis", { sessionId: "ab1" })).toMatchObject({
    totalCalls: 2,
    phaseDistribution: [{ phase: "fix", count: 2 }],
    errorProneTools: [{ toolName: "edit", errorRate: 1, avgDurationMs: 10 }],
  });
});

test("it finds what is risky, what recovers, where agents stick, and what goes with failure", async () => {
  const { call, manage } = await workspace();
  const now = Date.now();
  const calls = [
    ...times(30, (n) => sessionOf(`good${n}`, "read edit read edit")),
    ...times(12, (n) => sessionOf(`bad${n}`, "grep edit! edit! edit! read edit", now - 9000)),
  ];
  const outcomes = [...new Set(calls.map(({ sessionId }) => sessionId))].map((sessionId) => ({
    sessionId,
    succeeded: sessionId.startsWith("good"),
  }));
  await manage("POST", "/api/calls", { calls, outcomes });
  await call("record_learning", { key: "read-first", content: "Read a file before you edit it", category: "gotcha" });
  const mined = await call("mine_session_patterns");
  expect(mined.riskySequences).toContainEqual(
    expect.objectContaining({ sequence: ["grep", "edit"], errorRate: 1, lift: 4 }),
  );
  expect(mined.recoveries).toMatchObject([
    { error: "No such file: <path>", occurrences: 36, nextSteps: [{ steps: ["read", "edit"], successRate: 1 }] },
  ]);
  expect(mined.stuckLoops).toMatchObject([{ loops: 12, failedCalls: 36, timeLostMs: 24_000 }]);
  expect(mined.outcomes[0]).toMatchObject({
    failureRate: 1,
    otherwiseRate: 0,
    note: expect.stringContaining("association"),
  });
  expect(mined.learnings).toMatchObject([{ key: "read-first" }]);
  const { predictions } = await call("predict_risks_from_patterns", {
    taskDescription: "Tidy up",
    recentTools: ["grep"],
  });
  expect(predictions).toMatchObject([{ category: "next_call", confidence: 1, relatedLearnings: ["read-first"] }]);
  const run = await call("run_self_directed_delivery_loop", { goal: "Editing the parser" });
  expect(run.learning.risks.join()).toContain("edit fails");
});

test("calls expire by whole session; the counts stay, and the same calls add nothing afterwards", async () => {
  const { name, call, manage } = await workspace();
  const [old, live] = [sessionOf("old", "a b a b", 1000), sessionOf("live", "a b a b", 1000)];
  await manage("POST", "/api/calls", { calls: [...old, ...live.slice(0, 3)] });
  await manage("POST", "/api/mine");
  await rows("UPDATE mined_sessions SET countedAt = ? WHERE workspace = ?", Date.now() - 31 * DAY, name);
  await manage("POST", "/api/calls", { calls: live });
  await cron();
  expect(await rows("SELECT session, count(*) AS calls FROM calls WHERE workspace = ? GROUP BY 1", name)).toEqual([
    { session: "live", calls: 4 },
  ]);
  expect(await manage("POST", "/api/calls", { calls: old })).toEqual({
    imported: 0,
    failedCalls: 0,
    refusedCalls: 0,
    duplicates: 4,
  });
  expect((await call("mine_session_patterns")).bigramPatterns[0]).toMatchObject({ occurrences: 4, uniqueSessions: 2 });
});

test("each period is reported once, whether the cron fires twice or was missed", async () => {
  const { name, call, client, manage } = await workspace();
  const today = Math.floor(Date.now() / DAY) * DAY;
  const first = times(10, (n) => sessionOf(`first${n}`, "build! build test", today + 1000));
  const second = times(10, (n) => sessionOf(`second${n}`, "build build test! fix test", today + DAY + 1000));
  await manage("POST", "/api/calls", { calls: [...first, ...second] });
  const late = today + 3 * DAY + 3_600_000;
  await Promise.all([cron(late), cron(late)]);
  await cron(late);
  const stored = await rows(
    "SELECT since FROM reports WHERE workspace = ? AND period = 'daily' AND report IS NOT NULL",
    name,
  );
  expect(stored).toEqual([{ since: today }, { since: today + DAY }]);
  const { report, markdown } = await call("get_pattern_report", { period: "daily" });
  expect(report).toMatchObject({ errors: [{ tool: "test", trend: "new" }], resolved: [{ tool: "build", before: 10 }] });
  expect(markdown).toContain("fix → test worked 10 of 10 times");
  expect((await client.readResource({ uri: "waybill://reports/daily" })).contents[0].text).toBe(markdown);
});
