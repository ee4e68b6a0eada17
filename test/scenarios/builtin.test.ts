import { afterAll, expect, test } from "vitest";
import { claudeSession, cursorSession, runHook } from "../support/hooks.mjs";
import { CLI, Sandbox } from "../support/sandbox.mjs";
import { shopRepo } from "../support/shop.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());
const repo = shopRepo(sandbox);
await sandbox.cli(["setup", "--agent", "claude", "--yes"], { cwd: repo.dir });

const has = (text) => expect.stringContaining(text);
const claude = claudeSession(sandbox, repo);
const asAdmin = (args, input) => sandbox.cli(args, { env: sandbox.asLocalAdmin(), input });
const apply = (source) => asAdmin(["policy", "apply", "-", "--server", "builtin"], source);
const call = (tool_name, tool_input, tool_use_id = "call") => ({ tool_name, tool_input, tool_use_id });
const reasonFor = async (...sent) =>
  (await claude.fire("PreToolUse", call(...sent))).hookSpecificOutput?.permissionDecisionReason;
const log = async () => (await asAdmin(["policy", "log", "--server", "builtin", "--json"])).json().decisions;
const FORCE = { command: "cd src && git push --force" };

test("until a policy is applied, the hook has no opinion and nothing is logged", async () => {
  expect([await claude.fire("PreToolUse", call("Bash", FORCE)), await log()]).toEqual([{}, []]);
});

test("the suggested policy denies in each agent's own form, and never says allow", async () => {
  expect(await apply((await asAdmin(["policy", "suggest", "builtin"])).stdout)).toMatchObject({
    stdout: "builtin@1 is in force.\n",
  });
  // No hook has asked since, and yet the next one knows to start the instance.
  await sandbox.cli(["down"]);
  const reason = has("Do not force a push.");
  const asClaude = {
    hookSpecificOutput: { hookEventName: "PreToolUse", permissionDecision: "deny", permissionDecisionReason: reason },
  };
  const fire = (agent, payload) =>
    runHook(`node ${CLI} hook --agent ${agent}`, { session_id: "s", cwd: repo.dir, ...payload }, { env: sandbox.env });
  expect(await claude.fire("PreToolUse", call("Bash", FORCE))).toEqual(asClaude);
  expect(await fire("codex", { hook_event_name: "PreToolUse", turn_id: "t", ...call("Bash", FORCE) })).toEqual(
    asClaude,
  );
  expect(await fire("gemini", { hook_event_name: "BeforeTool", ...call("run_shell_command", FORCE) })).toEqual({
    decision: "deny",
    reason,
  });
  expect(await claude.fire("PreToolUse", { timestamp: 1, ...call("bash", FORCE) })).toEqual({
    permissionDecision: "deny",
    permissionDecisionReason: reason,
  });
  await sandbox.cli(["setup", "--agent", "cursor", "--yes"], { cwd: repo.dir });
  expect(await cursorSession(sandbox, repo).fire("preToolUse", call("Shell", FORCE))).toMatchObject({
    permission: "deny",
    agent_message: reason,
  });

  expect(await claude.fire("PreToolUse", call("Bash", { command: "git push" }))).toEqual({});
  const asItsAdmin = claudeSession(sandbox, repo, { env: sandbox.asLocalAdmin() });
  expect(await asItsAdmin.fire("PreToolUse", call("Bash", FORCE))).toEqual(asClaude);
  expect(await reasonFor("Read", { file_path: "src/../.env" })).toContain("holds secrets");
  expect(await reasonFor("mcp__files__read", { file_path: ".env" })).toBeUndefined();
  expect(JSON.stringify(await log())).not.toMatch(/--force|\.env/);
});

test("edits are judged by path, a held command runs once approved, and results reach the counters", async () => {
  await apply(`version: "1"
default: allow
tools:
  edit: { require: [{ conditions: [{ path: "args.paths[*]", op: within, value: ./src }] }] }
  shell:
    approval_if: [{ conditions: [{ path: args.command, op: regex, value: "^npm publish" }] }]
    stuck_loop: { failures: 1, seconds: 60 }`);
  const patch = (path) => ({
    command: `*** Begin Patch\n*** Update File: src/a.js\n*** Add File: ${path}\n*** End Patch`,
  });
  expect([await reasonFor("apply_patch", patch("src/b.js")), await reasonFor("apply_patch", patch("b.js"))]).toEqual([
    undefined,
    has("Denied"),
  ]);

  const publish = ["Bash", { command: "npm test && npm publish" }, "publish"];
  const [id] = /approval_\w+/.exec(await reasonFor(...publish));
  await asAdmin(["approvals", "approve", id]);
  expect(await reasonFor(...publish)).toBeUndefined();
  await claude.fire("PostToolUseFailure", { ...call(...publish), error: "Exit code 1" });
  await expect.poll(() => reasonFor("Bash", { command: "ls" }), { timeout: 20_000 }).toContain("stuck_loop");
});

test("the local instance is started again to decide, and another server's absence follows when_down", async () => {
  await sandbox.cli(["down"]);
  expect(await reasonFor("Write", { file_path: "/etc/hosts" })).toContain("Denied by rule");
  await sandbox.cli(["down"]);

  let team = await sandbox.up({ data: "team" });
  const session = claudeSession(sandbox, repo, { env: { WAYBILL_URL: team.url, WAYBILL_TOKEN: team.agentToken } });
  const list = async () =>
    (await session.fire("PreToolUse", call("Bash", { command: "ls" }))).hookSpecificOutput?.permissionDecision;
  for (const [whenDown, decision] of [[null], ["allow"], ["deny", "deny"]]) {
    if (whenDown)
      await team.api("PUT", "/api/policies/builtin", {
        source: `version: "1"\ndefault: allow\nwhen_down: ${whenDown}`,
      });
    expect(await list()).toBeUndefined();
    await team.kill();
    expect(await list()).toBe(decision);
    team = await team.restart();
  }
});
