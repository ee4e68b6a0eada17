import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { CLI, linesOf, ROOT, Sandbox, until } from "../support/sandbox.mjs";
import { shopRepo } from "../support/shop.mjs";
import { GET, RUN } from "../support/slug.mjs";

/** Earlier releases, built from this repository's history, beside today's build. */
const RELEASES = { "0.1.0": "2b1c856", "0.2.0": "f84d7d4a5" };

const sandbox = new Sandbox();
const OLD_CONFIG = { source: undefined, protect: ["test/**"], allow: ["sh -c *"] };

beforeAll(() => {
  for (const [version, commit] of Object.entries(RELEASES)) {
    const dir = sandbox.path(version);
    mkdirSync(dir);
    execFileSync("tar", ["-x", "-C", dir], {
      input: execFileSync("git", ["archive", commit], { cwd: ROOT, maxBuffer: 2 ** 28 }),
    });
    symlinkSync(join(ROOT, "node_modules"), join(dir, "node_modules"));
    execFileSync(process.execPath, ["scripts/build.mjs"], { cwd: dir });
  }
});
afterAll(() => sandbox.close());

/** Starts something with the released CLI. */
function asReleased(start, version = "0.1.0") {
  sandbox.cliPath = sandbox.path(version, "dist/cli/main.js");
  try {
    return start();
  } finally {
    sandbox.cliPath = CLI;
  }
}
const oldCli = (args, repo, env) => asReleased(() => sandbox.cli(args, { cwd: repo?.dir, env }));
async function oldGate(runId, repo) {
  const file = sandbox.write("receipts.json", (await oldCli(["receipts", runId])).stdout);
  return (await oldCli(["verify", file, "--commit", "HEAD", "--base", "main"], repo)).code;
}
function branchOf(options) {
  const repo = shopRepo(sandbox, options);
  repo.git("checkout", "-qb", "work");
  repo.touch();
  repo.commit();
  return repo;
}

test("0.1.0's runner, CLI and merge gate work against today's server", async () => {
  const server = await sandbox.up({ data: "new" });
  const repo = branchOf({ config: OLD_CONFIG });
  await asReleased(() => sandbox.runner(server, repo));
  const verified = await oldCli(["run", "Old", "--json"], repo);
  expect(verified.code).toBe(0);
  expect(await oldGate(verified.json().runId, repo)).toBe(0);
  expect((await oldCli(["doctor"], repo)).code).toBe(0);

  expect(await oldGate((await sandbox.check(repo)).runId, repo)).toBe(0);
  const detected = branchOf({ config: null });
  const run = await sandbox.check(detected);
  expect([run.code, await oldGate(run.runId, detected)]).toEqual([0, 1]);

  repo.breakCode();
  repo.weaken();
  const held = await oldCli(["run", "Weaken", "--json"], repo);
  expect([held.code, held.json().status]).toEqual([3, "needs_attention"]);
  expect((await oldCli(["accept", held.json().runId], repo, { WAYBILL_TOKEN: server.adminToken })).code).toBe(0);

  const newer = branchOf({});
  const runner = await asReleased(() => sandbox.runner(server, newer));
  const { call } = await server.connect(server.adminToken);
  expect((await call(RUN, { goal: "x", checkout: newer.name })).summary).toContain("needs a newer runner");
  expect(runner.child.exitCode).toBe(null);
  await server.kill();
});

test("0.2.0's check and gate work against today's server, with the proof unknown", async () => {
  const server = await sandbox.up({ data: "newer" });
  const cli = (args, repo) => asReleased(() => sandbox.cli(args, { cwd: repo.dir }), "0.2.0");
  const repo = branchOf({});
  const checked = await cli(["check", "--json"], repo);
  expect([checked.code, checked.json().verification.proof]).toMatchObject([
    0,
    { level: "unknown", reason: expect.stringContaining("older runner") },
  ]);
  const { runId } = await sandbox.check(repo);
  const file = sandbox.write("receipts.json", (await cli(["receipts", runId], repo)).stdout);
  expect((await cli(["verify", file, "--commit", "HEAD", "--base", "main"], repo)).code).toBe(0);
  await server.kill();
});

