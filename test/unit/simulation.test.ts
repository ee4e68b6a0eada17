import { expect, test } from "vitest";
import { SOURCE, simulate } from "../simulation/schedule.mjs";
import { loadSource } from "../support/bundle.mjs";

const SCHEDULES = Number(process.env.SCHEDULES ?? 1000);

async function explore(product, schedules) {
  const endings = {};
  for (let seed = 1; seed <= schedules; seed++) {
    const statuses = await simulate(product, seed).catch((error) =>
      Promise.reject(new Error(`Seed ${seed}: ${error.message}`)),
    );
    for (const status of statuses) endings[status] = (endings[status] ?? 0) + 1;
  }
  return endings;
}

test(`${SCHEDULES} schedules of faults break no invariant`, { timeout: 60 * SCHEDULES }, async () => {
  const endings = await explore(await loadSource(SOURCE), SCHEDULES);
  console.log(endings);
  expect(Object.keys(endings).sort()).toEqual(["cancelled", "completed", "failed", "needs_attention", "waiting"]);
});

test("a runner that reconnects keeps its job, though the run's own runner has come meanwhile", async () => {
  const { Queue } = await loadSource(SOURCE);
  const queue = new Queue(Object.assign(new Map(), { put() {}, list: () => [] }));
  const [standing, own] = ["standing", "run_a"].map((seat) => ({ seat, journal: seat, protocol: 2 }));
  queue.update({ runId: "run_a", version: 1, job: { id: "run_a.1", kind: "commands", pinned: {} }, lock: true }, [
    standing,
  ]);
  queue.connect(own, [standing, own]);
  expect(queue.connect(standing, [standing, own])).toMatchObject([
    { seat: "standing", message: { jobIds: ["run_a.1"] } },
    { seat: "standing", message: { type: "lease", inherited: false } },
  ]);
});

test.each([
  ["ignores the fencing token", ["queue.ts", " && entry.fence === fence", ""], /stale runner/],
  [
    "hides that another runner held the job",
    ["queue.ts", "inherited: journals.length > 1", "inherited: false"],
    /finished command ran again/,
  ],
  ["passes over a run's own runner", ["queue.ts", "at(entry.runId) ?? ", ""], /wrong runner/],
  [
    "gives up when D1 fails",
    ["host.ts", "{ listFailures: listFailures + 1,", "{ listed: run.version, listFailures: 0,"],
    /did not catch up/,
  ],
])("it catches a planted bug that %s", async (_, edit, caught) => {
  await expect(explore(await loadSource(SOURCE, edit), 1000)).rejects.toThrow(caught);
});

test("a runner with another journal starts a job afresh, so the next run waits for the folder", async () => {
  const { Queue } = await loadSource(SOURCE);
  const queue = new Queue(Object.assign(new Map(), { put() {}, list: () => [] }));
  const [first, second] = ["one", "two"].map((journal) => ({ seat: "standing", journal, protocol: 3 }));
  const ask = (runId, runner) =>
    queue.update({ runId, version: 1, job: { id: `${runId}.1`, kind: "verify", pinned: {} }, lock: true }, [runner]);
  ask("run_a", first);
  queue.leaveFolder("run_a.1", [first]);
  queue.connect(second, [second]);
  expect(ask("run_b", second)).toEqual([]);
});
