import { afterAll, expect, onTestFinished, test, vi } from "vitest";
import { at, long, pick, read } from "../support/logs.mjs";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

const claude = (type, seconds, message, more = {}) => ({
  type,
  sessionId: "s",
  cwd: "/gone/shop/.worktrees/2",
  timestamp: at(seconds),
  message,
  ...more,
});
const use = (seconds, id, name, input) =>
  claude("assistant", seconds, { model: "m", content: [{ type: "tool_use", id: long(id), name, input }] });
const result = (seconds, id, content = "ok", is_error = false) =>
  claude("user", seconds, { content: [{ type: "tool_result", tool_use_id: long(id), content, is_error }] });
const progress = (data, more) => ({ type: "progress", sessionId: "s", data, ...more });

test("a sub-agent's calls and tokens are read from progress records, and a result with no call is counted", () => {
  const usage = {
    input_tokens: 1,
    output_tokens: 2,
    cache_creation_input_tokens: 30,
    cache_creation: { ephemeral_1h_input_tokens: 10 },
  };
  const inner = [use(2, "b", "Read"), claude("assistant", 2, { id: "msg", model: "small", usage }), result(3, "b")];
  const found = read([
    use(1, "a", "Task"),
    ...inner.map((message) => progress({ type: "agent_progress", agentId: "x", message })),
    result(9, "a"),
    result(9, "lost"),
  ]);
  expect(pick(found.calls, "sessionId", "toolName", "repo", "agent", "model")).toEqual([
    ["s:x", "Read", "shop", "claude", "m"],
    ["s", "Task", "shop", "claude", "m"],
  ]);
  expect(found.usage).toMatchObject([
    { id: "msg", sessionId: "s:x", model: "small", cacheWrite: 20, cacheWrite1h: 10 },
  ]);
  expect(found.skipped).toEqual([expect.stringMatching(/^6: a result whose call/)]);
});

test("a result that is written before its call is still that call's", () => {
  const { calls, skipped } = read([result(2, "a", "File does not exist.", true), use(1, "a", "Read")]);
  expect([pick(calls, "resultStatus", "durationMs"), skipped]).toEqual([[["error", 1000]], []]);
});

test.each([
  "/Users/gone/conductor/workspaces/shop/houston",
  "/Users/gone/worktrees/shop/feat/cart",
  "/home/gone/.codex/worktrees/1a2b/shop",
  "/home/gone/.cursor/worktrees/shop/abc",
  "/home/gone/shop/.claude/worktrees/cart",
  "/home/gone/shop/worktrees/cart",
  "/home/gone/shop-worktrees/cart",
  "C:\\Users\\gone\\src\\Shop.worktrees\\cart",
])("the worktree %s of another machine is of the repository shop", (cwd) =>
  expect(read([{ ...use(1, "a", "Read"), cwd }]).calls[0].repo).toBe("shop"),
);

test("an edit that accepting edits would not cover is marked", () => {
  const paths = ["src/a.ts", "/gone/.zshrc", ".claude/settings.json"];
  const { calls } = read(paths.map((file_path, at) => use(at, `e${at}x`, "Edit", { file_path })));
  expect(calls.map(({ harmless }) => harmless)).toEqual([undefined, false, false]);
});

test("a wait is counted once, and only where the log tells it from running", () => {
  const test = { command: "npm test" };
  const { calls } = read([
    ...[use(0, "a", "Edit"), use(10, "b", "Edit"), result(70, "a"), result(71, "b")],
    ...[use(80, "c", "Bash", test), result(200, "c")],
    use(210, "d", "Bash", test),
    progress({ type: "bash_progress", elapsedTimeSeconds: 19 }, { parentToolUseID: long("d"), timestamp: at(260) }),
    result(290, "d"),
    // Its reports may come after its result, or never.
    ...[use(300, "e", "Bash", test), result(400, "e")],
    ...[
      use(400, "f", "Bash", { command: "git status" }),
      use(400, "g", "Bash", test),
      result(460, "f"),
      result(460, "g"),
    ],
  ]);
  expect(calls.map(({ waitedMs }) => waitedMs)).toEqual([
    60_000,
    0,
    undefined,
    30_000,
    undefined,
    undefined,
    undefined,
  ]);
});