test("runs that 0.1.0 left unfinished go on after an upgrade, and no command runs twice", async () => {
  const repo = branchOf({ config: OLD_CONFIG });
  const [log, go] = [sandbox.path("log"), sandbox.path("go")];
  const old = await asReleased(() => sandbox.up({ data: "upgraded", repo }));
  const { call } = await old.connect();
  const guided = await call(RUN, { goal: "Wait", mode: "guided", research: { findings: [] }, plan: {} });
  repo.breakCode();
  const failed = await call(RUN, { goal: "Fail" });
  expect(failed.status).toBe("failed");
  repo.git("checkout", ".");
  const commands = [
    { label: "once", command: `sh -c 'echo once >> ${log}'` },
    { label: "slow", command: `sh -c 'touch ${go}.asked; until [ -e ${go} ]; do sleep 0.05; done'`, retry: true },
  ];
  const midway = await call(RUN, { goal: "Cut off", implementation: { commands }, waitSeconds: 0 });
  await until(() => existsSync(`${go}.asked`));
  await old.kill();
  sandbox.write("go", "");

  const upgraded = await (await sandbox.up({ data: "upgraded", repo })).connect();
  const ends = [
    await upgraded.call(GET, { runId: midway.runId, waitSeconds: 50 }),
    await upgraded.call("resume_delivery_run", { runId: failed.runId }),
    await upgraded.call("submit_delivery_stage", { runId: guided.runId, stage: "implement" }),
  ];
  expect(ends.map(({ summary }) => summary)).toEqual(Array(3).fill(expect.stringMatching(/^No code.* Verified/)));
  expect(linesOf(log)).toEqual(["once"]);
  expect(await oldGate(midway.runId, repo)).toBe(0);
});

test("an instance whose mining 0.1.0 has stopped with impossible durations is mended by the upgrade", async () => {
  const old = await asReleased(() => sandbox.up({ data: "poisoned" }));
  const { call } = await old.connect();
  for (const durationMs of [10, 1e308]) await call("log_tool_call", { sessionId: "s", toolName: "t", durationMs });
  await old.api("POST", "/api/mine");
  for (const durationMs of [1e308, 1e308, 30])
    await call("log_tool_call", { sessionId: "s", toolName: "t", durationMs });
  await expect(old.api("POST", "/api/mine")).rejects.toThrow(/500/);
  await old.kill();

  const upgraded = await sandbox.up({ data: "poisoned" });
  expect((await upgraded.cli(["report"])).stdout).toContain("5 calls");
  const counts = (await upgraded.api("GET", "/api/backup?type=count&after=0")).records;
  expect(counts.find(({ data }) => data.kind === "tool").data).toMatchObject({ occurrences: 5, ms: 40, timed: 2 });
});

test("calls that 0.1.0 imported open with the new fields null, and the same log fills them in", async () => {
  const line = (block) => ({
    type: "assistant",
    sessionId: "s",
    cwd: "/gone/shop",
    timestamp: Date.UTC(2026, 0, 5),
    message: { id: "m", model: "claude-haiku-4-5", usage: { input_tokens: 1e6 }, content: [block] },
  });
  const lines = ["short", `toolu_${"0".repeat(24)}`].flatMap((id) => [
    line({ type: "tool_use", id, name: "Bash", input: { command: "mise run lint" } }),
    line({ type: "tool_result", tool_use_id: id, is_error: true, content: "Exit code 1\n2 issues:" }),
  ]);
  const log = sandbox.write("old.jsonl", lines.map((one) => JSON.stringify(one)).join("\n"));
  const old = await asReleased(() => sandbox.up({ data: "imported" }));
  expect((await asReleased(() => old.cli(["import", "--json", log]))).json().imported).toBe(2);
  await old.api("POST", "/api/mine");
  await old.kill();

  const upgraded = await sandbox.up({ data: "imported" });
  const groups = async () => (await upgraded.cli(["report", "--group-by", "repo", "--json"])).json().groups;
  expect(await groups()).toMatchObject([{ value: null, calls: 2, tokens: null, costUsd: null }]);
  expect((await upgraded.cli(["import", "--json", log])).json()).toMatchObject({ imported: 0, duplicates: 2 });
  expect(await groups()).toMatchObject([{ value: "shop", calls: 2, costUsd: 1 }]);
  expect(await (await upgraded.connect()).call("mine_session_patterns")).toMatchObject({
    totalCalls: 2,
    recoveries: [],
    failures: [{ kind: "check", tools: [{ tool: "Bash:mise run lint", calls: 2 }] }],
  });
});
