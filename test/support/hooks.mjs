import { spawn } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { text } from "node:stream/consumers";

export const CODE = "src/total.js";
export const TESTS = "test/total.test.js";
const SUM = "prices.reduce((sum, price) => sum + price, 0)";

/** The shop's code with a new guard: broken, then mended, and a test that needs the guard. */
export const BROKEN_GUARD = `export function total(prices) {\n  if (prices) return 0;\n  return ${SUM};\n}\n`;
export const GUARD = BROKEN_GUARD.replace("if (prices)", "if (!prices)");
export const UNGUARDED = `export function total(prices) {\n  return ${SUM};\n}\n`;
export const GUARD_TEST = 'test("takes nothing", () => assert.equal(total(), 0));\n';

/** Runs a shell command with a payload, as an agent runs a hook, and gives its answer. */
export async function runHook(command, payload, options) {
  const child = spawn("/bin/sh", ["-c", command], options);
  child.stdin.end(JSON.stringify(payload));
  const [stdout, [code]] = await Promise.all([text(child.stdout), once(child, "exit")]);
  if (code !== 0) throw new Error(`The hook exited with ${code}.`);
  return stdout ? JSON.parse(stdout) : {};
}

/** A session of Claude Code, by its documented payloads and the commands that `waybill setup` wrote for `repo`. */
export function claudeSession(sandbox, repo, { cwd = repo.dir, env = {}, edit = (command) => command } = {}) {
  const { hooks } = JSON.parse(readFileSync(join(repo.dir, ".claude/settings.local.json"), "utf8"));
  const id = randomUUID();
  const common = { session_id: id, transcript_path: sandbox.path(`${id}.jsonl`), cwd, permission_mode: "default" };
  const fire = (event, more = {}) =>
    runHook(
      edit(hooks[event].at(-1).hooks[0].command),
      { ...common, hook_event_name: event, ...more },
      { cwd, env: { ...sandbox.env, ...env } },
    );
  let wasBlocked = false;
  return {
    id,
    fire,
    start: () => fire("SessionStart", { source: "startup" }),
    prompt(prompt = "Go on") {
      wasBlocked = false;
      return fire("UserPromptSubmit", { prompt });
    },
    async stop() {
      const answer = await fire("Stop", { stop_hook_active: wasBlocked, last_assistant_message: "Done." });
      wasBlocked = answer.decision === "block";
      return answer;
    },
  };
}

/** A session of Cursor, by its documented payloads. */
export function cursorSession(sandbox, repo) {
  const { hooks } = JSON.parse(readFileSync(join(sandbox.env.HOME, ".cursor/hooks.json"), "utf8"));
  const id = randomUUID();
  const common = { conversation_id: id, generation_id: "g", cursor_version: "2.4.0", workspace_roots: [repo.dir] };
  const payloadOf = (event, more) => ({ ...common, hook_event_name: event, ...more });
  const options = { cwd: join(sandbox.env.HOME, ".cursor"), env: sandbox.env };
  const fire = (event, more = {}) => runHook(hooks[event].at(-1).command, payloadOf(event, more), options);
  let loops = 0;
  return {
    id,
    fire,
    payloadOf,
    start: () => fire("sessionStart", { session_id: id, is_background_agent: false }),
    prompt: (prompt = "Go on") => fire("beforeSubmitPrompt", { prompt, attachments: [] }),
    async stop() {
      const { followup_message: reason } = await fire("stop", { status: "completed", loop_count: loops });
      loops = reason ? loops + 1 : 0;
      if (reason) await fire("beforeSubmitPrompt", { prompt: reason, attachments: [] });
      return reason ? { decision: "block", reason } : {};
    },
  };
}
