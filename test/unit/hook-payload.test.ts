import { expect, test } from "vitest";
import { blocksBefore, decideStop, NO_BLOCKS } from "../../src/agents/hooks/blocks.ts";
import { eventOf } from "../../src/agents/hooks/event.ts";
import { endingOf } from "../../src/import/formats/hook-payload.ts";

const AFTER = { hook_event_name: "PostToolUse", session_id: "s" };
const CURSOR = { hook_event_name: "postToolUse", conversation_id: "c", cursor_version: "2" };
const COPILOT = { ...AFTER, timestamp: "2026-01-01T00:00:00Z" };
const gemini = (tool_response) => ({ hook_event_name: "AfterTool", session_id: "s", tool_response });

test.each([
  ["claude", "success", { ...AFTER, tool_response: { stdout: "Error: only text" } }],
  ["claude", "error", { ...AFTER, hook_event_name: "PostToolUseFailure", error: "No" }],
  ["claude", "refused", { ...AFTER, hook_event_name: "PostToolUseFailure", is_interrupt: true }],
  ["cursor", "success", { ...CURSOR, tool_output: '{"exitCode":0}' }],
  ["cursor", "error", { ...CURSOR, tool_output: '{"exitCode":1}' }],
  [
    "cursor",
    "error",
    { ...CURSOR, hook_event_name: "postToolUseFailure", error_message: "No", failure_type: "timeout" },
  ],
  ["cursor", "refused", { ...CURSOR, hook_event_name: "postToolUseFailure", failure_type: "permission_denied" }],
  ["copilot", "success", { ...COPILOT, tool_result: { result_type: "success" } }],
  ["copilot", "error", { ...COPILOT, tool_result: { result_type: "failure" } }],
  ["codex", "unknown", { ...AFTER, turn_id: "t", tool_response: "ls: cannot access" }],
  [
    "gemini",
    "error",
    gemini({
      llmContent: "<untrusted_context>\nOutput: no\nExit Code: 3\nProcess Group PGID: 1\n</untrusted_context>",
    }),
  ],
  ["gemini", "success", gemini({ llmContent: "Output: a\nExit Code: 3\nis what it printed\nProcess Group PGID: 1" })],
  ["gemini", "error", gemini({ error: { message: "No" } })],
])("a payload of %s says %s", (sender, status, payload) => {
  expect([eventOf(payload, "claude").sender, endingOf(payload).status]).toEqual([sender, status]);
});

const failing = { status: "failed", verification: { newFailures: ["adds"], causes: [] } };
const surviving = (...paths) => ({
  status: "completed",
  verification: { causes: [], proof: { level: "proven", suspects: [], survivors: paths.map((path) => ({ path })) } },
});

/** What each stop is blocked for. A "prompt" is a person's. */
function stops(steps, { followsBlock = false } = {}) {
  let blocks = NO_BLOCKS;
  return steps.flatMap((step) => {
    if (step === "prompt") blocks = { ...blocks, promptedSince: true };
    if (step === "prompt") return [];
    const decided = decideStop(step, blocksBefore(blocks, { followsBlock }));
    ({ blocks } = decided);
    return decided.concerns.join() || "go";
  });
}

test("blocks are counted though the agent never says that it was sent back, or passes each on as a prompt", () => {
  const counted = ["failure", "failure", "failure", "go"];
  expect(stops(Array(4).fill(failing))).toEqual(counted);
  expect(stops(Array(4).fill(["prompt", failing]).flat(), { followsBlock: true })).toEqual(counted);
  expect(stops([failing, failing, failing, "prompt", failing]).at(-1)).toBe("failure");
});

test("untested lines block once a turn, and in a later turn only if there are more", () => {
  const [one, two] = [surviving("a"), surviving("a", "a")];
  expect(stops([one, two, "prompt", two, "prompt", surviving("b")])).toEqual(["untested", "go", "go", "untested"]);
});
