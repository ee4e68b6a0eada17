import { readFileSync } from "node:fs";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { json, receiver } from "../support/receiver.mjs";
import { Sandbox, until } from "../support/sandbox.mjs";
import { RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
const SCORES = Object.fromEntries(
  ["truth", "compression", "anticipation", "output", "delegation", "trust"].map((name) => [`${name}Quality`, 4]),
);
const learning = (key, content = "c") => ({ key, content, category: "gotcha" });
let team, laptop, token;

async function instance(data, more = {}) {
  const server = await sandbox.up({ data, ...more });
  return { ...server, ...(await server.connect(server.adminToken)) };
}

beforeAll(async () => {
  const repo = sandbox.repo("repo", { "waybill.json": { checks: [{ name: "ok", command: "true" }] } });
  [team, laptop] = await Promise.all([instance("team"), instance("laptop", { repo })]);
  ({ token } = await team.api("POST", "/api/grants", { name: "laptop" }));
  await team.cli([
    "keys",
    "enroll",
    sandbox.write("laptop.pem", (await laptop.cli(["keys"])).stdout),
    "--grant",
    "laptop",
  ]);
});
afterAll(() => sandbox.close());

const sync = async () =>
  (await laptop.cli(["sync", "--to", team.url, "--json"], { env: { WAYBILL_SYNC_TOKEN: token } })).json();
const send = (...records) => team.api("POST", "/api/records", { records }, token);
const recordsOf = async (server, type) =>
  (await server.cli(["export"])).stdout
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line))
    .filter((record) => record.type === type);

async function openCase({ call }) {
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset" });
  const { caseId } = await call("classify_failure", {
    sessionId,
    symptom: "s",
    rootCause: "r",
    systemLayer: "ingestion",
  });
  return { sessionId, caseId };
}

test("an agent's sync leaves the team's thresholds alone, and says so", async () => {
  expect((await laptop.cli(["loops", "add", "weekly_reset", "--threshold", "9"])).stderr).toContain("from 1 to 5");
  expect((await laptop.cli(["gate", "--version", "9"])).code).toBe(3);
  await laptop.cli(["loops", "add", "weekly_reset", "--threshold", "1"]);
  const synced = await sync();
  expect((await team.api("GET", "/api/loops")).loops).toContainEqual(
    expect.objectContaining({ name: "weekly_reset", threshold: 3.5 }),
  );
  expect(synced).toMatchObject({ refused: [], leftOut: [{ id: "loop weekly_reset" }] });
});

test("an agent's sync forges no judge, decision, date or case status, and rewrites no session", async () => {
  const { sessionId, caseId } = await openCase(team);
  await team.call("judge_session", { sessionId, ...SCORES });
  const [[judgement], [session], [failure]] = await Promise.all(
    ["judgement", "session", "case"].map((type) => recordsOf(team, type)),
  );
  const changed = (record, more) => ({ ...record, data: { ...record.data, ...more } });
  const call = {
    key: "k",
    session: "s",
    at: 1,
    position: 0,
    tool: "forged",
    status: "success",
    server: "waybill",
    decision: "allowed",
  };
  const { refused } = await send(
    changed(judgement, { id: "model", kind: "model" }),
    changed(judgement, { id: "future", sessionStartedAt: 8e15 }),
    changed(session, { loopType: "company_search", updatedAt: Date.now() }),
    changed(failure, { status: "wont_fix", severity: "low", updatedAt: Date.now() }),
    { type: "call", id: "k", data: call },
    { type: "policy", id: "default@1", data: {} },
  );
  expect(refused.map(({ reason }) => reason).join()).toMatch(/has not synced.*future.*Only an admin/);
  expect((await team.call("get_dogfood_sessions", { sessionId })).sessions).toMatchObject([
    { loopType: "weekly_reset", judgements: [{}] },
  ]);
  expect((await team.call("get_failure_triage")).byLayer.ingestion).toMatchObject([
    { caseId, status: "open", severity: "medium" },
  ]);
  expect((await team.api("GET", "/api/decisions?tool=forged")).decisions).toEqual([]);
});

