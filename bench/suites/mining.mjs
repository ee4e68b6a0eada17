import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { appendFileSync, rmSync } from "node:fs";
import { ERRORS, TOOLS, traffic } from "../data/calls.mjs";
import { writeTranscripts } from "../data/transcripts.mjs";
import { interleaved, median, timed, withPeakMemory } from "../support/measure.mjs";
import { importPeer } from "../support/peers.mjs";
import { atLeast, atMost, figure, under } from "../support/table.mjs";
import { startWaybill } from "../support/workers.mjs";

const SIZES = [10_000, 100_000, 1_000_000];
const HISTORY_MS = 21 * 86_400_000;
const SEED_BATCH = 10_000;
const RARE_CALLS = 1000;
const TICK_CALLS = 1000;
const IMPORT_CALLS = 100_000;
/** As many as `waybill import` sends at a time. */
const IMPORT_BATCH = 5000;
const ROUNDS = { query: 40, filtered: 7, duckdb: 3, tick: 15, import: 3 };

/** The commonest pairs and triples, from nothing. It leaves out the recoveries and loops that the tool also gives. */
const RESCAN = `WITH steps AS MATERIALIZED (
    SELECT session, tool, status, lag(tool, 1) OVER w AS tool1, lag(status, 1) OVER w AS status1,
      lag(tool, 2) OVER w AS tool2, lag(status, 2) OVER w AS status2
    FROM calls WINDOW w AS (PARTITION BY workspace, session ORDER BY "at", "position"))
  ${[
    ["tool1 || ' > ' || tool", "tool1", "status1 = 'success'", 20],
    ["tool2 || ' > ' || tool1 || ' > ' || tool", "tool2", "status1 = 'success' AND status2 = 'success'", 10],
  ]
    .map(
      ([steps, first, earlierSucceeded, limit]) => `SELECT * FROM (
    SELECT ${steps} AS steps, count(*) AS occurrences, count(DISTINCT session) AS sessions,
      count(*) FILTER (WHERE status = 'success' AND ${earlierSucceeded}) AS successes,
      count(*) FILTER (WHERE status = 'error') AS errors
    FROM steps WHERE ${first} IS NOT NULL GROUP BY 1 ORDER BY occurrences DESC, successes DESC, 1 LIMIT ${limit})`,
    )
    .join(" UNION ALL ")}`;

const BARE_INSERT = `INSERT INTO calls (workspace, grantId, key, session, at, position, tool, status, durationMs, error)
  SELECT ${Array.from({ length: 10 }, (_, at) => `value ->> ${at}`).join(", ")} FROM json_each(?)`;

const csvLine = (call) =>
  `default,${call.sessionId},${call.timestamp},${call.position},${call.toolName},${call.resultStatus}\n`;

/** A Waybill of its own that has taken in and counted `size` calls. The same calls are in the file `csv`. */
async function withHistory(context, size) {
  const waybill = await startWaybill(context);
  const take = traffic(2);
  const csv = context.sandbox.write(`calls-${size}.csv`, "workspace,session,at,position,tool,status\n");
  const now = Date.now();
  const timeOf = (done) => now - HISTORY_MS * (1 - done / size);
  let errors = 0;
  for (let done = 0; done < size; done += SEED_BATCH) {
    const length = Math.min(SEED_BATCH, size - done);
    // The oldest calls alone are of the repository "old", so that no reading from the newest end comes upon them.
    const repo = (at) => (done + at < RARE_CALLS ? "old" : "main");
    const calls = take(length, timeOf(done), timeOf(done + length)).map((call, at) => ({
      ...call,
      repo: repo(at),
      agent: "claude",
    }));
    appendFileSync(csv, calls.map(csvLine).join(""));
    errors += (await waybill.post("/api/calls", { calls })).failedCalls;
  }
  context.progress(`took in ${figure(size)} calls`);
  const miningMs = await timed(async () => {
    while ((await waybill.post("/api/mine")).pendingCalls > 0);
  });
  return { ...waybill, size, take, csv, errors, miningMs, calls: `${figure(size)} calls` };
}

/** A row for each size. The larger ones are compared with the smallest, and held to `target`. */
const bySize = (histories, name, values, unit, target) =>
  histories.map(({ calls }, at) => ({
    name: `${name}, ${calls}`,
    value: values[at],
    unit,
    ...(at > 0 && { ratio: values[at] / values[0], of: `that at ${histories[0].calls}`, target }),
  }));

/** Timings are comparable only if the answers are the same. Ties at the end of a list may fall either way. */
function assertSameCounts(mined, rescanned) {
  const found = new Map(rescanned.map((row) => [row.steps, [Number(row.occurrences), Number(row.sessions)]]));
  for (const patterns of [mined.bigramPatterns, mined.trigramPatterns]) {
    assert.ok(patterns.length > 0);
    for (const { sequence, occurrences, uniqueSessions } of patterns) {
      if (occurrences === patterns.at(-1).occurrences) continue;
      assert.deepEqual(found.get(sequence.join(" > ")), [occurrences, uniqueSessions]);
    }
  }
}

