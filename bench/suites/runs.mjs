import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { fileURLToPath } from "node:url";
import { GET, RUN } from "../../test/support/slug.mjs";
import { lightClient } from "../support/calls.mjs";
import { interleaved, median, timed } from "../support/measure.mjs";
import { installTemporal, tryPeer } from "../support/peers.mjs";
import { atLeast, atMost, ratioOf } from "../support/table.mjs";
import { startTemporal } from "../support/temporal.mjs";
import { startWaybill } from "../support/workers.mjs";

const NO_OP = "true";
const BARE_SPAWNS = fileURLToPath(new URL("../support/bare-spawns.mjs", import.meta.url));
const COMMANDS = 200;
const MANY = { runs: 100, commands: 3, checkouts: 10 };
const GUIDED = { runs: 10, stages: ["research", "plan"] };
const ROUNDS = { commands: 3, stages: 3 };
const UNLIMITED = { version: "1", default: "allow" };
const FILES = {
  "waybill.json": { checks: [{ name: "check", command: "test -s work.txt" }], allow: [NO_OP] },
  "work.txt": "Begun",
};

const noOps = (length) => Array(length).fill(NO_OP);

/** `waybill up`, and a runner process for each repository. Gives a function that makes one verified run. */
async function startOurs(context, repos) {
  const server = await context.sandbox.up();
  await server.api("PUT", "/api/policies/default", { source: JSON.stringify(UNLIMITED) });
  await Promise.all(repos.map((repo) => context.sandbox.runner(server, repo)));
  const call = await lightClient(context, `${server.url}/mcp`, server.agentToken);
  return async (repo, length) => {
    // Every run delivers a tree that no run has seen.
    repo.write("work.txt", randomUUID());
    const commands = noOps(length).map((command, at) => ({ label: `step ${at}`, command }));
    const request = { goal: "Do nothing", checkout: repo.name, implementation: { commands }, waitSeconds: 120 };
    const { verification, implementation, summary } = await call(RUN, request);
    assert.ok(verification?.verified, summary);
    assert.deepEqual([implementation.commandCount, implementation.failedCount], [length, 0]);
  };
}

/** Runs a second, with one run at a time in each repository. */
async function rateOf(run, repos, each) {
  const inTurn = async (repo) => {
    for (let done = 0; done < each; done++) await run(repo, MANY.commands);
  };
  return (1000 * each * repos.length) / (await timed(() => Promise.all(repos.map(inTurn))));
}

async function stageRows(context) {
  const { sandbox } = context;
  const waybill = await startWaybill(context, "stages.mjs", {
    workflows: { STEPS: { name: "steps", className: "Steps" } },
  });
  await waybill.applyPolicy("default", UNLIMITED);
  const { token: runnerToken } = await waybill.post("/api/grants", { name: "runner", kind: "runner" });
  const runner = await sandbox.runner({ url: waybill.url, runnerToken }, sandbox.repo("guided", FILES));
  context.defer(() => runner.kill());
  const call = await lightClient(context, `${waybill.url}/mcp`, waybill.token);
  const { runs, stages } = GUIDED;
  async function staged() {
    const runIds = [];
    while (runIds.length < runs) runIds.push((await call(RUN, { goal: "Do nothing", mode: "guided" })).runId);
    const ms = await waybill.post("/bench/stages", { token: waybill.token, runIds, stages });
    for (const runId of runIds) {
      const signed = (await call(GET, { runId })).steps.filter(({ details }) => details.receipt !== null);
      assert.deepEqual(
        signed.map(({ stage }) => stage),
        stages,
      );
      await call("cancel_delivery_run", { runId });
    }
    return ms;
  }
  const stepped = () => waybill.post("/bench/steps", { steps: runs * stages.length });
  const [stage, step] = (await interleaved([staged, stepped], { rounds: ROUNDS.stages, warmUp: 1 })).map(median);
  return [
    { name: "A step of Cloudflare Workflows", value: step, unit: "ms" },
    {
      name: "A stage with no command, receipt included",
      value: stage,
      unit: "ms",
      ratio: stage / step,
      of: "a step",
      target: atMost(1),
    },
  ];
}

export default async function runs(context) {
  const { sandbox, scale, progress } = context;
  const length = Math.ceil(COMMANDS * scale);
  const each = Math.ceil((MANY.runs / MANY.checkouts) * scale);
  const repos = Array.from({ length: MANY.checkouts }, (_, at) => sandbox.repo(`repo-${at}`, FILES));
  const [first] = repos;
  const { peer: program, reason } = await tryPeer(installTemporal);
  progress("stages");
  const staged = await stageRows(context);

  progress("starting Waybill and Temporal");
  const [ours, temporal] = await Promise.all([startOurs(context, repos), program && startTemporal(context, program)]);
  const theirs = async ({ dir }, count) =>
    assert.deepEqual(await temporal.run(dir, noOps(count)), Array(count).fill(0));
  // A checkout's first run also makes its scratch worktree and its baseline.
  for (const run of temporal ? [theirs, ours] : [ours]) await rateOf(run, repos, 1);

  progress("many runs");
  const rate = await rateOf(ours, repos, each);
  const theirRate = temporal ? await rateOf(theirs, repos, each) : null;

  progress("one long run");
  const perCommand = (run) => async () => (await timed(() => run(first, length))) / length;
  const theirTime = temporal ? await perCommand(theirs)() : null;
  const spawned = async () => Number(await sandbox.spawn([BARE_SPAWNS, NO_OP, String(length)]).firstLine()) / length;
  const [time, bare] = (await interleaved([perCommand(ours), spawned], { rounds: ROUNDS.commands })).map(median);

  const long = `${length} no-op commands in one run`;
  const many = `${each * repos.length} runs of ${MANY.commands} commands over ${repos.length} checkouts`;
  const ourTime = { name: `${long}, Waybill`, value: time, unit: "ms each" };
  return {
    title: "Runs",
    rows: [
      { name: `${long}, bare spawn`, value: bare, unit: "ms each" },
      { name: `${long}, Temporal`, value: theirTime, unit: "ms each" },
      { ...ourTime, ratio: ratioOf(time, theirTime), of: "Temporal's time", target: atMost(0.2) },
      { ...ourTime, ratio: time / bare, of: "a bare spawn", target: atMost(4) },
      { name: `${many}, Temporal`, value: theirRate, unit: "runs/s" },
      {
        name: `${many}, Waybill`,
        value: rate,
        unit: "runs/s",
        ratio: ratioOf(rate, theirRate),
        of: "Temporal's rate",
        target: atLeast(2),
      },
      ...staged,
    ],
    notes: [
      "Each of Waybill's runs ends verified: it also snapshots a changed tree, runs one check in a scratch worktree and signs its receipts. Temporal's runs are the commands alone.",
      temporal
        ? `Temporal Server ${temporal.version}, as the dev server with its state on disk. Its figures, and Waybill's rate, are from one pass after a warm-up.`
        : `Temporal could not be installed, so its figures are null: ${reason}`,
      `Medians of interleaved rounds: ${ROUNDS.commands} for the long run and the bare spawns; ${ROUNDS.stages} for stages and steps, ${GUIDED.runs * GUIDED.stages.length} to a round, both timed inside one workerd.`,
    ],
  };
}
