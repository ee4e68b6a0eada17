import assert from "node:assert/strict";
import { connect } from "../../test/support/sandbox.mjs";
import { traffic } from "../data/calls.mjs";
import { median, p99, timed } from "../support/measure.mjs";
import { figure } from "../support/table.mjs";
import { startWaybill } from "../support/workers.mjs";

const CALLS = 60_000;
const SEED_BATCH = 10_000;
const ANALYSTS = 6;
const SECONDS = 20;

/** Calls `work` back to back until the time is up, and gives how long each call took. */
async function repeatFor(ms, work) {
  const samples = [];
  for (const end = Date.now() + ms; Date.now() < end; ) samples.push(await timed(work));
  return samples;
}

export default async function workspaces(context) {
  const waybill = await startWaybill(context);
  const size = Math.round(CALLS * context.scale);
  const take = traffic(2);
  for (let done = 0; done < size; done += SEED_BATCH)
    await waybill.post("/api/calls", { calls: take(Math.min(SEED_BATCH, size - done), Date.now()) });
  while ((await waybill.post("/api/mine")).pendingCalls > 0);

  const { token } = await waybill.post("/api/workspaces", { name: "neighbour" });
  const neighbour = await connect(`${waybill.url}/mcp`, token);
  context.defer(() => neighbour.client.close());
  const read = async () => assert.equal((await neighbour.call("list_learnings")).count, 0);
  const call = await waybill.connect();
  const analyse = async () => assert.ok((await call("get_trajectory_analysis")).totalCalls > 0);

  const ms = 1000 * SECONDS * context.scale;
  const alone = await repeatFor(ms / 4, read);
  const [beside, ...analyses] = await Promise.all([
    repeatFor(ms, read),
    ...Array.from({ length: ANALYSTS }, () => repeatFor(ms, analyse)),
  ]);
  const rowsOf = (name, quantile) => [
    { name: `A read alone, ${name}`, value: quantile(alone), unit: "ms" },
    {
      name: `Beside ${ANALYSTS} analyses, ${name}`,
      value: quantile(beside),
      unit: "ms",
      ratio: quantile(beside) / quantile(alone),
      of: "alone",
    },
  ];
  return {
    title: "Workspaces",
    rows: [
      ...rowsOf("median", median),
      ...rowsOf("p99", p99),
      { name: "One of those analyses, median", value: median(analyses.flat()), unit: "ms" },
    ],
    notes: [
      `${figure(alone.length)} reads alone, and ${figure(beside.length)} beside analyses of ${figure(size)} calls.`,
    ],
  };
}
