import fc from "fast-check";
import { expect, test } from "vitest";
import { briefError } from "../../src/import/error-text.ts";
import { RecordSplitter } from "../../src/import/records.ts";
import { parseTime } from "../../src/import/time.ts";
import { intentOf } from "../../src/protocol/calls/intent.ts";
import { at, long, pick, read, T0 } from "../support/logs.mjs";

test("any values, in any layout and cut into any pieces, are read back, and a torn one costs no other", () => {
  const entry = fc.record({
    value: fc.dictionary(fc.string(), fc.jsonValue({ maxDepth: 2 })),
    indent: fc.constantFrom(0, 2),
    tear: fc.option(fc.nat(), { freq: 2 }),
  });
  fc.assert(
    fc.property(
      fc.array(entry),
      fc.constantFrom("\n", "\r\n", "\n\n"),
      fc.integer({ min: 1, max: 90 }),
      (entries, end, size) => {
        const texts = entries.map(({ value, indent, tear }) => {
          const whole = JSON.stringify(value, null, indent);
          const torn = tear !== null && !indent;
          return { torn, text: torn ? whole.slice(0, 1 + (tear % (whole.length - 1))) : whole };
        });
        // A value spread over lines cannot be told from the continuation of a torn one.
        const usable = texts.filter(
          ({ text }, n) => !text.includes("\n") || !texts.slice(0, n).some(({ torn }) => torn),
        );
        const text = `\uFEFF${usable.map(({ text }) => text).join("\n")}`.replaceAll("\n", end);
        const seen = [];
        const splitter = new RecordSplitter({
          record: (value) => seen.push(JSON.stringify(value)),
          torn: () => seen.push("torn"),
        });
        for (let start = 0; start < text.length; start += size) splitter.write(text.slice(start, start + size));
        splitter.end();
        expect(seen).toEqual(usable.map(({ torn, text }) => (torn ? "torn" : JSON.stringify(JSON.parse(text)))));
      },
    ),
    { seed: 4, numRuns: 500 },
  );
});

test.each([
  ["cd 'my dir' && TOKEN=\"a b\" git -C sub push origin main", "Bash:git push"],
  ["# note\nexport A=$(cat key); timeout 60 /usr/bin/python3 -m pytest -k x", "Bash:python3 pytest"],
  ['bash -lc "npm test 2>&1 | tail"', "Bash:npm test"],
  [["zsh", "-lc", "(cd core; go test ./...)"], "Bash:go test"],
  ["mise run lint 2>&1 | tail", "Bash:mise run lint"],
  ["npm run --silent test:unit -- hunter2", "Bash:npm run test:unit"],
  ["make -C hunter2 -j 4 check", "Bash:make check"],
  ["pnpm --filter hunter2 typecheck", "Bash:pnpm typecheck"],
  ["just deploy hunter2", "Bash:just deploy"],
  ["uv run ./hunter2.py", "Bash:uv run"],
  ["gh pr view hunter2", "Bash:gh pr view"],
  ["make fmt && make lint && git push", "Bash:make fmt && make lint"],
  ["git add . && git commit -m hunter2 && git push", "Bash:git add && git commit"],
  ["echo hunter2", "Bash:echo"],
  ["git hunter2 push", "Bash:git"],
  ["kubectl --token hunter2 get pods", "Bash:kubectl get"],
  ["sudo -u hunter2 ls", "Bash:sudo"],
  ["A=(hunter2 b); ls", "Bash"],
  ["A=$(echo $(x) hunter2) ls", "Bash"],
  [`A=\${B:-one hunter2 two} ls`, "Bash:ls"],
  ["source /dev/stdin <<END\nhunter2\nEND", "Bash"],
  ["A='unclosed hunter2", "Bash"],
])("the shell command %j is named %s", (command, name) => expect(intentOf("Bash", { command }).name).toBe(name));

test("times are read with their zone, and never guessed", () => {
  for (const text of [
    `${T0}`,
    `${T0 / 1000}`,
    "2026-01-31 10:30:00+01",
    "2026-01-31t09:30z",
    "Sat, 31 Jan 2026 09:30:00 GMT",
  ]) {
    expect(parseTime(text)).toBe(T0);
  }
  expect(() => parseTime("2026-01-31T09:30:00")).toThrow("no time zone");
  expect(() => parseTime("01/02/2026 09:30 UTC")).toThrow("which is the day");
  expect(() => parseTime("2026-02-30T09:30:00Z")).toThrow("not a date");
  expect(() => parseTime("46053")).toThrow("neither epoch");
});

test("an error keeps its telling line, without secrets or quoted input", () => {
  const noise = "compiling a module\n".repeat(400);
  expect(briefError(`Exit code 2\n${noise}a.c:1: error: bad ghp_${"a".repeat(30)}\n${noise}`)).toBe(
    "Exit code 2\na.c:1: error: bad [masked]",
  );
  expect(briefError("<tool_use_error>String to replace not found in file.\nString: private</tool_use_error>")).toBe(
    "String to replace not found in file.",
  );
});

