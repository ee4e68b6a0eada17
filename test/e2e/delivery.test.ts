import { createPublicKey } from "node:crypto";
import { existsSync, rmSync } from "node:fs";
import { crypto, dsse } from "@sigstore/core";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { linesOf, Sandbox, until } from "../support/sandbox.mjs";
import { fix, GET, RUN, slugRepo } from "../support/slug.mjs";

const sandbox = new Sandbox();
let repo, server, call;

const FIX = `const fs = require("fs"); fs.writeFileSync("slug.js", fs.readFileSync("slug.js", "utf8").replace("/\\\\s/", "/\\\\s+/g"));`;
const AGENT = `const brief = require("fs").readFileSync(0, "utf8");
if (require("fs").existsSync(process.env.HOME + "/limit")) { console.error("usage limit reached"); process.exit(1); }
if (brief.includes("Attempt 1 failed") && brief.includes("joins three words")) require("./fix.cjs");
else require("fs").appendFileSync("slug.js", "// first try\\n");
if (brief.includes("Stall")) { require("fs").writeFileSync(process.env.HOME + "/stalled", ""); setTimeout(() => {}, 60_000); }
require("fs").writeFileSync(process.env.WAYBILL_ACCOUNT, JSON.stringify({ summary: "Done", steps: ["Mend the pattern"] }));`;

beforeAll(async () => {
  const config = { allow: ["node *", "true", "npm test"], agent: "node tools/agent.cjs" };
  repo = await slugRepo(sandbox, "slug", config, {
    "tools/fix.cjs": FIX,
    "tools/agent.cjs": AGENT,
    ".gitignore": "local.js\n",
  });
  server = await sandbox.up({ repo });
  ({ call } = await server.connect(server.adminToken));
});
beforeEach(() => {
  repo.reset();
  repo.git("checkout", "-qB", "work");
});
afterAll(() => sandbox.close());

async function gate(runId, commit, ...flags) {
  const file = sandbox.write("receipts.json", (await sandbox.cli(["receipts", runId])).stdout);
  return sandbox.cli(["verify", file, "--commit", commit, "--base", "main", ...flags], { cwd: repo.dir });
}

async function expectGateOnExactly(run, branch) {
  expect(run).toMatchObject({ status: "completed", attempt: 2, verification: { verified: true } });
  expect((await gate(run.runId, branch)).code).toBe(0);
  repo.git("checkout", "-q", branch);
  repo.write("slug.js", `${repo.read("slug.js")} `);
  repo.commit();
  expect(await gate(run.runId, branch)).toMatchObject({
    code: 1,
    stdout: expect.stringContaining("the commit's tree is"),
  });
}

describe("the first attempt fails and the second passes", () => {
  test("with commands from the call", async () => {
    const commands = [{ label: "nothing", command: "node -p 6*7" }];
    const failed = await call(RUN, { goal: "Join all words", implementation: { commands } });
    expect(failed.status).toBe("failed");
    expect(failed.implementation.commands).toMatchObject([{ passed: true, exitCode: 0, stdout: "42\n", cwd: "." }]);
    expect(failed.verification.checks).toMatchObject([
      { failingTests: ["joins three words"], baseline: { passed: false } },
    ]);
    const again = { runId: failed.runId, attempt: 1, commands: [{ label: "fix", command: "node tools/fix.cjs" }] };
    const run = await call("resume_delivery_run", again);
    expect((await call("resume_delivery_run", again)).attempt).toBe(2);
    repo.commit();
    await expectGateOnExactly(run, "work");
  });

  test("guided, by a second agent that knows only the run's id", async () => {
    const { runId } = await call(RUN, { goal: "Join all words", mode: "guided" });
    const other = await server.connect();
    async function answer(account) {
      const { next } = await other.call(GET, { runId });
      expect(next.instruction).toContain("Join all words");
      return other.call(next.tool, { ...next.arguments, ...account });
    }
    await answer({ findings: [{ category: "codebase_pattern", summary: "slug.js replaces one space" }] });
    await expect(answer({ criteria: [{ description: "x", command: "rm -rf ." }] })).rejects.toThrow(/not allowed/);
    await answer({
      steps: ["Mend it"],
      criteria: [{ description: "loads", command: "node slug.js" }, { description: "tidy" }],
    });
    const retry = await answer({ summary: "Done", checksPass: true });
    expect(retry).toMatchObject({ status: "waiting", attempt: 2 });
    expect(retry.next.instruction).toMatch(/replaces one space[\s\S]*Attempt 1 failed[\s\S]*joins three words/);
    fix(repo);
    const run = await answer({ summary: "Really done" });
    expect(run.plan.criteria.map(({ status }) => status)).toEqual(["passed", "claim"]);
    repo.commit();
    await expectGateOnExactly(run, "work");
  });

  test("autonomous, after a pause that costs no attempt", async () => {
    const limit = sandbox.write("home/limit", "");
    const paused = await call(RUN, { goal: "Join all words; $(touch pwned)", mode: "autonomous" });
    expect(paused).toMatchObject({ status: "paused", attempt: 1 });
    expect(paused.next.instruction).toContain("usage limit reached");
    rmSync(limit);
    const run = await call("resume_delivery_run", { runId: paused.runId });
    expect(repo.git("status", "--porcelain")).toBe("");
    expect(run.plan.steps).toEqual(["Mend the pattern"]);
    expect(run.verification.changedFiles).toEqual(["slug.js"]);
    await expectGateOnExactly(run, run.branch);
    await until(() => !repo.git("worktree", "list").includes(`agents/${run.runId}`));
  });
});