test("nothing waits for a person whom the agent need not ask", () => {
  const waits = (log) => read(log).calls.map(({ waitedMs }) => waitedMs);
  const steps = ["Edit", "Read", "AskUserQuestion"].flatMap((tool, n) => [
    use(60 * n, tool, tool),
    result(60 * n + 30, tool),
  ]);
  const under = (permissionMode) => waits([claude("user", 0, { content: "Go" }, { permissionMode }), ...steps]);
  expect(under("acceptEdits")).toEqual([0, 30_000, 30_000]);
  expect(under("bypassPermissions")).toEqual([0, 0, 30_000]);
  const status = [
    call("a", "exec_command", { cmd: "git status" }),
    output("a", "Wall time: 0 seconds\nProcess exited with code 0", 30),
  ];
  for (const [approval_policy, waited] of [
    ["never", 0],
    ["untrusted", 30_000],
  ])
    expect(waits([meta("s"), codex("turn_context", { approval_policy }), ...status])).toEqual([waited]);
});

test("of a success, only a program's failure to start is sent", () => {
  const log = ["1 failed", "python: No module named pytest"].flatMap((text, n) => [
    use(n, `c${n}`, "Bash", { command: "python -m pytest | tail" }),
    result(n, `c${n}`, text),
  ]);
  expect(pick(read(log).calls, "kind", "error")).toEqual([
    ["check", undefined],
    ["environment", "python: No module named pytest"],
  ]);
});

test("a check is a rerun only if nothing can have changed since", () => {
  const steps = [
    "npm test | tail",
    "git diff",
    "npm test 2>&1 | grep FAIL",
    "npm test -- a",
    "sed -i s/a/b/ x",
    "npm test",
    "",
    "npm test",
  ];
  const { calls } = read(
    steps.flatMap((command, n) =>
      command ? [use(n, `c${n}`, "Bash", { command }), result(n, `c${n}`)] : claude("user", n, { content: "Again" }),
    ),
  );
  expect(calls.map(({ rerun }) => Boolean(rerun))).toEqual([false, false, true, false, false, false, false]);
});

test("a repository on this machine is named by its remote, and a failed call's path is kept only if asked", () => {
  const repo = sandbox.repo("clone", { "src/a.js": "" });
  repo.git("remote", "add", "origin", "git@example.com:team/shop.git");
  const log = [
    ["src/b.js", true],
    ["../secret", true],
    ["src/a.js", false],
  ]
    .flatMap(([path, failed], n) => [
      use(n, `p${n}`, "Read", { file_path: `${repo.dir}/${path}` }),
      result(n, `p${n}`, "No", failed),
    ])
    .map((line) => ({ ...line, cwd: `${repo.dir}/src` }));
  expect(pick(read(log).calls, "repo", "path")).toEqual(Array(3).fill(["shop", undefined]));
  vi.stubEnv("WAYBILL_KEEP_PATHS", "1");
  onTestFinished(() => vi.unstubAllEnvs());
  expect(read(log).calls.map(({ path }) => path)).toEqual(["src/b.js", undefined, undefined]);
});

const codex = (type, payload, seconds = 0) => ({ type, timestamp: at(seconds), payload });
const meta = (id, more) =>
  codex("session_meta", { id, cwd: "/gone/x", git: { repository_url: "https://example.com/team/shop" }, ...more });
const call = (id, name, input, more) =>
  codex("response_item", { type: "function_call", call_id: long(id), name, arguments: JSON.stringify(input), ...more });
const output = (id, text, seconds) =>
  codex("response_item", { type: "function_call_output", call_id: long(id), output: text }, seconds);

test("Codex: a slow command keeps its own failure, and an MCP call its namespace and failure", () => {
  const running = "Wall time: 1 seconds\nProcess running with session ID 7\nOutput:\n";
  const { calls, skipped } = read([
    ...[meta("s"), codex("turn_context", { model: "m" })],
    ...[call("a", "exec_command", { cmd: "go test ./..." }), output("a", `${running}--- FAIL: TestA`, 1)],
    ...[call("b", "write_stdin", { session_id: 7 }), output("b", running, 2)],
    ...[
      call("c", "write_stdin", { session_id: 7 }),
      output("c", "Wall time: 1 seconds\nProcess exited with code 1\nOutput:\n", 40),
    ],
    call("d", "search", {}, { namespace: "mcp__docs" }),
    codex("event_msg", {
      type: "mcp_tool_call_end",
      call_id: long("d"),
      result: { Ok: { isError: true, content: [{ text: "Quota" }] } },
    }),
    output("d", "Wall time: 1 seconds\nOutput:\n[]"),
    call("e", "search", {}, { namespace: "mcp__web__" }),
    codex("event_msg", {
      type: "item_completed",
      item: { type: "McpToolCall", id: long("e"), status: "failed", error: { message: "Down" } },
    }),
    output("e", "Wall time: 1 seconds\nOutput:\n[]"),
    codex("response_item", { type: "web_search_call", status: "completed" }),
  ]);
  expect(
    pick(
      calls.toSorted((a, b) => a.position - b.position),
      "toolName",
      "resultStatus",
      "kind",
    ),
  ).toEqual([
    ["exec_command:go test", "error", "check"],
    ["write_stdin", "success", undefined],
    ["write_stdin", "success", undefined],
    ["mcp__docs__search", "error", "tool"],
    ["mcp__web__search", "error", "tool"],
    ["web_search", "success", undefined],
  ]);
  expect(calls[2]).toMatchObject({ durationMs: 40_000, repo: "shop", agent: "codex", model: "m" });
  expect(skipped).toEqual([]);
});