test("a transcript keeps call order, sub-agents, refusals and missing results", () => {
  const line = (seconds, block, more) => ({
    type: "user",
    sessionId: "s",
    timestamp: at(seconds),
    message: { content: [block] },
    ...more,
  });
  const use = (seconds, name, more) => line(seconds, { type: "tool_use", id: long(name), name }, more);
  const result = (seconds, name, content, is_error) =>
    line(seconds, { type: "tool_result", tool_use_id: long(name), content, is_error });
  const { calls, skipped } = read([
    { type: "summary", leafUuid: "x" },
    use(5, "Read"),
    use(3, "Edit"),
    result(6, "Edit", [{ type: "text", text: "File does not exist." }], true),
    result(7, "Read", "Error: private contents"),
    use(8, "Write"),
    result(9, "Write", "The user doesn't want to proceed with this tool use. They said: private", true),
    use(10, "Grep", { isSidechain: true, agentId: "a" }),
    use(11, "Glob", { isSidechain: true, uuid: "u1", parentUuid: null }),
    use(12, "LS", { isSidechain: true, uuid: "u2", parentUuid: "u1" }),
    { surprise: 1 },
  ]);
  expect(pick(calls, "sessionId", "toolName", "resultStatus", "position", "timestamp", "error")).toEqual([
    ["s", "Edit", "error", 1, T0 + 5000, "File does not exist."],
    ["s", "Read", "success", 0, T0 + 5000, undefined],
    ["s", "Write", "refused", 2, T0 + 8000, undefined],
    ["s:a", "Grep", "partial", 0, T0 + 10_000, undefined],
    ["s:u1", "Glob", "partial", 0, T0 + 11_000, undefined],
    ["s:u1", "LS", "partial", 1, T0 + 12_000, undefined],
  ]);
  expect(skipped).toEqual([expect.stringMatching(/^11: not a record of a known format/)]);
});

test("a Codex status comes from the header or metadata, not from what was printed", () => {
  const outputs = [
    "Wall time: 1 seconds\nProcess running with session ID 4\nOutput:\nProcess exited with code 1",
    "Exit code: 2\nOutput:\nboom",
    JSON.stringify({ output: "bang", metadata: { exit_code: 1 } }),
    [{ text: "Script failed\nOutput:\n" }, { text: "crash" }],
    "exec command rejected by user",
  ];
  const { calls } = read([
    { type: "session_meta", payload: { id: "s", timestamp: at(0) } },
    ...outputs.flatMap((output, n) => [
      {
        type: "response_item",
        payload: { type: "function_call", name: "exec_command", arguments: '{"cmd":"ls x"}', call_id: `c${n}` },
      },
      { type: "response_item", payload: { type: "function_call_output", call_id: `c${n}`, output } },
    ]),
  ]);
  expect(pick(calls, "resultStatus", "error")).toEqual([
    ["error", "Exit code 2\nboom"],
    ["error", "Exit code 1\nbang"],
    ["error", "crash"],
    ["refused", undefined],
    ["partial", undefined],
  ]);
  expect(new Set(calls.map(({ id }) => id)).size).toBe(5);
  expect(calls[0].toolName).toBe("exec_command:ls");
});

test("a message list may reuse ids, and keeps its calls' identities as it grows", () => {
  const turn = (content) => [
    { role: "assistant", tool_calls: [{ id: long("same"), function: { name: "book" } }] },
    { role: "tool", tool_call_id: long("same"), content },
  ];
  const { calls } = read(JSON.stringify([...turn("Error: full"), ...turn("done")], null, 1));
  expect(pick(calls, "resultStatus", "position")).toEqual([
    ["error", 0],
    ["success", 1],
  ]);
  expect(calls[0].id).not.toBe(calls[1].id);
  expect(read([{ messages: turn("Error: full") }]).calls).toEqual([calls[0]]);
});

test("call lines: repeats are distinct, two files of a session do not collide, and spelling changes nothing", () => {
  const lines = (...tools) => tools.map((toolName) => ({ sessionId: "s", toolName }));
  const timed = { sessionId: "s", toolName: "a", timestamp: T0 };
  const ids = [lines("a", "a", "b"), lines("b", "a"), [timed, timed]].flatMap((file) =>
    read(file).calls.map(({ id }) => id),
  );
  expect(new Set(ids).size).toBe(7);
  const untidy = `\uFEFF\r\n{}\r\n{"timestamp":"${at(0)}","TOOLNAME":"a","session_id":"s","resultStatus":"Success"}\r\n`;
  expect(read([{ ...timed, toolName: "\u001b[32me\u0301\u001b[0m\u0000" }])).toEqual(
    read([{ ...timed, toolName: "\u00e9" }]),
  );
  expect(read(untidy)).toEqual(read([timed]));
  expect(
    read([
      { ...timed, resultStatus: "meh" },
      { ...timed, toolName: "x".repeat(201) },
      { sessionId: "s", succeeded: false },
    ]),
  ).toEqual({
    calls: [],
    usage: [],
    outcomes: [{ sessionId: "s", succeeded: false }],
    skipped: [expect.stringContaining('1: resultStatus is "meh"'), expect.stringContaining("2: toolName is longer")],
  });
});

test("a Gemini CLI chat gives each call once, when it has ended, though its message is written again", () => {
  const call = (id, status, response = {}) => ({
    id,
    name: "run_shell_command",
    args: { command: "make lint" },
    status,
    timestamp: at(1),
    result: [{ functionResponse: { response } }],
  });
  const failed = call("a", "error", { error: "No rule" });
  const { calls, skipped } = read([
    { sessionId: "s", projectHash: "p" },
    { type: "gemini", toolCalls: [call("a", "executing")] },
    { type: "gemini", toolCalls: [failed, call("b", "scheduled")] },
    { type: "gemini", toolCalls: [failed, call("b", "success", { output: "Output: ok" }), call("c", "cancelled")] },
  ]);
  expect(pick(calls, "toolName", "resultStatus", "error")).toEqual([
    ["run_shell_command:make lint", "error", "No rule"],
    ["run_shell_command:make lint", "success", undefined],
    ["run_shell_command:make lint", "refused", undefined],
  ]);
  expect([new Set(calls.map(({ id }) => id)).size, skipped]).toEqual([3, []]);
});
