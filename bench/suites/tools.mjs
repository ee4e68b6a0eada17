import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { gzipSync } from "node:zlib";
import { ROOT } from "../../test/support/sandbox.mjs";
import { GET, RUN } from "../../test/support/slug.mjs";
import { latencies, lightClient } from "../support/calls.mjs";
import { interleaved, median, timed } from "../support/measure.mjs";
import { importPeer, tryPeer } from "../support/peers.mjs";
import { atMost, figure, latencyRows, under } from "../support/table.mjs";
import { migrations, startWaybill, startWorker } from "../support/workers.mjs";

const [READ, WRITE, LIST] = ["list_learnings", "record_learning", "list_self_directed_delivery_runs"];
const PAGE = 10;
const LOADS = [
  { clients: 1, calls: 150, rounds: 4, warmUp: 1 },
  { clients: 32, calls: 4, rounds: 4, warmUp: 1 },
];
const STORED = { runs: 25, learnings: 1000, calls: 5000 };
const GROWTH = { calls: 25, rounds: 4, warmUp: 1 };
const STARTS = 3;
const BILLED_CALLS = 100;

const numbers = (length) => `WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < ${length})`;
const seedLearnings = (length) => `${numbers(length)}
  INSERT INTO learnings (workspace, key, learningId, content, category, tags, terms, timesSeen, createdAt, updatedAt)
  SELECT 'default', 'seed-' || i, 'learning_' || i, 'Lesson ' || i, 'gotcha', '[]', 'seed lesson ' || i, 1, i, i FROM n`;
const seedCalls = (length) => `${numbers(length)}
  INSERT INTO calls (workspace, key, session, at, position, tool, status)
  SELECT 'default', 'seed-' || i, 'session-' || (i / 50), unixepoch() * 1000, i, 'tool_' || (i % 20), 'success' FROM n`;

let lessons = 0;
/** One call of each tool, with its answer checked. Every write is a new row. */
const USES = {
  [READ]: async (call) => assert.equal((await call(READ, { limit: PAGE })).count, PAGE),
  async [WRITE](call) {
    const lesson = { key: `lesson-${++lessons}`, content: "Pin the base first.", category: "gotcha", tags: ["git"] };
    assert.equal((await call(WRITE, lesson)).key, lesson.key);
  },
};

const agentOf = (context, { url, token }) => lightClient(context, `${url}/mcp`, token);
const several = (length, make) => Promise.all(Array.from({ length }, make));

async function startPeer(context) {
  const peer = await startWorker(context, "sdk.mjs", { d1Databases: { DB: "peer" } });
  const db = await peer.miniflare.getD1Database("DB");
  for (const statements of [...migrations(), [seedLearnings(STORED.learnings)]]) {
    await db.batch(statements.map((statement) => db.prepare(statement)));
  }
  return peer;
}

/** A Waybill with `times` the stored data. Its runs are real, and wait for a runner. */
async function withData(context, times) {
  const waybill = await startWaybill(context);
  await waybill.sql(seedLearnings(times * STORED.learnings));
  await waybill.sql(seedCalls(times * STORED.calls));
  const admin = await agentOf(context, { url: waybill.url, token: waybill.adminToken });
  const runIds = [];
  while (runIds.length < times * STORED.runs) {
    runIds.push(...(await several(5, async () => (await admin(RUN, { goal: "Wait", waitSeconds: 0 })).runId)));
  }
  return { ...waybill, runIds, call: await agentOf(context, waybill) };
}

async function growthRows(small, large, scaled) {
  const settle = () => Promise.all([small.flushLog(), large.flushLog()]);
  const uses = {
    [LIST]: async ({ call }) => assert.equal((await call(LIST, { limit: PAGE })).count, PAGE),
    [GET]: async ({ call, runIds: [runId] }) => assert.equal((await call(GET, { runId })).runId, runId),
    [READ]: ({ call }) => USES[READ](call),
  };
  const rows = [];
  for (const [tool, use] of Object.entries(uses)) {
    const contenders = [small, large].map((waybill) => [() => use(waybill)]);
    const [before, after] = (await latencies(contenders, { ...GROWTH, calls: scaled(GROWTH.calls), settle })).map(
      median,
    );
    rows.push({
      name: `\`${tool}\`, ten times the data, median`,
      value: after,
      unit: "ms",
      ratio: after / before,
      of: `${figure(before)} ms`,
      target: atMost(1.5),
    });
  }
  return rows;
}