test("what the token's policy denies is refused, is offered again by itself, and is taken once it may be", async () => {
  await team.api("PUT", "/api/policies/default", { source: 'version: "1"\nhide: [record_learning]\n' });
  await laptop.call("record_learning", learning("mine"));
  await laptop.call(RUN, { goal: "Later" });
  expect(await sync()).toMatchObject({ sent: { run: 1, session: 1 }, refused: [{ type: "learning", id: "mine" }] });
  expect(Object.keys((await sync()).sent).filter((type) => type !== "call")).toEqual(["learning"]);
  await team.api("POST", "/api/policies/default/rollback", {});
  expect(await sync()).toMatchObject({ sent: { learning: 1 }, refused: [] });
});

test("a token that may not start a run or record a fix syncs no run, and closes no case", async () => {
  const { caseId } = await openCase(laptop);
  await sync();
  await team.api("PUT", "/api/policies/default", { source: `version: "1"\nhide: [record_fix_attempt, ${RUN}]\n` });
  const fix = { failureClass: "c", rootCause: "r", layerCorrected: "ingestion", description: "d" };
  await laptop.call("record_fix_attempt", { caseId, ...fix });
  await laptop.call(RUN, { goal: "Denied" });
  const { refused } = await sync();
  await team.api("POST", "/api/policies/default/rollback", {});
  expect(refused.map(({ type }) => type)).toEqual(expect.arrayContaining(["run", "session", "fix", "case"]));
  expect((await sync()).refused).toEqual([]);
});

test("the team's learnings come down with their authors, and go when the team deletes them", async () => {
  const authors = async ({ call }) =>
    (await call("list_learnings")).learnings.map(({ key, author }) => `${key} by ${author}`);
  await (await team.connect()).call("record_learning", learning("theirs"));
  expect((await sync()).received).toEqual({ learning: 1 });
  expect(await authors(team)).toEqual(["theirs by local-agent", "mine by laptop"]);
  expect(await authors(laptop)).toEqual(["theirs by local-agent", "mine by owner"]);
  await team.call("delete_learning", { key: "theirs" });
  expect((await sync()).sent.learning).toBeUndefined();
  expect([await authors(team), await authors(laptop)]).toEqual([["mine by laptop"], ["mine by owner"]]);
});

test("restoring an older export reopens no case, and erases no note or outcome", async () => {
  const { sessionId, caseId } = await openCase(laptop);
  const outcome = (succeeded) => laptop.api("POST", "/api/calls", { outcomes: [{ sessionId: "o", succeeded }] });
  await laptop.call("end_dogfood_session", { sessionId });
  await outcome(false);
  await laptop.cli(["export", sandbox.path("older.jsonl")]);
  await laptop.call("end_dogfood_session", { sessionId, notes: "Kept" });
  await outcome(true);
  const fix = { failureClass: "c", rootCause: "r", layerCorrected: "ingestion", description: "d" };
  await laptop.call("record_fix_attempt", { caseId, ...fix, replayProof: { priorScore: 2, newScore: 4 } });
  expect((await laptop.cli(["restore", sandbox.path("older.jsonl")])).code).toBe(0);
  expect((await laptop.call("get_failure_triage", { status: "fixed" })).totalCases).toBe(1);
  expect((await laptop.call("get_dogfood_sessions", { sessionId })).sessions[0].notes).toBe("Kept");
  expect((await recordsOf(laptop, "outcome")).find(({ id }) => id === "o").data.succeeded).toBe(1);
});

test("an export has a result that is not yet mined", async () => {
  const call = { id: "late", sessionId: "late", toolName: "late" };
  await laptop.api("POST", "/api/calls", { calls: [{ ...call, resultStatus: "partial" }] });
  await laptop.api("POST", "/api/calls", { calls: [{ ...call, resultStatus: "error", error: "Boom" }] });
  expect((await recordsOf(laptop, "call")).find(({ data }) => data.tool === "late").data).toMatchObject({
    status: "error",
    error: "Boom",
  });
});