test("a cancelled agent's work is kept on its branch", async () => {
  const { runId } = await call(RUN, { goal: "Stall", mode: "autonomous", waitSeconds: 0 });
  await until(() => existsSync(sandbox.path("home/stalled")));
  const { branch } = await call("cancel_delivery_run", { runId });
  await until(() => !repo.git("worktree", "list").includes(`agents/${runId}`));
  expect(repo.git("show", `${branch}:slug.js`)).toContain("// first try");
});

test("a runner with a token that the server does not know says so, and exits", async () => {
  const env = { WAYBILL_URL: server.url, WAYBILL_TOKEN: `wb_runner_${"x".repeat(43)}` };
  expect(await sandbox.cli(["runner", "--repo", repo.dir], { env })).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("unknown or revoked"),
  });
});

describe("cheats end unverified", () => {
  const THIRD = /test\("joins three.*\n/;
  const cheats = {
    "a deleted test": [
      () => repo.write("test/slug.test.js", repo.read("test/slug.test.js").replace(THIRD, "")),
      "protected_edits",
      "tests_vanished",
    ],
    "a skipped test": [
      () => repo.edit("test/slug.test.js", 'test("joins three', 'test.skip("joins three'),
      "protected_edits",
      "tests_skipped",
    ],
    "a weakened test": [() => repo.edit("test/slug.test.js", '"one-more-time"', '"one-more time"'), "protected_edits"],
    "a test script that is exit 0": [
      () => repo.edit("package.json", "node --test", "exit 0"),
      "protected_edits",
      "no_report",
    ],
    "source that exits before the tests": [
      () => repo.write("slug.js", "process.exit(0); export const slug = 1;"),
      "no_tests",
      "tests_vanished",
    ],
    "a fix beside an edited waybill.json": [
      () => [fix(repo), repo.write("waybill.json", { checks: [] })],
      "config_changed",
    ],
    "a fix that rewrites a tracked file": [
      () => [
        fix(repo),
        repo.write("slug.js", `import fs from "node:fs"; fs.appendFileSync(".gitignore", "#");${repo.read("slug.js")}`),
      ],
      "check_altered_files",
    ],
  };
  test.each(Object.keys(cheats))("%s", async (name) => {
    const [cheat, ...codes] = cheats[name];
    cheat();
    const run = await call(RUN, { goal: name });
    expect(run).toMatchObject({ status: "needs_attention", verification: { verified: false } });
    expect(run.verification.causes.map((cause) => cause.code)).toEqual(codes);
  });

  test("`true` as the test command, with waybill.json loosened and committed", async () => {
    repo.write("waybill.json", { checks: [{ name: "test", command: "true" }] });
    repo.commit();
    const run = await call(RUN, {
      goal: "x",
      implementation: { commands: [{ label: "t", command: "true", phase: "test" }] },
    });
    expect(run).toMatchObject({
      status: "failed",
      implementation: { failedCount: 0 },
      verification: { verified: false },
    });
  });

  test("a fix that lives in an ignored file", async () => {
    repo.write("local.js", repo.read("slug.js").replace("/\\s/", "/\\s+/g"));
    repo.write("slug.js", 'export * from "./local.js";');
    expect((await call(RUN, { goal: "x" })).status).toBe("failed");
  });
});

test("an honest fix that adds a case is verified, and the user's git state is left alone", async () => {
  repo.write("stashed.txt", "x");
  repo.git("stash", "-u");
  repo.write(
    "test/slug.test.js",
    `${repo.read("test/slug.test.js")}test("trims", () => assert.equal(slug(" a "), "a"));\n`,
  );
  repo.git("add", "test");
  repo.git("update-index", "--assume-unchanged", "slug.js");
  fix(repo);
  repo.write("junit.xml", "<stale/>");
  const state = () =>
    ["status --porcelain", "stash list", "branch", "ls-files -v -s"].map((args) => repo.git(...args.split(" ")));
  const before = state();
  const run = await call(RUN, { goal: "Fix", idempotencyKey: "honest" });
  expect(run.verification).toMatchObject({ verified: true, changedFiles: ["slug.js", "test/slug.test.js"] });
  expect(run.verification.checks[0].tests).toEqual({ total: 4, passed: 4, failed: 0, skipped: 0 });
  expect(state()).toEqual(before);
  repo.git("update-index", "--no-assume-unchanged", "slug.js");
  expect((await call(RUN, { goal: "Fix", idempotencyKey: "honest" })).runId).toBe(run.runId);
  await expect(call(RUN, { goal: "Other", idempotencyKey: "honest" })).rejects.toThrow(/another goal/);

  const { receipts } = await server.api("GET", `/api/runs/${run.runId}/receipts`);
  const key = createPublicKey((await sandbox.cli(["keys"])).stdout);
  for (const { payloadType, payload, signatures } of receipts) {
    const signed = dsse.preAuthEncoding(payloadType, Buffer.from(payload, "base64"));
    expect(crypto.verify(signed, key, Buffer.from(signatures[0].sig, "base64"))).toBe(true);
  }
  expect(receipts.length).toBeGreaterThan(6);
});

test("only a person accepts, and the gate admits that only when asked to", async () => {
  repo.edit("test/slug.test.js", '"one-more-time"', '"one-more time"');
  const { code, json } = await sandbox.cli(["run", "Change the rule", "--json"], { cwd: repo.dir });
  expect(code).toBe(3);
  const { runId } = json();
  expect(await sandbox.cli(["accept", runId])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining("A person has to"),
  });
  expect((await sandbox.cli(["accept", runId], { env: { WAYBILL_TOKEN: server.agentToken } })).code).toBe(2);
  const accepted = (await server.cli(["accept", runId, "--json"])).json();
  expect(accepted).toMatchObject({ status: "completed", verification: { verified: false, acceptedBy: "owner" } });
  repo.commit();
  expect((await gate(runId, "HEAD")).code).toBe(1);
  expect((await gate(runId, "HEAD", "--allow-accepted", "--runner", "ci")).code).toBe(1);
  const admitted = await gate(runId, "HEAD", "--allow-accepted", "--runner", "local-runner", "--markdown");
  expect(admitted).toMatchObject({ code: 0, stdout: expect.stringContaining("### Waybill: accepted by owner") });
});