async function peerRows(context, waybill, peer, scaled) {
  const rows = [];
  for (const [tool, use] of Object.entries(USES)) {
    for (const { clients, calls, ...rounds } of LOADS) {
      const connections = [
        await several(clients, () => agentOf(context, waybill)),
        await several(clients, () => lightClient(context, `${peer.url}/${tool}`)),
      ];
      const contenders = connections.map((own) => own.map((call) => () => use(call)));
      const [ours, theirs] = await latencies(contenders, { ...rounds, calls: scaled(calls), settle: waybill.flushLog });
      const name = `\`${tool}\`, ${clients} at a time`;
      rows.push(
        ...latencyRows(`${name}, the SDK`, theirs),
        ...latencyRows(`${name}, Waybill`, ours, { name: "the SDK's", samples: theirs }, atMost(1.5)),
      );
    }
  }
  return rows;
}

async function billRows(waybill) {
  const count = async () => (await waybill.sql("SELECT count(*) AS calls FROM calls"))[0].calls;
  async function mineAll() {
    while ((await waybill.post("/api/mine")).pendingCalls > 0);
  }
  const rows = [];
  for (const [tool, use] of Object.entries(USES)) {
    await mineAll();
    const before = await count();
    const bill = await waybill.bill(async () => {
      for (let done = 0; done < BILLED_CALLS; done++) await use(waybill.call);
      await mineAll();
    });
    assert.equal(await count(), before + BILLED_CALLS);
    for (const [kind, total] of Object.entries(bill)) {
      rows.push({
        name: `D1 rows ${kind} per \`${tool}\`, log and mining included`,
        value: total / BILLED_CALLS,
        unit: "rows",
      });
    }
  }
  return rows;
}

async function startRows(context, waybill, peer) {
  const { sandbox } = context;
  const cold = (worker, connect) => () =>
    timed(async () => {
      await worker.restart();
      await USES[READ](await connect());
    });
  const repo = sandbox.repo("repo");
  async function up(round) {
    let server;
    const ms = await timed(async () => (server = await sandbox.up({ data: `data-${round}`, repo })));
    server.child.kill();
    await server.exited;
    return ms;
  }
  const contenders = [
    cold(waybill, () => agentOf(context, waybill)),
    cold(peer, () => lightClient(context, `${peer.url}/${READ}`)),
    up,
  ];
  const [ours, theirs, ready] = (await interleaved(contenders, { rounds: STARTS })).map(median);
  return [
    { name: "Cold start to the first tool's answer, the SDK", value: theirs, unit: "ms" },
    {
      name: "Cold start to the first tool's answer, Waybill",
      value: ours,
      unit: "ms",
      ratio: ours / theirs,
      of: "the SDK's",
    },
    { name: "`waybill up` to ready, with new data and a runner", value: ready, unit: "ms" },
  ];
}

export default async function tools(context) {
  const { scale, progress } = context;
  const scaled = (size) => Math.ceil(size * scale);
  const { peer: tokenizer, reason } = await tryPeer(() => importPeer("gpt-tokenizer/encoding/o200k_base"));
  progress("seeding");
  const [waybill, large, peer] = await Promise.all([withData(context, 1), withData(context, 10), startPeer(context)]);
  const listing = await waybill.call.ask("tools/list");
  progress("ten times the data");
  const grown = await growthRows(waybill, large, scaled);
  progress("beside the SDK");
  const compared = await peerRows(context, waybill, peer, scaled);
  progress("D1's bill");
  const billed = await billRows(waybill);
  progress("starts");
  const started = await startRows(context, waybill, peer);
  const bundle = readFileSync(join(ROOT, "dist/worker.js"));
  return {
    title: "Tools",
    rows: [
      ...compared,
      ...grown,
      ...billed,
      ...started,
      { name: "The Worker's bundle", value: bundle.length / 1e3, unit: "kB" },
      { name: "The Worker's bundle, gzipped", value: gzipSync(bundle).length / 1e3, unit: "kB" },
      {
        name: `\`tools/list\`, all ${listing.tools.length} tools`,
        value: tokenizer ? tokenizer.encode(JSON.stringify(listing)).length : null,
        unit: "tokens",
        target: under(8000),
      },
    ],
    notes: [
      "Waybill is called with an agent's token, so auth, policy and log are on. The SDK's Worker has none of them, and runs the same handler on a D1 of its own.",
      `Calls timed on each side, in interleaved rounds: ${LOADS.map(({ clients, calls, rounds }) => `${figure(clients * scaled(calls) * rounds)} at ${clients} at a time`).join(", ")}.`,
      `The smaller store holds ${STORED.runs} runs, ${figure(STORED.learnings)} learnings and ${figure(STORED.calls)} calls.`,
      `Rows are D1's own \`meta\`, indexes included, over ${BILLED_CALLS} calls in one session and the mining after them. Starts are medians of ${STARTS}.`,
      tokenizer
        ? "Tokens are those of the whole result as compact JSON, in the o200k_base encoding."
        : `The tokenizer could not be installed, so the token count is null: ${reason}`,
    ],
  };
}
