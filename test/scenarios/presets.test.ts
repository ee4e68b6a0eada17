import { chmodSync } from "node:fs";
import { delimiter } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { BROKEN_GUARD, CODE, GUARD, UNGUARDED } from "../support/hooks.mjs";
import { CLI, linesOf, Sandbox } from "../support/sandbox.mjs";
import { shopRepo } from "../support/shop.mjs";

// Stand-ins for Claude Code and Cursor, which print the results that their makers document.
const STAND_IN = `#!/usr/bin/env node
const fs = require("fs");
const [script, log] = ["script.json", "calls"].map((name) => process.env.HOME + "/" + name);
const [step, ...rest] = JSON.parse(fs.readFileSync(script));
fs.writeFileSync(script, JSON.stringify(rest));
fs.appendFileSync(log, JSON.stringify(process.argv.slice(2)) + "\\n");
if (step.code) fs.writeFileSync("${CODE}", step.code);
if (step.shell) require("child_process").execSync(step.shell);
console.log(JSON.stringify({ type: "result", subtype: "success", is_error: false, result: "Done", session_id: "s-1", ...step.result }));
process.exitCode = step.exit;
`;

const sandbox = new Sandbox();
beforeAll(async () => {
  for (const name of ["claude", "agent"]) chmodSync(sandbox.write(`bin/${name}`, STAND_IN), 0o755);
  sandbox.env.PATH = [sandbox.path("bin"), sandbox.env.PATH].join(delimiter);
  await sandbox.up({ data: "home/.local/state/waybill/data" });
});
afterAll(() => sandbox.close());

const has = (text) => expect.stringContaining(text);
const costing = (total_cost_usd) => ({
  total_cost_usd,
  usage: { input_tokens: 10, cache_read_input_tokens: 90, output_tokens: 5 },
});
const DENIED = { permission_denials: [{ tool_name: "Bash", tool_input: { command: "npm install left-pad" } }] };

async function run(agent, ...steps) {
  const repo = shopRepo(sandbox, { config: { agent, allow: ["npm test *"] }, files: { [CODE]: UNGUARDED } });
  sandbox.write("home/script.json", steps);
  const log = sandbox.write("home/calls", "");
  const { json } = await sandbox.cli(["run", "Guard", "--mode", "autonomous", "--json"], { cwd: repo.dir });
  return { ...json(), calls: linesOf(log).map((line) => JSON.parse(line).join(" ")) };
}

test("Claude Code may run the tests, resumes its session, and has what is left of its budget", async () => {
  const done = await run(
    { use: "claude", maxCostUsd: 2 },
    { code: BROKEN_GUARD, result: costing(0.5) },
    { code: GUARD, result: costing(0.25) },
  );
  expect(done).toMatchObject({
    attempt: 2,
    verification: { verified: true },
    usage: { inputTokens: 200, outputTokens: 10, costUsd: 0.75 },
  });
  expect(done.calls).toEqual([
    expect.stringMatching(
      /acceptEdits --max-budget-usd 2.0000 --add-dir \S+ --allowedTools Bash\(npm test \*\) .*Bash\(node --test \*\)/,
    ),
    has("--resume s-1 --max-budget-usd 1.5000"),
  ]);
});

test("what it did before its budget ran out is checked, and it is not called again", async () => {
  const result = { ...costing(1.1), subtype: "error_max_budget_usd", is_error: true };
  expect(await run({ use: "claude", maxCostUsd: 1 }, { code: BROKEN_GUARD, result, exit: 1 })).toMatchObject({
    status: "failed",
    summary: expect.stringMatching(/adds.*has cost \$1\.10/),
  });
});

test.each([
  { is_error: true, result: "API Error: Rate limit reached" },
  { result: "Claude AI usage limit reached|1767225600" },
  { result: "You've hit your limit · resets 3pm" },
])("a limit with exit 0 pauses the run: $result", async (result) => {
  expect(await run({ use: "claude" }, { result })).toMatchObject({
    status: "paused",
    attempt: 1,
    next: { instruction: has(result.result) },
  });
});

test("a refused permission asks for a person, unless the work is done regardless", async () => {
  const asked = {
    status: "needs_attention",
    attempt: 1,
    summary: has("refused permission for Bash(npm install left-pad)"),
  };
  expect(await run({ use: "claude" }, { code: BROKEN_GUARD, result: DENIED })).toMatchObject(asked);
  expect(await run({ use: "claude" }, { result: DENIED })).toMatchObject(asked);
  const result = { ...DENIED, result: "I added a rate limit." };
  expect((await run({ use: "claude" }, { code: GUARD, result })).verification.verified).toBe(true);
});

test("Cursor resumes its session, reports no usage, and can hand over", async () => {
  expect(
    await run({ use: "cursor" }, { code: BROKEN_GUARD }, { shell: `node ${CLI} handover "No spec"` }),
  ).toMatchObject({
    status: "needs_attention",
    handover: "No spec",
    usage: { inputTokens: null, outputTokens: null, costUsd: null },
    calls: ["-p --force --trust --output-format json", has("--resume s-1")],
  });
});

test.each([
  [{ use: "codex", maxCostUsd: 1 }, "only claude reports a cost"],
  [{ use: "aider" }, "one of claude, codex"],
])("the preset %j is refused", async (agent, cause) => {
  const repo = shopRepo(sandbox, { config: { agent } });
  expect((await sandbox.check(repo)).stderr).toContain(cause);
});
