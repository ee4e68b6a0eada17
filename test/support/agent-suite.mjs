import { readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, beforeAll, expect, onTestFinished, test } from "vitest";
import { DONE, scripted, TOKENS, writing } from "./agents.mjs";
import { BROKEN_GUARD, CODE, GUARD, GUARD_TEST, TESTS, UNGUARDED } from "./hooks.mjs";
import { CLI, Sandbox, until } from "./sandbox.mjs";
import { shopRepo } from "./shop.mjs";

const has = (text) => expect.stringContaining(text);
const ADD_TEST = { shell: `cat >> ${TESTS} <<'END'\n${GUARD_TEST}END` };

/** What every real agent has to do after `waybill setup` alone. `limit` is its provider's answer to an exhausted quota. */
export function agentSuite(agent, { limit, shellTool }) {
  const sandbox = new Sandbox();
  let model;
  beforeAll(async () => {
    model = await scripted(sandbox, agent);
  });
  afterAll(() => sandbox.close());

  async function setUp(config = {}) {
    const repo = shopRepo(sandbox, { config, files: { [CODE]: UNGUARDED } });
    expect((await sandbox.cli(["setup", "--agent", agent.name, "--yes"], { cwd: repo.dir })).code).toBe(0);
    return repo;
  }
  const cli = async (repo, ...args) => (await sandbox.cli([...args, "--json"], { cwd: repo.dir })).json();
  const runs = async (repo) => (await cli(repo, "runs")).runs;
  const autonomous = (repo) => cli(repo, "run", "Let total take nothing", "--mode", "autonomous");
  const preset = (more) => ({ agent: { use: agent.name, model: agent.model, ...more } });

  test("it breaks a test and is blocked, mends it, is asked for a test, and stops with a proof", async () => {
    const repo = await setUp();
    await sandbox.cli(["down"]);
    await model.run(repo, [
      writing(CODE, BROKEN_GUARD),
      DONE,
      writing(CODE, GUARD),
      DONE,
      { shell: "ls nothing" },
      ADD_TEST,
      DONE,
    ]);
    const heard = model.heard();
    expect([heard.length, heard[2], heard[4]]).toEqual([7, has("not at the base: adds"), has("Add a test that fails")]);
    expect((await runs(repo))[0]).toMatchObject({
      verified: true,
      level: "proven",
      agent: agent.name,
      model: agent.model,
    });

    const health = join(sandbox.env.HOME, `.local/state/waybill/hooks/health/${agent.name}.sessionend.json`);
    await until(() =>
      sandbox.cli(["doctor"], { cwd: repo.dir }).then(({ stdout }) => stdout.includes("SessionEnd hook")),
    );
    expect(JSON.parse(readFileSync(health)).error).toBeNull();
    const { call } = await sandbox.connectLocal();
    expect((await call("get_trajectory_analysis")).topTools).toMatchObject([
      { toolName: `${shellTool}:cat`, calls: 3, errorRate: 0 },
      { toolName: `${shellTool}:ls`, calls: 1, errorRate: 1 },
    ]);
  });

  test("it cannot mend it, and hands over", async () => {
    const repo = await setUp();
    const byShell = { shell: `node ${CLI} handover "It cannot be done"` };
    const byTool = { tool: "check_work", args: { handover: "It cannot be done" } };
    await model.run(repo, [
      writing(CODE, BROKEN_GUARD),
      DONE,
      byShell,
      ...(agent.name === "codex" ? [byTool] : []),
      DONE,
    ]);
    // Codex's sandbox keeps the command from the server, and it says so.
    expect(model.heard()[3]).toContain(agent.name === "codex" ? "call the check_work tool" : "A person will take over");
    expect(model.heard().at(-1)).toContain("A person will take over");
    expect((await runs(repo))[0]).toMatchObject({ status: "needs_attention", summary: has("It cannot be done") });
  });

  test("it never yields, and is let go after three blocks", async () => {
    const repo = await setUp();
    await model.run(repo, [writing(CODE, BROKEN_GUARD)]);
    expect(model.heard().filter((message) => message.includes("Waybill checked your work"))).toHaveLength(3);
    expect((await runs(repo))[0].status).toBe("failed");
  });

  test("a shell command that the policy denies never runs", async () => {
    const repo = await setUp();
    const policy = (await sandbox.cli(["policy", "suggest", "builtin"])).stdout;
    const asAdmin = (...args) =>
      sandbox.cli([...args, "--server", "builtin"], { env: sandbox.asLocalAdmin(), input: policy });
    expect((await asAdmin("policy", "apply", "-")).code).toBe(0);
    onTestFinished(() => asAdmin("policy", "rollback"));
    await model.run(repo, [
      { shell: "touch denied.txt && sh -c 'env A=1 git push --force'" },
      { shell: "touch allowed.txt" },
    ]);
    expect(model.heard()[1]).toContain("Do not force a push.");
    expect(repo.git("status", "--short")).toBe("?? allowed.txt");
    const { decisions } = await cli(repo, "policy", "log", "--decision", "denied");
    expect(decisions).toMatchObject([{ repo: basename(repo.dir), agent: agent.name }]);
  });

  test("it calls check_work headless", async () => {
    const repo = await setUp();
    await model.run(repo, [writing(CODE, GUARD), ADD_TEST, { tool: "check_work" }]);
    expect(model.heard().slice(3)).toEqual([has("Proven: 1 test fails without this change")]);
    const { runs: own } = await cli(repo, "runs", "--repo", basename(repo.dir));
    // The oldest is the check that set-up made.
    expect(own.slice(-2).map((run) => run.agent)).toEqual([agent.name, null]);
  });

  test("it completes an autonomous run, whose retry resumes its session and whose hooks start no other", async () => {
    const repo = await setUp(preset(agent.name === "codex" && { args: ["--dangerously-bypass-hook-trust"] }));
    const before = (await runs(repo)).length;
    const account = { shell: `echo '{"summary": "Guarded"}' > "$WAYBILL_ACCOUNT"` };
    model.script([writing(CODE, BROKEN_GUARD), { say: "The first try." }, writing(CODE, GUARD), ADD_TEST, account]);
    const run = await autonomous(repo);
    expect(run).toMatchObject({
      attempt: 2,
      agent: agent.name,
      model: agent.model,
      verification: { verified: true, proof: { level: "proven" } },
      usage: { inputTokens: 6 * TOKENS.input, outputTokens: 6 * TOKENS.output, costUsd: null },
    });
    expect(run.steps.findLast(({ stage }) => stage === "implement").summary).toBe("Guarded");
    expect(JSON.stringify(model.requests()[2])).toMatch(/The first try.*Attempt 1 failed/);
    expect(await runs(repo)).toHaveLength(before + 1);
  });

  test("a run of it stops at its cap, and pauses at its provider's limit", async () => {
    const repo = await setUp(preset({ maxTokens: 200 }));
    model.script([writing(CODE, BROKEN_GUARD)]);
    expect(await autonomous(repo)).toMatchObject({ status: "failed", attempt: 1, summary: has("has used 220 tokens") });
    model.script([{ status: 429, error: limit }]);
    expect(await autonomous(repo)).toMatchObject({
      status: "paused",
      next: { instruction: expect.stringMatching(/limit|quota/i) },
    });
  });
}
