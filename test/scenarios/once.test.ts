import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { linesOf, Sandbox, until } from "../support/sandbox.mjs";
import { GET, RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let server, call;
beforeAll(async () => {
  server = await sandbox.up();
  ({ call } = await server.connect(server.adminToken));
});
afterAll(() => sandbox.close());

let repos = 0;
/** A repository whose commands note that they ran. `slow` prints a lot first, and waits until it is let go. */
async function begin({ runner = true } = {}) {
  const name = `repo${++repos}`;
  const [log, go] = [sandbox.path(`${name}.log`), sandbox.path(`${name}.go`)];
  const repo = sandbox.repo(name, {
    "step.sh": `echo $1 >> ${log}`,
    "slow.sh": `seq 1 \${1:-1}; echo slow >> ${log}; until [ -e ${go} ]; do sleep 0.05; done; echo over`,
    "waybill.json": { checks: [{ name: "ok", command: "test ! -e red" }], allow: ["sh *"] },
  });
  const step = (label) => ({ label, command: `sh step.sh ${label}` });
  const request = (slow = {}) => ({
    goal: name,
    checkout: name,
    implementation: { commands: [step("migrate"), { label: "slow", command: "sh slow.sh", ...slow }, step("last")] },
  });
  return {
    repo,
    request,
    runner: runner && (await sandbox.runner(server, repo)),
    ran: () => linesOf(log).join(),
    untilSlow: () => until(() => linesOf(log).includes("slow")),
    letGo: () => sandbox.write(`${name}.go`, ""),
  };
}

const start = async (request) => (await call(RUN, { ...request, waitSeconds: 0 })).runId;
const ended = (runId) => until(async () => call(GET, { runId, waitSeconds: 5 }).then((run) => run.endedAt && run));

test("a resume after a cancel runs nothing again that had ended, and the cancelled output keeps its end", async () => {
  const { request, ran, untilSlow, letGo } = await begin();
  const runId = await start(request({ command: "sh slow.sh 30000" }));
  await untilSlow();
  await call("cancel_delivery_run", { runId });
  const { stdout } = await server.cli(["logs", runId]);
  letGo();
  expect((await call("resume_delivery_run", { runId })).status).toBe("completed");
  expect([ran(), stdout.slice(-200)]).toEqual([
    "migrate,slow,slow,last",
    expect.stringMatching(/30000\n.*stopped here/s),
  ]);
});

test("a run that is cancelled while its runner is away is not resumed on a guess", async () => {
  const { repo, runner, request, ran, untilSlow, letGo } = await begin();
  const runId = await start(request({ command: "sh slow.sh 30000" }));
  await untilSlow();
  await until(async () => (await server.cli(["logs", runId])).stdout.includes("5000"));
  await runner.kill();
  await call("cancel_delivery_run", { runId });
  await expect(call("resume_delivery_run", { runId })).rejects.toThrow(/has not said which of "migrate"/);
  expect((await server.cli(["logs", runId])).stdout).toContain("cancelled before the rest");
  await sandbox.runner(server, repo);
  letGo();
  expect([(await call("resume_delivery_run", { runId })).status, ran()]).toEqual([
    "completed",
    "migrate,slow,slow,last",
  ]);
});

test("a command that ends while its runner is paused past the timeout has not timed out", async () => {
  const { runner, request, ran, untilSlow, letGo } = await begin();
  const runId = await start(request({ timeoutMs: 2000 }));
  await untilSlow();
  runner.child.kill("SIGSTOP");
  letGo();
  await sleep(3000);
  runner.child.kill("SIGCONT");
  expect([(await ended(runId)).status, ran()]).toEqual(["completed", "migrate,slow,last"]);
});

test("a runner that takes a job over starts nothing while one of its commands is in doubt", async () => {
  const { repo, runner, request, ran, untilSlow, letGo } = await begin();
  const asked = request();
  asked.implementation.commands[0].retry = true;
  const runId = await start(asked);
  await untilSlow();
  await runner.kill();
  // Were the first command repeated, it would fail, and a resume would repeat the second without a word.
  repo.write("step.sh", "exit 1");
  const runners = sandbox.path("home/.local/state/waybill/runners");
  const journal = readdirSync(runners).find((name) => name.startsWith(`${repo.name}-`));
  rmSync(join(runners, journal), { recursive: true });
  await sandbox.runner(server, repo);
  letGo();
  expect(await ended(runId)).toMatchObject({
    status: "needs_attention",
    summary: expect.stringMatching(/slow.*cut off/),
  });
  expect(ran()).toBe("migrate,slow");
});

test("a journal that cannot be written stops the job between commands, and not the runner", async () => {
  const { runner, request, ran, untilSlow, letGo } = await begin();
  const limitFiles = (bytes) => execFileSync("prlimit", [`--pid=${runner.child.pid}`, `--fsize=${bytes}:`]);
  const runId = await start(request());
  await untilSlow();
  limitFiles(0);
  letGo();
  await until(async () => runner.child.exitCode !== null || (await call(GET, { runId })).endedAt);
  expect([runner.child.exitCode, (await call(GET, { runId })).summary]).toEqual([
    null,
    expect.stringContaining("cannot keep its journal"),
  ]);
  limitFiles("unlimited");
  expect([(await call("resume_delivery_run", { runId })).status, ran()]).toEqual(["completed", "migrate,slow,last"]);
});

test("up starts its runner again after a crash, which leaves no command behind", async () => {
  const { repo, request, untilSlow } = await begin({ runner: false });
  const crash = sandbox.path("crash");
  const saboteur = sandbox.write(
    "saboteur.cjs",
    `const fs = require("node:fs");
     if (process.argv[2] === "runner") setInterval(() => { if (fs.existsSync("${crash}")) { fs.rmSync("${crash}"); throw new Error("Boom"); } }, 50).unref();`,
  );
  const own = await sandbox.up({ data: "own", repo, env: { NODE_OPTIONS: `--require ${saboteur}` } });
  const { call } = await own.connect();
  const { runId } = await call(RUN, { ...request(), waitSeconds: 0 });
  await untilSlow();
  sandbox.write("crash", "");
  const run = await until(async () => call(GET, { runId }).then((run) => run.endedAt && run));
  expect([run.summary, own.output.stderr]).toEqual([
    expect.stringContaining("cut off"),
    expect.stringContaining("started again"),
  ]);
});

test.each([
  ["while it still runs", false],
  ["after it has ended", true],
])(
  "a call that is sent again %s, its answer lost, joins the first run; an answered one does not",
  async (_, isOver) => {
    const { request, ran, untilSlow, letGo } = await begin();
    const abort = new AbortController();
    const first = call(RUN, request(), { signal: abort.signal }).catch(() => {});
    await untilSlow();
    abort.abort();
    await first;
    if (isOver) letGo();
    if (isOver) await ended((await call("list_self_directed_delivery_runs")).runs[0].runId);
    const second = (await server.connect(server.adminToken)).call(RUN, request());
    await sleep(500);
    letGo();
    const { summary } = await second;
    expect([ran(), summary]).toEqual(["migrate,slow,last", expect.stringContaining("nothing was run again")]);
    await call(RUN, request());
    expect(ran()).toBe("migrate,slow,last,migrate,slow,last");
  },
);

test("a call of the newest revision, whose client only disconnects, is logged, and its repeat joins it", async () => {
  const { request, ran, untilSlow, letGo } = await begin();
  const { token } = await server.api("POST", "/api/grants", { name: "leaver" });
  const client = new Client({ name: "test", version: "1" }, { versionNegotiation: { mode: { pin: "2026-07-28" } } });
  const requestInit = { headers: { authorization: `Bearer ${token}` } };
  await client.connect(new StreamableHTTPClientTransport(new URL(server.mcpUrl), { requestInit }));
  onTestFinished(() => client.close());
  const abort = new AbortController();
  const first = client.callTool({ name: RUN, arguments: request() }, { signal: abort.signal }).catch(() => {});
  await untilSlow();
  abort.abort();
  await first;
  await until(
    async () => (await server.api("GET", "/api/decisions?grant=leaver")).decisions.length === 1,
    "a log entry",
    20_000,
  );
  letGo();
  await ended((await call("list_self_directed_delivery_runs")).runs[0].runId);
  await client.callTool({ name: RUN, arguments: request() });
  expect(ran()).toBe("migrate,slow,last");
});

test("a repeat that gives an earlier verdict says so", async () => {
  const { repo } = await begin();
  const request = {
    goal: "Stale",
    checkout: repo.name,
    mode: "guided",
    research: { findings: [] },
    plan: {},
    idempotencyKey: "stale",
  };
  const { runId } = await call(RUN, request);
  repo.write("notes.txt", "A change.");
  const submit = () => call("submit_delivery_stage", { runId, stage: "implement" });
  const answers = [await submit(), await submit(), await call(RUN, request)];
  expect(answers.map(({ summary }) => summary.includes("later edits may not be covered"))).toEqual([false, true, true]);
});

test("a run's own runner, woken after a cancel, starts no command and says what had ended", async () => {
  const { repo, request, ran, untilSlow, letGo } = await begin({ runner: false });
  const commands = request({ command: "sh slow.sh 30000" }).implementation.commands.flatMap(({ command }) => [
    "-c",
    command,
  ]);
  const env = { WAYBILL_URL: server.url, WAYBILL_TOKEN: server.adminToken, WAYBILL_RUNNER_TOKEN: server.runnerToken };
  const { child } = sandbox.start(["run", "Own", ...commands], { cwd: repo.dir, env });
  await untilSlow();
  const pid = Number(readFileSync(`/proc/${child.pid}/task/${child.pid}/children`, "utf8"));
  const [{ runId }] = (await call("list_self_directed_delivery_runs")).runs;
  process.kill(pid, "SIGSTOP");
  await call("cancel_delivery_run", { runId });
  letGo();
  await sleep(300);
  process.kill(pid, "SIGCONT");
  await until(async () => (await call(GET, { runId })).implementation.commands.length > 0);
  expect(ran()).toBe("migrate,slow");
  expect((await sandbox.cli(["resume", runId], { cwd: repo.dir, env })).code).toBe(0);
  expect(ran()).toBe("migrate,slow,last");
});

test("time with no runner is listed as waiting, and spends no budget", async () => {
  const { repo, runner } = await begin();
  const guided = { mode: "guided", research: { findings: [] }, plan: {}, timeBudgetSeconds: 6 };
  const { runId } = await call(RUN, { goal: "Budget", checkout: repo.name, ...guided });
  await runner.kill();
  repo.write("red", "");
  await call("submit_delivery_stage", { runId, stage: "implement", waitSeconds: 0 });
  await sleep(6500);
  const listed = async (status) =>
    (await call("list_self_directed_delivery_runs", { status })).runs.filter((run) => run.runId === runId);
  expect([await listed("running"), await listed("waiting")]).toMatchObject([
    [],
    [{ status: "waiting", waitingFor: "runner" }],
  ]);
  await sandbox.runner(server, repo);
  expect(await call(GET, { runId, waitSeconds: 30 })).toMatchObject({ status: "waiting", attempt: 2 });
});

test.each([1, 20])("50 runs and sessions that start together are each listed once, by %d", async (limit) => {
  const { token } = await server.api("POST", "/api/workspaces", { name: `by${limit}` });
  const { call } = await server.connect(token);
  const together = (tool, args) => Promise.all(Array.from({ length: 50 }, () => call(tool, args)));
  await together(RUN, { goal: "Together", waitSeconds: 0 });
  await together("start_dogfood_session", { loopType: "weekly_reset" });
  for (const [tool, list, time] of [
    ["list_self_directed_delivery_runs", "runs", "createdAt"],
    ["get_dogfood_sessions", "sessions", "startedAt"],
  ]) {
    const all = [];
    for (let page = [1]; page.length > 0; all.push(...page))
      page = (await call(tool, { limit, before: all.at(-1)?.[time] }))[list];
    expect([all.length, new Set(all.map((row) => row.sessionId ?? row.runId)).size]).toEqual([50, 50]);
  }
});