test("a whole backup gives an empty instance the same answers, decisions and tokens", async () => {
  const upstream = await receiver(({ body }, response) => {
    const { id, method } = JSON.parse(body || "{}");
    const results = {
      initialize: {
        protocolVersion: "2025-06-18",
        capabilities: { tools: {} },
        serverInfo: { name: "u", version: "1" },
      },
      "tools/list": { tools: [{ name: "get_thing", inputSchema: { type: "object" } }] },
      "tools/call": { content: [{ type: "text", text: "thing" }] },
    };
    if (results[method]) json(response, { jsonrpc: "2.0", id, result: results[method] });
    else response.writeHead(id === undefined && body ? 202 : 405).end();
  });
  onTestFinished(upstream.close);
  let old = await instance("old", { env: { WAYBILL_RETENTION_DAYS: "0.000001" } });
  const calls = (sessionId) =>
    [0, 1, 2, 3, 4, 5].map((at) => ({ id: sessionId + at, sessionId, toolName: `t${at % 2}`, position: at }));
  await old.api("POST", "/api/calls", { calls: calls("expired") });
  await old.api("POST", "/api/mine");
  await old.kill();
  // The cron fires at every start.
  old = await old.restart();
  await until(async () => (await recordsOf(old, "call")).length === 0);
  await old.api("POST", "/api/calls", { calls: calls("retained") });
  await old.api("POST", "/api/servers", {
    name: "up",
    url: `${upstream.url}/path-secret`,
    headers: { "x-key": "header-secret" },
  });
  await old.api("PUT", "/api/policies/up", { source: 'version: "1"\ndefault: allow\n' });
  await old.api("PUT", "/api/policies/strict", { source: 'version: "1"\ndefault: deny\nclasses: { Read: {} }\n' });
  await old.api("POST", "/api/webhooks", { url: `${upstream.url}/hook-secret` });
  const bound = await old.api("POST", "/api/grants", { name: "bound", policies: { waybill: "strict" } });
  const revoked = await old.api("POST", "/api/grants", { name: "revoked" });
  await old.api("DELETE", "/api/grants/revoked");
  const file = sandbox.path("whole.jsonl");
  expect((await old.cli(["export", "--all", file])).code).toBe(0);
  expect(readFileSync(file, "utf8")).not.toMatch(/(path|header|hook)-secret|PRIVATE KEY|wb_agent_/);

  async function answers(server) {
    const admin = await server.connect(old.adminToken);
    const { call } = await server.connect(bound.token);
    const mined = await admin.call("mine_session_patterns");
    return {
      mined,
      imported: await server.api("POST", "/api/calls", { calls: calls("expired") }),
      denied: await call("record_learning", learning("k")).catch(String),
      revoked: await server.api("GET", "/api/whoami", undefined, revoked.token).catch(String),
      upstream: await (await server.connect(old.agentToken, "/mcp/up")).call("get_thing"),
      header: upstream.requests.at(-1).headers["x-key"],
      webhooks: await server.api("GET", "/api/webhooks"),
      key: (await server.api("GET", "/api/keys")).keys[0],
      audit: (await server.api("GET", "/api/audit")).entries
        .filter(({ action }) => action === "grant.revoke")
        .map(({ at, subject }) => [at, subject]),
    };
  }
  const expected = await answers(old);
  expect(expected).toMatchObject({
    mined: { totalCalls: 12 },
    denied: expect.stringContaining("strict@1"),
    header: "header-secret",
  });

  const empty = await instance("empty");
  const elsewhere = { XDG_STATE_HOME: sandbox.path("elsewhere") };
  const restore = async (env) =>
    (await empty.cli(["restore", file, "--json"], { env: { ...elsewhere, ...env } })).json();
  expect((await restore()).refused.map(({ type }) => type)).toEqual(["server", "webhook", "signing_key"]);
  const { secret } = JSON.parse(readFileSync(sandbox.path("old/credentials.json")));
  expect((await restore({ WAYBILL_BACKUP_SECRET: secret })).refused).toEqual([]);
  expect(await answers(empty)).toEqual(expected);

  const rotated = await old.api("POST", "/api/grants/bound/token", {});
  await old.cli(["export", "--all", sandbox.path("newer.jsonl")]);
  for (const name of ["newer.jsonl", "whole.jsonl"])
    expect((await empty.cli(["restore", sandbox.path(name)])).code).toBe(0);
  const works = ({ token }) => empty.api("GET", "/api/whoami", undefined, token).then(Boolean, () => false);
  expect([await works(bound), await works(rotated)]).toEqual([false, true]);
});
