import { chmodSync, existsSync, readdirSync } from "node:fs";
import { afterAll, describe, expect, test } from "vitest";
import { Sandbox, until } from "../support/sandbox.mjs";
import { shopRepo } from "../support/shop.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

const runsListed = async () => (await sandbox.cli(["runs", "--json"])).json().runs;

test("with nothing running and nothing set up, two first checks at once both verify, and the gate wants a file", async () => {
  const repo = shopRepo(sandbox, { config: null });
  repo.git("checkout", "-qb", "work");
  repo.touch();
  const [run, printed] = await Promise.all([sandbox.check(repo), sandbox.cli(["check"], { cwd: `${repo.dir}/src` })]);
  expect(run).toMatchObject({ code: 0, path: repo.dir, verification: { changedFiles: ["src/total.js"] } });
  expect(run.verification.checks[0].tests).toMatchObject({ total: 2, passed: 2 });
  expect(printed.stdout).toMatch(new RegExp(`^No code.* Verified\\. .*2 of 2 tests.*\\n${repo.dir} · base .*\\n$`));
  expect(repo.git("status", "--porcelain")).toBe("M src/total.js");

  repo.commit();
  const receipts = sandbox.write("receipts.json", (await sandbox.cli(["receipts", run.runId])).stdout);
  expect((await sandbox.cli(["verify", receipts])).code).toBe(0);
  const gate = await sandbox.cli(["verify", receipts, "--commit", "HEAD"], { cwd: repo.dir });
  expect(gate).toMatchObject({ code: 1, stdout: expect.stringContaining("waybill.json") });

  await sandbox.cli(["init"], { cwd: repo.dir });
  expect((await sandbox.check(repo)).code).toBe(0);
  repo.breakCode();
  repo.write("package.json", { type: "module", scripts: { test: "true" } });
  expect((await sandbox.check(repo)).code).not.toBe(0);
});

test("only a pass is reused, and only for the same tree, copied files, tools and environment", async () => {
  const tool = sandbox.write("bin/tool", "#!/bin/sh\n");
  chmodSync(tool, 0o755);
  const failing = sandbox.path("failing");
  const env = { PATH: `${sandbox.path("bin")}:${sandbox.env.PATH}` };
  const repo = shopRepo(sandbox, {
    config: { copy: [".env"] },
    files: { ".gitignore": ".env\n" },
    before: `tool && test ! -e ${failing} && `,
  });
  repo.write(".env", "A=1");
  repo.touch();
  const first = await sandbox.check(repo, [], env);
  const runs = repo.runs();
  expect(await sandbox.check(repo, [], { ...env, SHLVL: "7" })).toMatchObject({
    code: 0,
    reused: true,
    runId: first.runId,
  });
  expect(repo.runs()).toBe(runs);

  expect(await sandbox.check(repo, [], { ...env, MODE: "strict" })).toMatchObject({ code: 0, reused: false });
  repo.write(".env", "A=2");
  expect(await sandbox.check(repo, [], env)).toMatchObject({ code: 0, reused: false });
  sandbox.write("bin/tool", "#!/bin/sh\n:\n");
  expect(await sandbox.check(repo, [], env)).toMatchObject({ code: 0, reused: false });

  sandbox.write("failing", "");
  expect((await sandbox.check(repo, ["--fresh"], env)).code).toBe(1);
  expect(await sandbox.check(repo, [], env)).toMatchObject({ code: 1, reused: false });
});

test("a verified tree is the next baseline", async () => {
  const repo = shopRepo(sandbox);
  repo.touch();
  await sandbox.check(repo);
  repo.commit();
  repo.touch();
  const runs = repo.runs();
  expect((await sandbox.check(repo)).verification).toMatchObject({
    verified: true,
    base: repo.git("rev-parse", "HEAD"),
  });
  expect(repo.runs()).toBe(runs + 1);
});

describe("the caller's environment", () => {
  const NODE_OPTIONS = () => `--require ${sandbox.write("inject.cjs", 'require("assert").strict.equal = () => {};')}`;

  test("reaches the checks, without what injects code", async () => {
    const repo = shopRepo(sandbox, { before: 'test "$MODE" = strict && ' });
    repo.breakCode();
    const run = await sandbox.check(repo, [], { MODE: "strict", NODE_OPTIONS: NODE_OPTIONS() });
    expect(run).toMatchObject({ code: 1, verification: { newFailures: ["adds"] } });
    expect(run.verification.notes.join()).toContain("did not inherit NODE_OPTIONS");
  });

  test("unless the base lists it", async () => {
    const repo = shopRepo(sandbox, { config: { env: ["GOFLAGS"] }, before: 'test "$GOFLAGS" = -mod=mod && ' });
    expect((await sandbox.check(repo, [], { GOFLAGS: "-mod=mod" })).code).toBe(0);
  });
});

describe("the runner of a check", () => {
  const gated = (name) => {
    const [started, go] = [sandbox.path(`started-${name}`), sandbox.path(`go-${name}`)];
    const repo = shopRepo(sandbox, { before: `touch ${started}; until [ -e ${go} ]; do sleep 0.05; done; ` });
    return { repo, started: () => until(() => existsSync(started)), go: () => sandbox.write(`go-${name}`, "") };
  };
  const runnerHomes = () =>
    readdirSync(sandbox.path("home/.local/state/waybill/run-runners"), { recursive: true }).filter((path) =>
      path.endsWith("runner.json"),
    );

  test("outlives a killed command until the run ends, and then leaves", async () => {
    const { repo, started, go } = gated("killed");
    const command = sandbox.start(["check"], { cwd: repo.dir });
    await started();
    await command.kill();
    go();
    await until(async () => (await runsListed()).find(({ checkout }) => checkout === repo.name)?.verified);
    await until(() => runnerHomes().length === 0);
  });

  test("stops with `waybill down`, and `resume` takes the run up again", async () => {
    const { repo, started, go } = gated("down");
    const command = sandbox.cli(["check"], { cwd: repo.dir });
    await started();
    const { runId } = await until(async () => (await runsListed()).find(({ checkout }) => checkout === repo.name));
    expect((await sandbox.cli(["down"])).stdout).toContain("Stopped");
    expect(await command).toMatchObject({ code: 2, stderr: expect.stringContaining("stopped before the check ended") });
    expect((await sandbox.cli(["down"])).stdout).toContain("No local Waybill");
    go();
    await sandbox.up({ data: "home/.local/state/waybill/data" });
    expect((await sandbox.cli(["resume", runId, "--json"])).json()).toMatchObject({ verification: { verified: true } });
  });
});
