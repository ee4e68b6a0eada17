import { execFileSync } from "node:child_process";
import { existsSync, symlinkSync } from "node:fs";
import { afterAll, beforeAll, expect, test } from "vitest";
import { linesOf, Sandbox, until } from "../support/sandbox.mjs";
import { GET, RUN } from "../support/slug.mjs";

const sandbox = new Sandbox();
let repo, server, runner, client, call;

beforeAll(async () => {
  repo = sandbox.repo("repo", {
    "sub/file": "",
    "waybill.json": {
      checks: [{ name: "ok", command: "true" }],
      allow: ["sh -c *", "echo *", "pwd", "env", "cat", "absent"],
    },
  });
  server = await sandbox.up();
  runner = await sandbox.runner(server, repo, [], { DEPLOY_SECRET: "hunter2-hunter2", COPY: server.agentToken });
  ({ client, call } = await server.connect(server.adminToken));
});
afterAll(() => sandbox.close());

const request = (commands, more = {}) => ({
  goal: "Run commands",
  implementation: {
    stopOnFailure: false,
    commands: commands.map((command) => ({ label: "c", ...(command.command ? command : { command }) })),
  },
  ...more,
});
const results = async (...commands) => (await call(RUN, request(commands))).implementation.commands;
const sh = (script) => `sh -c '${script}'`;
const alive = (pattern) =>
  execFileSync("ps", ["-eo", "args"], { encoding: "utf8" })
    .split("\n")
    .some((row) => row === pattern);

test("a command outside `allow`, or outside the repository, is refused and does not run", async () => {
  symlinkSync(sandbox.dir, `${repo.dir}/out`);
  const [touch, chained, up, link, sub, absent] = await results(
    "touch made",
    "echo a && touch made",
    { command: "pwd", cwd: ".." },
    { command: "pwd", cwd: "out" },
    { command: "pwd", cwd: "sub" },
    "absent",
  );
  expect(touch).toMatchObject({ passed: false, exitCode: null, stderr: expect.stringMatching(/"allow".*--allow-any/) });
  expect(chained.stderr).toContain("without a shell");
  for (const outside of [up, link]) expect(outside.stderr).toContain("not a folder inside the repository");
  expect(sub.stdout).toBe(`${repo.dir}/sub\n`);
  expect(absent).toMatchObject({ exitCode: 127, stderr: expect.stringContaining("not found") });
  expect(existsSync(`${repo.dir}/made`)).toBe(false);
});

test("stdin is closed, tokens are withheld, and secrets are masked even when split", async () => {
  const [stdin, tokens, split] = await results(
    "cat",
    sh('env | grep -c "WAYBILL_TOKEN\\|=wb_"'),
    sh("printf hunter2-; sleep 0.1; echo hunter2"),
  );
  expect(stdin.passed).toBe(true);
  expect(tokens.stdout).toBe("0\n");
  expect(split.stdout).toBe("[masked]\n");
});

test("a timeout kills the whole tree, and a background child does not hang the run", async () => {
  const escaping = `node -e "require(\\"child_process\\").spawn(\\"sleep\\", [\\"7101\\"], {detached: true})" & sleep 7102`;
  const [slow, background] = await results({ command: sh(escaping), timeoutMs: 1500 }, sh("sleep 7103 & echo started"));
  expect(slow).toMatchObject({ timedOut: true, passed: false, exitCode: null });
  expect(background).toMatchObject({ passed: true, stdout: "started\n" });
  await until(() => !["sleep 7101", "sleep 7102", "sleep 7103"].some(alive));
});

test("one run at a time has the tree; cancelling kills its command and lets the next in", async () => {
  const log = sandbox.path("order");
  const first = await call(RUN, request([sh(`echo first | tee ${log}; sleep 7104`)], { waitSeconds: 0 }));
  const live = await until(
    async () => (await call("get_delivery_run_output", { runId: first.runId, waitSeconds: 5 })).chunks[0],
  );
  expect(live.text).toBe("first\n");
  const second = await call(RUN, request([sh(`echo second >> ${log}`)], { waitSeconds: 0.5 }));
  expect(second.status).toBe("running");
  expect(linesOf(log)).toEqual(["first"]);
  expect((await sandbox.cli(["cancel", first.runId, "--json"])).json().status).toBe("cancelled");
  const progress = [];
  const done = await call(
    GET,
    { runId: second.runId, waitSeconds: 20 },
    { onprogress: ({ message }) => progress.push(message) },
  );
  expect(done.status).toBe("completed");
  expect(alive("sleep 7104")).toBe(false);
  expect((await sandbox.cli(["logs", first.runId])).stdout).toContain("│ first");
  await call(RUN, request([sh("sleep 0.3")]), { onprogress: ({ message }) => progress.push(message) });
  expect(progress.join()).toContain("Running in implement");
});

test("a waiting run holds no lock", async () => {
  expect((await call(RUN, { goal: "Wait", mode: "guided" })).status).toBe("waiting");
  expect((await call(RUN, { goal: "Go" })).status).toBe("completed");
});

test("a flood of output keeps its head and tail, and the result stays small", async () => {
  const result = await client.callTool({
    name: RUN,
    arguments: request([sh("echo head; yes | head -c 50000000; echo tail")]),
  });
  expect(JSON.stringify(result).length).toBeLessThan(20_000);
  const { runId, implementation } = result.structuredContent;
  expect(implementation.commands[0].stdout).toMatch(/^head\n[\s\S]*tail\n$/);
  const { chunks } = (await sandbox.cli(["logs", runId, "--json"])).json();
  const kept = chunks.map(({ text }) => text).join("");
  const [marker, left] = kept.match(/\n\[… (\d+) bytes left out …\]\n/);
  expect(kept.length - marker.length + Number(left)).toBe(50_000_010);
});

test("revoking a runner's token ends its connection", async () => {
  await server.api("DELETE", "/api/grants/local-runner");
  expect((await runner.exited)[0]).toBe(2);
  const run = await call(RUN, { goal: "x", waitSeconds: 0 });
  expect(run).toMatchObject({ status: "waiting", next: { party: "runner" } });
});
