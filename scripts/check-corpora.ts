// Measures the miner on the corpora of a data folder: npm run check:corpora -- DATA_DIR
import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { gunzipSync } from "node:zlib";
import { countSessions, partsOf } from "../src/patterns/count.ts";
import { Counts } from "../src/patterns/counts.ts";
import { riskySequences } from "../src/patterns/findings.ts";
import { forecast } from "../src/patterns/forecast.ts";
import { bruteForce } from "../test/support/brute-force.mjs";
import { seeded } from "../test/support/random.mjs";

const { Sandbox } = await import(resolve("test/support/sandbox.mjs"));
const fileOf = (name) => resolve(join(process.argv[2], "corpora", `${name}.jsonl.gz`));

function sessionsOf(name) {
  const sessions = new Map();
  for (const line of gunzipSync(readFileSync(fileOf(name)))
    .toString()
    .trim()
    .split("\n")) {
    const call = JSON.parse(line);
    sessions.set(call.sessionId, [...(sessions.get(call.sessionId) ?? []), call]);
  }
  return [...sessions.values()];
}

const mined = (call) => ({ tool: call.toolName, status: call.resultStatus, error: null, at: 0, durationMs: null });
const countsOf = (sessions) =>
  new Counts(countSessions(sessions.map((calls) => ({ session: "", succeeded: null, calls: calls.map(mined) }))));

/** Every sequence in the pure count, and the top hundred as the real server gives them. */
async function checkCounts(name, sessions) {
  const sandbox = new Sandbox();
  try {
    const server = await sandbox.up();
    await server.cli(["import", fileOf(name)]);
    const answer = await (await server.connect()).call("mine_session_patterns", {
      minOccurrences: 1,
      maxPatterns: 100,
    });
    assert.deepEqual([answer.totalCalls, answer.totalSessions], [sessions.flat().length, sessions.length]);
    for (const [kind, length] of [
      ["bigram", 2],
      ["trigram", 3],
    ]) {
      const expected = bruteForce(sessions, length);
      const counted = countsOf(sessions)
        .of(kind)
        .map(({ key, occurrences, successes, errors, sessions }) => [
          partsOf(key).join(" "),
          { occurrences, successes, errors, sessions },
        ]);
      assert.deepEqual(Object.fromEntries(counted), expected);
      for (const { sequence, occurrences, uniqueSessions } of answer[`${kind}Patterns`]) {
        const { occurrences: wanted, sessions: wantedSessions } = expected[sequence.join(" ")];
        assert.deepEqual([occurrences, uniqueSessions], [wanted, wantedSessions]);
      }
      console.log(`${name}: ${counted.length} ${kind}s match a brute-force count`);
    }
  } finally {
    await sandbox.close();
  }
}

function shuffled(sessions, random) {
  const pools = new Map();
  for (const { toolName, resultStatus } of sessions.flat())
    pools.get(toolName)?.push(resultStatus) ?? pools.set(toolName, [resultStatus]);
  for (const [tool, statuses] of pools) pools.set(tool, random.shuffle(statuses));
  return sessions.map((calls) => calls.map(({ toolName }) => ({ toolName, resultStatus: pools.get(toolName).pop() })));
}

function checkShuffles(name, sessions) {
  const random = seeded(1);
  const alarms = Array.from(
    { length: 200 },
    () => riskySequences(countsOf(shuffled(sessions, random)), 1).length,
  ).filter(Boolean).length;
  const noise = shuffled(sessions, random);
  const [first, second] = partsOf(
    countsOf(noise)
      .of("bigram")
      .sort((a, b) => Math.abs(a.occurrences - 50) - Math.abs(b.occurrences - 50))[0].key,
  );
  for (const calls of noise) {
    calls.forEach((call, at) => {
      if (calls[at - 1]?.toolName === first && call.toolName === second && random() < 0.5) call.resultStatus = "error";
    });
  }
  const found = riskySequences(countsOf(noise), 5).some(({ sequence }) => sequence.join() === `${first},${second}`);
  console.log(
    `${name}: ${alarms} of 200 shuffles report a risky sequence; planted ${first} → ${second} ${found ? "found" : "missed"}`,
  );
  assert(alarms <= 10 && found);
}

/** Five folds by session. */
function checkForecast(sessions) {
  const loss = { base: 0, model: 0, toolsOnly: 0 };
  for (let fold = 0; fold < 5; fold++) {
    const counts = countsOf(sessions.filter((_, at) => at % 5 !== fold));
    const overall = counts.all.errors / counts.all.occurrences;
    for (const calls of sessions.filter((_, at) => at % 5 === fold)) {
      calls.forEach(({ toolName, resultStatus }, at) => {
        const recent = calls.slice(Math.max(0, at - 2), at);
        const tools = recent.map((call) => call.toolName);
        const predict = (failed) => forecast(counts, { tools, failed }, toolName)?.probability ?? overall;
        const [own, erred] = [counts.find("tool", toolName), Number(resultStatus === "error")];
        loss.base += ((own ? own.errors / own.occurrences : overall) - erred) ** 2;
        loss.model += (predict(recent.map((call) => call.resultStatus === "error")) - erred) ** 2;
        loss.toolsOnly += (predict(null) - erred) ** 2;
      });
    }
  }
  const brier = (total) =>
    `${(total / sessions.flat().length).toFixed(5)} (${(100 * (1 - total / loss.base)).toFixed(1)}% lower)`;
  console.log(
    `swe-bench Brier score: base rate ${brier(loss.base)}, forecast ${brier(loss.model)}, without statuses ${brier(loss.toolsOnly)}`,
  );
  assert(loss.model <= 0.95 * loss.base);
}

checkForecast(sessionsOf("swe-bench"));
for (const name of ["swe-bench", "claude-code"]) {
  checkShuffles(name, sessionsOf(name));
  await checkCounts(name, sessionsOf(name));
}