async function queries(histories, duckdb) {
  const answers = [];
  const asks = [];
  for (const [at, { connect }] of histories.entries()) {
    const call = await connect();
    asks.push(() => timed(async () => (answers[at] = await call("mine_session_patterns"))));
  }
  const times = (await interleaved(asks, { rounds: ROUNDS.query, warmUp: 10 })).map(median);
  const rescans = [];
  const ducks = [];
  const reads = [];
  for (const [at, { size, calls, sql, csv, bill }] of histories.entries()) {
    assert.deepEqual([answers[at].totalCalls, answers[at].pendingCalls], [size, 0]);
    reads.push((await bill(asks[at])).read);
    const against = (name, value) => ({ name, value, unit: "ms", ratio: value / times[at], of: "the tool's time" });
    const rescanMs = await timed(async () => assertSameCounts(answers[at], await sql(RESCAN)));
    rescans.push({
      ...against(`SQL rescan in D1, ${calls}`, rescanMs),
      ...(at === histories.length - 1 && { target: atLeast(100) }),
    });

    const instance = await duckdb.DuckDBInstance.create();
    const connection = await instance.connect();
    await connection.run("CREATE TABLE calls AS FROM read_csv($1)", [csv]);
    const rescan = async () => assertSameCounts(answers[at], (await connection.runAndReadAll(RESCAN)).getRowObjects());
    const [samples] = await interleaved([() => timed(rescan)], { rounds: ROUNDS.duckdb, warmUp: 1 });
    ducks.push(against(`SQL rescan in DuckDB, ${calls}`, median(samples)));
    connection.closeSync();
    instance.closeSync();
  }
  return [
    ...bySize(histories, "`mine_session_patterns`", times, "ms", atMost(1.5)),
    ...rescans,
    ...ducks,
    ...bySize(histories, "D1 rows read by `mine_session_patterns`", reads, "rows"),
  ];
}

/** A filter that few calls match, and one that matches more than a query reads. */
async function filtered(histories) {
  async function rows(some, filter, name, calls) {
    const asks = [];
    for (const { connect, size } of some) {
      const call = await connect();
      asks.push(() =>
        timed(async () =>
          assert.equal((await call("mine_session_patterns", filter)).totalCalls, Math.min(size, calls)),
        ),
      );
    }
    const times = (await interleaved(asks, { rounds: ROUNDS.filtered, warmUp: 2 })).map(median);
    return bySize(some, `Filtered to ${name}`, times, "ms", atMost(1.5));
  }
  return [
    ...(await rows(histories, { repo: "old", agent: "claude" }, `the oldest ${figure(RARE_CALLS)}`, RARE_CALLS)),
    ...(await rows(histories.slice(1), { agent: "claude" }, "all of them (reads 50,000)", 50_000)),
  ];
}

async function ticks(histories) {
  const arrive = ({ post, take }) => post("/api/calls", { calls: take(TICK_CALLS, Date.now()) });
  async function assertCounted({ sql }) {
    const [{ waiting }] = await sql("SELECT (SELECT max(id) FROM calls) - cursor AS waiting FROM mining");
    assert.equal(waiting, 0);
  }
  const contenders = histories.map((history) => async () => {
    await arrive(history);
    const ms = await timed(history.tick);
    await assertCounted(history);
    return ms;
  });
  // The first tick also writes the reports that are due.
  const times = (await interleaved(contenders, { rounds: ROUNDS.tick, warmUp: 1 })).map(median);
  const bills = [];
  const notes = [];
  for (const history of histories) {
    const ingest = await history.bill(() => arrive(history));
    const tick = await history.bill(history.tick);
    await assertCounted(history);
    bills.push({ ingest, tick });
  }
  const perCall = (kind) => bills.map(({ ingest, tick }) => (ingest[kind] + tick[kind]) / TICK_CALLS);
  const { read, written } = bills.at(-1).ingest;
  notes.push(
    `Rows per call are D1's own \`meta\`, indexes included, for one request of ${figure(TICK_CALLS)} calls and the tick after it. ` +
      `At ${histories.at(-1).calls}, ingest's part is ${figure(read / TICK_CALLS)} read and ${figure(written / TICK_CALLS)} written.`,
  );
  const rows = [
    ...bySize(histories, `Tick over ${figure(TICK_CALLS)} new calls`, times, "ms", atMost(1.5)),
    ...bySize(histories, "D1 rows read per call, ingest and mining", perCall("read"), "rows"),
    ...bySize(histories, "D1 rows written per call, ingest and mining", perCall("written"), "rows"),
  ];
  return { rows, notes };
}

