import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { receiver } from "../support/receiver.mjs";
import { Sandbox } from "../support/sandbox.mjs";
import { GET, RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
const SCORES = Object.fromEntries(
  ["truth", "compression", "anticipation", "output", "delegation", "trust"].map((name) => [`${name}Quality`, 4]),
);
let laptops, team;

async function laptop(name) {
  const repo = sandbox.repo(name, { "waybill.json": { checks: [{ name: "ok", command: `echo from ${name}` }] } });
  const server = await sandbox.up({ data: `data-${name}`, repo });
  const { call } = await server.connect(server.adminToken);
  const { runId } = await call(RUN, {
    goal: `Work on ${name}`,
    idempotencyKey: "same-on-both",
    learnings: ["A shared lesson"],
  });
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset" });
  await call("judge_session", { sessionId, ...SCORES });
  await call("classify_failure", { sessionId, symptom: name, rootCause: "r", systemLayer: "ingestion" });
  await call("record_manual_correction", { sessionId, field: "f", correctionType: "tone" });
  const calls = Array.from({ length: 2500 }, (_, at) => ({
    sessionId: `${name}${at % 7}`,
    toolName: `t${at % 5}`,
    resultStatus: at % 11 ? "success" : "error",
  }));
  await server.api("POST", "/api/calls", { calls, outcomes: [{ sessionId: `${name}0`, succeeded: false }] });
  const { token } = await team.api("POST", "/api/grants", { name });
  const sync = (to = team.url) => server.cli(["sync", "--to", to, "--json"], { env: { WAYBILL_SYNC_TOKEN: token } });
  const enrol = async () =>
    team.cli(["keys", "enroll", sandbox.write(`${name}.pem`, (await server.cli(["keys"])).stdout), "--grant", name]);
  return { server, call, runId, sessionId, token, sync, enrol };
}

beforeAll(async () => {
  team = await sandbox.up({ data: "team" });
  laptops = await Promise.all(["a", "b"].map(laptop));
});
afterAll(() => sandbox.close());

async function results(server) {
  const { call } = await server.connect(server.adminToken);
  const reads = [
    "list_self_directed_delivery_runs",
    "get_dogfood_sessions",
    "get_failure_triage",
    "get_regression_gate",
    "get_repeat_cognition_metrics",
    "list_learnings",
    "mine_session_patterns",
  ];
  const found = {};
  for (const name of reads) found[name] = await call(name);
  for (const { runId } of laptops)
    found[runId] = [await call(GET, { runId }), await call("get_delivery_run_output", { runId })];
  // Which few sessions serve as examples depends on the order of counting.
  return JSON.parse(JSON.stringify(found, (key, value) => (key === "exampleSessions" ? undefined : value)));
}

test("two laptops sync into a third that is killed midway, and it ends with their union", async () => {
  const [a, b] = laptops;
  expect((await a.sync()).stderr).toContain("No key is enrolled");
  await Promise.all([a.enrol(), b.enrol()]);
  // Passes requests on, and kills the receiver once it has stored one batch that the sender never hears of.
  const cut = await receiver(async ({ method, url, headers, body }, response) => {
    const answer = await fetch(team.url + url, {
      method,
      headers: { authorization: headers.authorization },
      body: body || undefined,
    });
    if (method === "GET") return response.end(await answer.text());
    await team.kill();
    response.destroy();
  });
  expect(await a.sync(cut.url)).toMatchObject({ code: 2, stderr: expect.stringContaining("run this again") });
  cut.close();
  team = await team.restart();
  await a.call("end_dogfood_session", { sessionId: a.sessionId, notes: "Later" });
  for (const { code } of await Promise.all([a.sync(), b.sync()])) expect(code).toBe(0);
  await a.sync();
  expect((await a.sync()).json()).toEqual({ sent: {}, refused: [] });

  const union = await results(team);
  expect(union).toMatchObject({
    list_self_directed_delivery_runs: { count: 2 },
    get_dogfood_sessions: { count: 4, sessions: expect.arrayContaining([expect.objectContaining({ notes: "Later" })]) },
    get_failure_triage: { totalCases: 2 },
    list_learnings: { learnings: [{ timesSeen: 2 }] },
    mine_session_patterns: { totalCalls: 5000, totalSessions: 14 },
  });
  expect(union[b.runId][0]).toEqual(await b.call(GET, { runId: b.runId }));
  expect(union[b.runId][1].chunks[0].text).toBe("from b\n");
  const receipts = (server) => server.api("GET", `/api/runs/${a.runId}/receipts`);
  expect(await receipts(team)).toEqual(await receipts(a.server));
});

test("an export restored into an empty instance gives the same tool results; a forged run is refused by name", async () => {
  const file = sandbox.path("backup.jsonl");
  await team.cli(["export", file]);
  const [forged, honest] = laptops.map(({ runId }) => runId);
  const whole = readFileSync(file, "utf8");
  const empty = await sandbox.up({ data: "empty" });
  const tampered = await empty.cli([
    "restore",
    sandbox.write("tampered.jsonl", whole.replace('"goal":"Work on a"', '"goal":"Else"').replace(/.*\n$/, "")),
    "--json",
  ]);
  expect(tampered.json().refused.map(({ type, id }) => `${type} ${id}`)).toEqual([
    `run ${forged}`,
    `output ${forged}`,
    expect.stringContaining("file"),
  ]);
  expect((await empty.cli(["show", honest])).code).toBe(0);
  expect(
    (await empty.cli(["restore", sandbox.write("windows.jsonl", `\ufeff${whole.replaceAll("\n", "\r\n")}`)])).code,
  ).toBe(0);
  expect(await results(empty)).toEqual(await results(team));
});

test("after a key rotates, old receipts verify, and new runs sync once it is enrolled", async () => {
  const [a] = laptops;
  await a.server.cli(["keys", "rotate"]);
  const { runId } = await a.call(RUN, { goal: "After" });
  for (const id of [a.runId, runId]) {
    expect((await sandbox.cli(["verify", "-"], { input: (await a.server.cli(["receipts", id])).stdout })).code).toBe(0);
  }
  expect((await a.sync()).json().refused[0]).toMatchObject({
    id: runId,
    reason: expect.stringContaining("trusted key"),
  });
  await a.enrol();
  expect((await a.sync()).json()).toMatchObject({ sent: { run: 1 }, refused: [] });
  expect((await team.cli(["cancel", runId])).stderr).toContain("read-only copy");
});
