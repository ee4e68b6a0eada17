import { expect, test } from "vitest";
import { ANYWHERE, pathsWrittenBy } from "../../src/agents/hooks/writes.ts";

const shell = (command) => pathsWrittenBy({ tool_name: "Bash", tool_input: { command } });

test.each([
  "git status --short && git diff",
  "rg -n 'a|b > c' src 2>/dev/null | head -20",
  "cd src; sed -n '1,80p' a.js\nls -la",
  'grep -rni "total(" .',
])("%j only reads", (command) => expect(shell(command)).toEqual([]));

test.each([
  "npm test",
  "cat a > b",
  "ls && rm a",
  'echo "$(make)"',
  "sed -n -i 1p a",
  "find . -name a -delete",
  "git diff --output=a",
  "catalog",
])("%j may write", (command) => expect(shell(command)).toEqual([ANYWHERE]));

test("an edit writes its file, a known reader nothing, and an unknown tool anything", () => {
  const by = (tool_name) => pathsWrittenBy({ tool_name, tool_input: { file_path: "a.js" } });
  expect(["Edit", "Read", "mcp__waybill__check_work", "mcp__files__move"].map(by)).toEqual([
    ["a.js"],
    [],
    [],
    [ANYWHERE],
  ]);
});