/** Each contender has a D1 of its own, and both are given the same calls. */
async function importRate(context, length) {
  const [product, bare] = [await startWaybill(context), await startWaybill(context)];
  const now = Date.now();
  const callsOf = (round) => traffic(100 + round, 1)(length, now - HISTORY_MS, now);
  async function imported(round) {
    const lines = callsOf(round).map(({ id: _, position: __, ...call }) => JSON.stringify(call));
    const file = context.sandbox.write("import.jsonl", lines.join("\n"));
    return timed(async () => {
      const { code, stderr, json } = await context.sandbox.cli(["import", file, "--json"], { env: product.env });
      assert.equal(code, 0, stderr);
      assert.equal(json().imported, length);
    });
  }
  async function inserted(round) {
    const rows = callsOf(round).map((call) => [
      "default",
      "grant_0123456789abcdef",
      createHash("sha256").update(call.id).digest("hex").slice(0, 24),
      ...[call.sessionId, call.timestamp, call.position, call.toolName, call.resultStatus, call.durationMs, call.error],
    ]);
    const bodies = [];
    while (rows.length > 0) bodies.push(JSON.stringify(rows.splice(0, IMPORT_BATCH)));
    return timed(async () => {
      for (const body of bodies) await bare.sql(BARE_INSERT, body);
    });
  }
  const samples = await interleaved([imported, inserted], { rounds: ROUNDS.import });
  assert.deepEqual(await bare.sql("SELECT count(*) AS calls FROM calls"), [{ calls: ROUNDS.import * length }]);
  const [ours, theirs] = samples.map((times) => (1000 * length) / median(times));
  return [
    { name: "Bare `json_each` insert", value: theirs, unit: "calls/s" },
    {
      name: `\`waybill import\`, ${figure(length)} calls`,
      value: ours,
      unit: "calls/s",
      ratio: ours / theirs,
      of: "the bare rate",
      target: atLeast(0.5),
    },
  ];
}

async function importMemory(context, size) {
  const { env } = await startWaybill(context);
  const folder = context.sandbox.path("transcripts");
  const written = writeTranscripts(folder, size);
  const { stdout, bytes } = await withPeakMemory(context.sandbox, ["import", folder, "--json"], env);
  rmSync(folder, { recursive: true });
  const { imported, skipped } = JSON.parse(stdout);
  assert.deepEqual([imported, skipped], [written.calls, 0]);
  return {
    name: `Peak RSS of \`waybill import\`, ${figure(written.bytes / 1e6)} MB of transcripts (${figure(written.files)} files, ${figure(imported)} calls)`,
    value: bytes / 1e6,
    unit: "MB",
    target: under(200),
  };
}

export default async function mining(context) {
  const { scale, progress } = context;
  const scaled = (size) => Math.round(size * scale);
  const duckdb = await importPeer("@duckdb/node-api");
  progress("import rate");
  const rates = await importRate(context, scaled(IMPORT_CALLS));
  progress("seeding, and the import's memory");
  // Taking in the largest history is not timed, and lasts long enough for the rest of this to be done beside it.
  const [memory, ...histories] = await Promise.all([
    importMemory(context, scaled(1e9)),
    ...SIZES.map((size) => withHistory(context, scaled(size))),
  ]);
  progress("queries and rescans");
  const queried = await queries(histories, duckdb);
  const narrowed = await filtered(histories);
  progress("ticks");
  const ticked = await ticks(histories);
  const { size, calls, errors, miningMs } = histories.at(-1);
  return {
    title: "Mining",
    rows: [
      ...queried,
      ...narrowed,
      ...ticked.rows,
      { name: `Counting a backlog of ${calls}`, value: (1000 * size) / miningMs, unit: "calls/s" },
      ...rates,
      memory,
    ],
    notes: [
      `Seeded calls to ${TOOLS.length} tools, ${figure((100 * errors) / size)}% of them errors drawn from ${ERRORS.length} messages. Each size has a Worker and a local D1 of its own.`,
      `Medians of interleaved rounds: ${ROUNDS.query} for the tool, through the MCP client; ${ROUNDS.filtered} with a filter; ${ROUNDS.tick} for ticks, each of which adds its calls to the history; ${ROUNDS.import} for imports.`,
      `The rescan counts pairs and triples only, and is checked against the tool's answer. D1 runs it once. DuckDB ${duckdb.version()} runs it in memory, in process and on all cores (median of ${ROUNDS.duckdb}, loading left out).`,
      ...ticked.notes,
      `The import's time is the whole command's, on JSON Lines. The bare insert is sent ready-made rows, ${figure(IMPORT_BATCH)} at a time.`,
    ],
  };
}
