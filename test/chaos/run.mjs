// Kills and pauses real servers and runners, fails the runner's writes, and cancels and resumes runs, during runs,
// imports, mining and sync. Then checks that nothing that was acknowledged is lost or doubled.
// Usage: npm run chaos [-- FAULTS [SEED]]

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";
import { bruteForce } from "../support/brute-force.mjs";
import { seeded } from "../support/random.mjs";
import { linesOf, Sandbox } from "../support/sandbox.mjs";
import { GET, RUN } from "../support/slug.mjs";

const [FAULTS = 100, SEED = 1] = process.argv.slice(2).map(Number);
const random = seeded(SEED);
const sandbox = new Sandbox();
const counter = sandbox.path("counter");
const tally = { "resumes after a cancel": 0, "resumes after a failure": 0 };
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
    "step.sh": `echo "$1 begins"; sleep 0.2; echo "$1" >> ${counter}`,
    "waybill.json": { checks: [{ name: "ok", command: "sleep 0.1" }], allow: ["sh step.sh *"] },
  });
  const up = { laptop: await sandbox.up({ data: "laptop" }), team: await sandbox.up({ data: "team" }) };
  up.runner = await sandbox.runner(up.laptop, repo);
  await up.team.cli(["keys", "enroll", sandbox.write("laptop.pem", (await up.laptop.cli(["keys"])).stdout)]);
  const laptop = await up.laptop.connect(up.laptop.adminToken);
  const inDoubt = (error) => (error.message.includes("has not said which") ? { refusal: true } : Promise.reject(error));
  const call = (name, args) => insist(() => laptop.call(name, args, { timeout: 8000 }).catch(inDoubt));
  const cli = (args, env) =>
    insist(async () => {
      const { code, stdout, stderr } = await up.laptop.cli(args, { env });
      assert.notEqual(code, 1, stdout);
      if (code !== 0) throw new Error(stderr);
    });
  const sync = () => cli(["sync", "--to", up.team.url], { WAYBILL_SYNC_TOKEN: up.team.adminToken });

  async function deliver(number) {
    const commands = ["a", "b", "c"].map((name) => ({ label: name, command: `sh step.sh ${number}${name}` }));
    // A pause outlasts the timeout.
    const timed = commands.map((command) => ({ ...command, timeoutMs: 2500 }));
    const request = { goal: `Run ${number}`, idempotencyKey: `key-${number}`, implementation: { commands: timed } };
    let run = await call(RUN, { ...request, waitSeconds: 0 });
    const { runId } = run;
    if (random() < 0.4) {
      await sleep(random.below(1200));
      run = await call("cancel_delivery_run", { runId });
    }
    for (;;) {
      while (run.endedAt === null) run = await call(GET, { runId, waitSeconds: 1 });
      // A person would look first if a command may have had its effect.
      if (run.status === "completed" || run.status === "needs_attention" || run.attempt > 20) return run;
      const resumed = await call("resume_delivery_run", { runId, attempt: run.attempt, waitSeconds: 0 });
      if (resumed.refusal) return call(GET, { runId });
      tally[`resumes after a ${run.status === "cancelled" ? "cancel" : "failure"}`]++;
      run = resumed;
    }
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

  const kill = (victim) => async () => {
    await up[victim].kill();
    up[victim] = await insist(() => (victim === "runner" ? sandbox.runner(up.laptop, repo) : up[victim].restart()));
  };
  const pause = (victim) => async () => {
    process.kill(-up[victim].child.pid, "SIGSTOP");
    await sleep(3000);
    process.kill(-up[victim].child.pid, "SIGCONT");
  };
  /** The runner's files cannot grow, as on a full disk. It has to outlive that. */
  async function failWrites() {
    const limitFiles = (bytes) => execFileSync("prlimit", [`--pid=${up.runner.child.pid}`, `--fsize=${bytes}:`]);
    limitFiles(0);
    await sleep(600);
    assert.equal(up.runner.child.exitCode, null, up.runner.output.stderr);
    limitFiles("unlimited");
  }
  const faults = {
    "server kills": kill("laptop"),
    "runner kills": kill("runner"),
    "sync target kills": kill("team"),
    "server pauses": pause("laptop"),
    "runner pauses": pause("runner"),
    "spells of failed writes": failWrites,
  };

  async function harass() {
    for (let done = 0; done < FAULTS; done++) {
      await sleep(random.below(1500));
      const name = random.pick(Object.keys(faults));
      tally[name] = (tally[name] ?? 0) + 1;
      await faults[name]();
    }
    killing = false;
  }

  const [, runs, logs] = await Promise.all([
    harass(),
    repeat(deliver),
    repeat(importLog),
    repeat(() => sleep(500).then(sync)),
  ]);
  await sync();

  const counted = linesOf(counter);
  assert.equal(new Set(counted).size, counted.length, "a command ran twice");
  for (const [number, run] of runs.entries()) {
    assert(run.verification.verified || /cut off midway|^Cancelled/.test(run.summary), run.summary);
    if (run.verification.verified)
      for (const label of "abc") assert(counted.includes(`${number}${label}`), "a command was passed over");
    for (const { label, passed } of run.implementation.commands)
      assert(!passed || counted.includes(`${number}${label}`), "a command was only said to have run");
  }
  const judged = runs.filter(({ steps }) => steps.some(({ stage }) => stage === "judge")).length;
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
    assert.equal((await call("get_repeat_cognition_metrics")).totalSessions, judged);
    for (const { runId, status } of runs) assert.equal((await call(GET, { runId })).status, status);
  }
  const bundle = await up.team.cli(["receipts", runs.at(-1).runId]);
  assert.equal((await sandbox.cli(["verify", "-"], { input: bundle.stdout })).code, 0);

  const verified = runs.filter((run) => run.verification.verified).length;
  console.log(
    `${FAULTS} faults. ${Object.entries(tally)
      .map(([name, count]) => `${count} ${name}`)
      .join(", ")}.`,
  );
  console.log(
    `${runs.length} runs: ${verified} verified, ${runs.length - verified} stopped for a person since a command may have had its effect.`,
  );
  console.log(
    `${counted.length} commands ran once each. ${sessions.flat().length} calls are counted exactly, on both instances.`,
  );
} finally {
  await sandbox.close();
}