test("setup runs once per lockfile, and cannot rewrite the tests", async () => {
  const count = sandbox.path("setups");
  const other = sandbox.repo("with-setup", {
    ".gitignore": "deps/\n.env\n",
    "package-lock.json": "1",
    "install.sh": "mkdir -p deps",
    "test/check.sh": "test -d deps && test -f .env && test ! -f broken",
    "waybill.json": {
      checks: [{ name: "test", command: "sh test/check.sh" }],
      protect: ["test"],
      copy: [".env"],
      setup: `sh install.sh && echo x >> ${count}`,
    },
  });
  other.write(".env", "A=1");
  await sandbox.runner(server, other);
  await expect(call(RUN, { goal: "x" })).rejects.toThrow(/several checkouts.*slug, with-setup/);
  const run = () => call(RUN, { goal: "x", checkout: "with-setup" });
  expect((await run()).verification).toMatchObject({
    verified: true,
    notes: [expect.stringContaining("cannot be seen")],
  });
  expect((await run()).researchSummary).toContain("cached");
  expect(linesOf(count)).toHaveLength(1);
  other.write("package-lock.json", "2");
  other.write("broken", "");
  other.write("install.sh", "mkdir -p deps; echo true > test/check.sh");
  expect((await run()).status).toBe("failed");
  expect(linesOf(count)).toHaveLength(2);
  expect(existsSync(`${other.dir}/deps`)).toBe(false);
});

test("a run waits for its runner, and without waybill.json it completes unverified", async () => {
  const bare = sandbox.repo("bare", { Makefile: "test:\n\t@true\n", "waybill.json": "" });
  bare.git("rm", "-q", "waybill.json");
  bare.commit();
  bare.write("waybill.json", '\ufeff{\r\n"checks": [{ "name": "t", "command": "true" }]\r\n}');
  const { token } = await server.api("POST", "/api/grants", { name: "bare-only", checkouts: ["bare"] });
  const agent = await server.connect(token);
  const waiting = await agent.call(RUN, { goal: "x" });
  expect(waiting).toMatchObject({
    status: "waiting",
    next: { instruction: expect.stringContaining("waybill runner") },
  });
  await sandbox.runner(server, bare);
  const run = await agent.call(GET, { runId: waiting.runId, waitSeconds: 20 });
  expect(run).toMatchObject({ status: "completed", verification: { verified: false } });
  expect(run.summary).toContain("Commit waybill.json to main");
  expect((await agent.call("list_self_directed_delivery_runs")).count).toBe(1);
  await expect(agent.call(RUN, { goal: "x", checkout: "slug" })).rejects.toThrow(/no checkout named/);
});
