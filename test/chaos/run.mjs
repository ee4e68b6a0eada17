// SIGKILLs real servers and runners during runs, imports, mining and sync, then checks that nothing that was
// acknowledged is lost or doubled. Usage: npm run chaos [-- KILLS [SEED]]
import assert from "node:assert/strict";
import { setTimeout as sleep } from "node:timers/promises";
import { bruteForce } from "../support/brute-force.mjs";
import { seeded } from "../support/random.mjs";
import { linesOf, Sandbox } from "../support/sandbox.mjs";
import { GET, RUN } from "../support/slug.mjs";

const [KILLS = 100, SEED = 1] = process.argv.slice(2).map(Number);
const random = seeded(SEED);
const sandbox = new Sandbox();
const counter = sandbox.path("counter");
let killing = true;

/** What a careful client does: the same request again, until it is answered. */
async function insist(work) {
  for (let tries = 0; ; tries++) {
    try {
      return await work();
    } catch (error) {
      if (tries > 600 || error instanceof assert.AssertionError) throw error;
      await sleep(100);
    }
  }
}

async function repeat(step) {
  const done = [];
  while (killing) done.push(await step(done.length));
  return done;
}

try {
  const repo = sandbox.repo("repo", {
    "step.sh": `echo "$1" >> ${counter}; sleep 0.1`,
    "waybill.json": { checks: [{ name: "ok", command: "sleep 0.1" }], allow: ["sh step.sh *"] },
  });
  const up = { laptop: await sandbox.up({ data: "laptop" }), team: await sandbox.up({ data: "team" }) };
  up.runner = await sandbox.runner(up.laptop, repo);
  await up.team.cli(["keys", "enroll", sandbox.write("laptop.pem", (await up.laptop.cli(["keys"])).stdout)]);
  const laptop = await up.laptop.connect(up.laptop.adminToken);
  const call = (name, args) => insist(() => laptop.call(name, args, { timeout: 3000 }));
  const cli = (args, env) =>
    insist(async () => {
      const { code, stdout, stderr } = await up.laptop.cli(args, { env });
      assert.notEqual(code, 1, stdout);
      if (code !== 0) throw new Error(stderr);
    });
  const sync = () => cli(["sync", "--to", up.team.url], { WAYBILL_SYNC_TOKEN: up.team.adminToken });

  async function deliver(number) {
    const commands = ["a", "b", "c"].map((name) => ({ label: name, command: `sh step.sh ${number}${name}` }));
    let run = await call(RUN, {
      goal: `Run ${number}`,
      idempotencyKey: `key-${number}`,
      implementation: { commands },
      waitSeconds: 1,
    });
    while (run.endedAt === null) run = await call(GET, { runId: run.runId, waitSeconds: 1 });
    return run;
  }

  async function importLog(number) {
    const calls = Array.from({ length: 1500 }, (_, at) => ({
      sessionId: `s${number}-${at % 3}`,
      toolName: random.pick(["read", "edit", "test", "grep"]),
      resultStatus: random() < 0.1 ? "error" : "success",
      timestamp: 1_700_000_000_000 + at,
    }));
    await cli(["import", sandbox.write(`log-${number}.jsonl`, calls.map((call) => JSON.stringify(call)).join("\n"))]);
    await cli(["mine"]);
    return [0, 1, 2].map((part) => calls.filter((_, at) => at % 3 === part));
  }

  async function kill() {
    const tally = { laptop: 0, runner: 0, team: 0 };
    for (let kills = 0; kills < KILLS; kills++) {
      await sleep(random.below(1500));
      const victim = random.pick(["laptop", "laptop", "runner", "runner", "team"]);
      tally[victim]++;
      await up[victim].kill();
      up[victim] = await insist(() => (victim === "runner" ? sandbox.runner(up.laptop, repo) : up[victim].restart()));
    }
    killing = false;
    return tally;
  }

  const [tally, runs, logs] = await Promise.all([
    kill(),
    repeat(deliver),
    repeat(importLog),
    repeat(() => sleep(500).then(sync)),
  ]);
  await sync();

  const counted = linesOf(counter);
  assert.equal(new Set(counted).size, counted.length, "a command ran twice");
  for (const [number, run] of runs.entries()) {
    assert(run.verification.verified || run.summary.includes("cut off midway"), run.summary);
    for (const { label, passed } of run.implementation.commands)
      assert(!passed || counted.includes(`${number}${label}`), "a command was only said to have run");
  }
  const sessions = logs.flat();
  const expected = Object.entries(bruteForce(sessions, 2)).map(([name, { occurrences }]) => `${name} ${occurrences}`);
  for (const server of [up.laptop, up.team]) {
    await server.cli(["mine"]);
    const { call } = await server.connect(server.adminToken);
    const mined = await call("mine_session_patterns");
    assert.equal(mined.totalCalls, sessions.flat().length);
    assert.deepEqual(
      mined.bigramPatterns.map(({ sequence, occurrences }) => `${sequence.join(" ")} ${occurrences}`).sort(),
      expected.sort(),
    );
    assert.equal((await call("get_repeat_cognition_metrics")).totalSessions, runs.length);
    for (const { runId, status } of runs) assert.equal((await call(GET, { runId })).status, status);
  }
  const bundle = await up.team.cli(["receipts", runs.at(-1).runId]);
  assert.equal((await sandbox.cli(["verify", "-"], { input: bundle.stdout })).code, 0);

  const verified = runs.filter((run) => run.verification.verified).length;
  console.log(
    `${KILLS} SIGKILLs: ${tally.laptop} of the server, ${tally.runner} of the runner, ${tally.team} of the sync target.`,
  );
  console.log(
    `${runs.length} runs: ${verified} verified, ${runs.length - verified} stopped for a person after a command was cut off.`,
  );
  console.log(
    `${counted.length} commands ran once each. ${sessions.flat().length} calls are counted exactly, on both instances.`,
  );
} finally {
  await sandbox.close();
}