test("Codex: a repeated count of tokens, and one that a fork copies, has one id", () => {
  const last_token_usage = { input_tokens: 100, cached_input_tokens: 60, output_tokens: 5 };
  const count = (total) =>
    codex("event_msg", { type: "token_count", info: { total_token_usage: { input_tokens: total }, last_token_usage } });
  const usage = [
    [meta("a"), count(100), count(100)],
    [meta("b", { forked_from_id: "a" }), meta("a"), count(100), count(200)],
  ].flatMap((log) => read(log).usage);
  expect(new Set(usage.map(({ id }) => id)).size).toBe(2);
  expect(usage.at(-1)).toMatchObject({ sessionId: "b", input: 40, cacheRead: 60, output: 5 });
});

test("Gemini CLI: a whole-file chat gives its calls, tokens, repository and parent", () => {
  sandbox.write("gemini/project/.project_root", "/gone/shop\n");
  const failed = {
    id: "a",
    name: "run_shell_command",
    args: { command: "make" },
    status: "success",
    result: [{ functionResponse: { response: { output: "Output: no\nExit Code: 2" } } }],
  };
  const tokens = { input: 100, cached: 60, output: 5, thoughts: 7 };
  const messages = [
    {
      id: "1",
      type: "gemini",
      model: "m",
      tokens,
      toolCalls: [failed, { id: "b", name: "glob", status: "executing" }],
    },
  ];
  const { calls, usage } = read(
    JSON.stringify({ sessionId: "s", projectHash: "p", messages }, null, 2),
    sandbox.path("gemini/project/chats/parent/s.json"),
  );
  expect(pick(calls, "sessionId", "resultStatus", "repo")).toEqual([
    ["parent:s", "error", "shop"],
    ["parent:s", "partial", "shop"],
  ]);
  expect(usage).toMatchObject([{ input: 40, cacheRead: 60, output: 12, agent: "gemini" }]);
});

const copilot = (type, data, seconds = 0) => ({ type, data, id: type, timestamp: at(seconds) });
const START = copilot("session.start", { sessionId: "s", context: { cwd: "/gone/x", repository: "team/shop" } });

test("Copilot CLI: exit codes, slow commands, refusals, MCP tools and sub-agents", () => {
  const pair = (id, start, end) => [
    copilot("tool.execution_start", { toolCallId: id, ...start }),
    copilot("tool.execution_complete", { toolCallId: id, success: true, ...end }),
  ];
  const { calls, skipped } = read([
    START,
    ...pair(
      "a",
      { toolName: "bash", arguments: { command: "npm test" } },
      { result: { content: "<command with shellId: 3 is still running after 60 seconds.>" } },
    ),
    ...pair(
      "b",
      { toolName: "read_bash", arguments: { shellId: "3" } },
      { result: { content: "1 failing\n<exited with exit code 1>" } },
    ),
    ...pair("c", { toolName: "view", parentToolCallId: "t" }, { result: { content: "<exited with exit code 1>" } }),
    ...pair(
      "d",
      { toolName: "x-y", mcpServerName: "x", mcpToolName: "y" },
      { success: false, error: { code: "rejected" } },
    ),
  ]);
  expect(pick(calls, "sessionId", "toolName", "resultStatus", "repo")).toEqual([
    ["s", "read_bash", "success", "shop"],
    ["s", "bash:npm test", "error", "shop"],
    ["s:t", "view", "success", "shop"],
    ["s", "mcp__x__y", "refused", "shop"],
  ]);
  expect(skipped).toEqual([]);
});

test.each([
  ["counts on", 30],
  ["starts again", 20],
])("Copilot CLI: tokens are counted once when a resumed session %s", (_, second) => {
  const turn = (said, total) => [
    copilot("assistant.message", { outputTokens: said }),
    copilot("session.shutdown", { modelMetrics: { m: { usage: { outputTokens: total } } } }, said),
  ];
  expect(read([START, ...turn(10, 10), ...turn(20, second)]).usage.map(({ output }) => output)).toEqual([10, 20]);
});
