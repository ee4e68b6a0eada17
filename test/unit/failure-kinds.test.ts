import { expect, test } from "vitest";
import { briefError } from "../../src/import/error-text.ts";
import { failureKindOf } from "../../src/protocol/calls/failure-kind.ts";
import { intentOf } from "../../src/protocol/calls/intent.ts";
import { ruleIn } from "../../src/protocol/calls/lint-rules.ts";

const intent = (call) => (/^[A-Z]\w+$/.test(call) ? intentOf(call, {}) : intentOf("Bash", { command: call }));

test.each([
  ["Read", "error", "File does not exist.", "tool"],
  ["Edit", "error", "<tool_use_error>Sibling tool call errored</tool_use_error>", "cancelled"],
  ["Edit", "refused", undefined, "refusal"],
  ["Grep", "error", "ENOENT: no such file or directory, posix_spawn '/opt/agent'", "environment"],
  ["Grep", "success", "No files found", "no_match"],
  ["Read", "success", "--- FAIL: TestA", undefined],
  ["rg needle src", "error", "Exit code 1", "no_match"],
  ["rg needle src", "error", "Exit code 2\nrg: src: No such file or directory", "tool"],
  ["grep -r needle . | head", "success", "", "no_match"],
  ["go test ./...", "error", "Exit code 1\ndial: ECONNREFUSED\n--- FAIL: TestA (0.1s)", "check"],
  ["go test ./... 2>&1 | tail -5", "success", "FAIL\texample/a\t0.1s\nFAIL", "check"],
  ["go test ./... 2>&1 | tail -5", "success", "ok\texample/a\t0.1s", undefined],
  ["npx vitest run | tail", "success", " Tests  \u001b[31m2 failed\u001b[39m | 9 passed (11)", "check"],
  ["pytest -q | tail -1", "success", "1 failed, 4 passed in 0.2s", "check"],
  ["pytest -q | tail -1", "success", "===== 3 failed in 0.21s =====", "check"],
  ["pytest -q | tail -1", "success", "4 passed, 1 xfailed in 0.2s", undefined],
  ["cargo test | tail", "success", "test result: ok. 5 passed; 0 failed", undefined],
  ["npm test | tail", "success", "✓ retries 3 failed uploads\n9 passing", undefined],
  ["npx tsc | head", "success", "a.ts(1,7): error TS2322: Type 'x' is wrong", "check"],
  ["bun run test", "success", "FAIL is only logged\n 5 pass\n 0 fail", undefined],
  ["bun test | tail", "success", "error: Item 3 failed\n 5 pass\n 0 fail", undefined],
  ["bun test | tail", "success", " 5 pass\n 2 fail", "check"],
  ["git commit", "error", "Exit code 1\nhusky - pre-commit script failed (code 1)", "check"],
  ["git commit", "error", "Exit code 128\nerror: 1Password: failed to fill whole buffer", "environment"],
  ["command -v jq", "error", "Exit code 1", "no_match"],
  ["rg a && rg b", "error", "Exit code 1\nsrc/a.ts:1:const a", "no_match"],
  ["cd gone && rg b", "error", "Exit code 1\n(eval):cd:1: no such file or directory: gone", "tool"],
  ["python -m pytest | tail", "success", "/usr/bin/python: No module named pytest", "environment"],
  ["uv run pytest | tail", "success", "error: Failed to spawn: `pytest`", "environment"],
  ["pyright | tail -1 && pytest", "success", "3 errors, 0 warnings\n4 passed", "check"],
  ["python a.py", "error", "Exit code 1\nFileNotFoundError: a.log", "tool"],
  ["cat ci.log | tail", "success", "--- FAIL: TestA", undefined],
  ["npm run lint", "error", 'Exit code 1\nnpm error Missing script: "lint"', "tool"],
  ["npm run lint", "error", "Exit code 127\nsh: 1: eslint: not found", "environment"],
  ["npm test", "error", "Command timed out after 2m 0s", "tool"],
  ["git show x | head", "success", "fatal: bad revision 'x'", "tool"],
  ["go build ./... 2>&1 | head", "success", "a/b.go:9:2: undefined: x", "check"],
  ["bun test 2>&1 | grep fail", "success", "(fail) adds [1ms]", "check"],
  ["bun verify 2>&1 | tail", "success", "@shop/api:test: 2 tests failed:", "check"],
  ["bun run lint:fix 2>&1 | tail", "success", 'error: script "lint:fix" exited with code 1', "check"],
  ["cargo test-sbf 2>&1 | tail", "success", "test result: FAILED. 0 passed; 1 failed", "check"],
  ["uv run tox | tail", "success", "  lint: FAIL code 1 (8 seconds)", "check"],
  ["Rscript -e 'devtools::test()' 2>&1 | tail", "success", "[ FAIL 1 | WARN 0 | PASS 8 ]", "check"],
  ["Rscript -e 'devtools::test()' 2>&1 | tail", "success", "[ FAIL 0 | WARN 0 | PASS 8 ]", undefined],
  ["doppler run -- bun test 2>&1 | tail", "success", " 2 pass\n 1 fail", "check"],
  ["gh run view 7 --log 2>&1 | tail", "success", "--- FAIL: TestA", undefined],
  ["npm run build 2>&1 | tail", "success", 'npm error Missing script: "build"', "tool"],
  ["pkill app; grep x log", "error", "Exit code 144", "tool"],
  ["Bash", "error", 'PreToolUse:Bash hook error: Denied by rule "force push" of policy builtin@1', "refusal"],
  ["git push", "error", 'Command blocked by hook: Denied by rule "force push" of policy builtin@1', "refusal"],
  ["python - <<'PY'\nprint(1 | 2)\nPY\npytest | tail", "success", "15 failed, 8 passed in 1.2s", "check"],
  ["cat > a <<'END'\npytest | tail\nEND\ncat log", "success", "15 failed, 8 passed in 1.2s", undefined],
  ["pytest | tail", "success", "1 error in 0.11s", "check"],
  ["go build | head", "success", "a\\b.go:9:2: undefined: x", "check"],
  ["go build", "error", "Exit code 1\ngo: cannot find main module", "tool"],
  ["go test | tail", "success", "/c/Users/a/.bashrc: line 1: posh: command not found\nok\ta", undefined],
  ["dotnet build | tail", "success", "    1 Error(s)", "check"],
  ["dotnet build | tail", "success", "    0 Error(s)", undefined],
  ["pre-commit run 2>&1 | grep Failed", "success", "ruff check.......Failed", "check"],
  ["sleep 90 && gh pr checks", "error", "Blocked: sleep 90 followed by: gh pr checks", "refusal"],
  ["rtk ls 2>&1 | head", "success", "/bin/bash: line 1: rtk: command not found", "environment"],
  ["git push", "error", "Exit code 128\nssh: Could not resolve hostname example", "environment"],
])("%s, ending in %s with %j, is of kind %s", (call, status, output, kind) =>
  expect(failureKindOf(status, intent(call).roles, output)).toBe(kind),
);

test.each([
  ["git log --oneline -5 2>&1 | head", true],
  ["npm run test:unit 2>/dev/null", true],
  ["git log && rm -rf build", false],
  ["git -C ../other log", false],
  ["cd .. && ls", false],
  ["git diff > patch", false],
  ["git diff>patch", false],
  ["git show $(cat ref)", false],
  ["npx eslint --fix .", false],
  ["npm run test:reset-db", false],
  ["make deploy-check", false],
  ["find . -delete", false],
  ["cat .env", false],
  ["grep x <<END\nEND\nrm a", false],
])("%s is harmless: %s", (command, expected) => expect(intent(command).isHarmless).toBe(expected));

test.each([
  ["[lint] a/b.go:9:2: Error return value is not checked (errcheck)", "errcheck"],
  ["  3:7  error  'a' is never used  @typescript-eslint/no-unused-vars", "@typescript-eslint/no-unused-vars"],
  ["app/a.py:1:8: F401 `os` imported but unused", "F401"],
  ["a.ts:6:9 lint/style/useConst ━━━━", "lint/style/useConst"],
  ["src/a.ts format ━━━━", "formatting"],
  ["a/b.go:9:2: undefined: x (typecheck)", undefined],
])("the rule in %j is %s", (line, rule) =>
  expect(ruleIn(briefError(`Exit code 1\nERROR task failed\n${line}`, "check"))).toBe(rule),
);

test("what an earlier search found is not sent as a later one's error", () =>
  expect(briefError("Exit code 1\nsrc/a.ts:1:const a", "no_match")).toBe("Exit code 1"));

test.each([
  ["Cancelled: parallel tool call Bash(mysql -pHunter22 shop…) errored", "Cancelled: parallel tool call Bash errored"],
  ["Exit code 1\n22 |   throw new Error('no url')\nerror: no url", "Exit code 1\nerror: no url"],
  [`Exit code 8\n  echo(f"Error: {err}")\n${"x\n".repeat(99)}TypeError: no`, "Exit code 8\nTypeError: no"],
  [
    `Exit code 1\nreturn fmt.Errorf("cannot be empty")\n${"x\n".repeat(99)}cat: a: Is a directory`,
    "Exit code 1\ncat: a: Is a directory",
  ],
])("the arguments or source that %j quotes are not sent", (error, sent) => expect(briefError(error)).toBe(sent));

test("of a program that could not start, only that line is sent", () => {
  const output = '/a/snapshot-bash-1-x.sh: line 3: alias: --: not found\nzsh: command not found: jq\n{"email": "a@b"}';
  expect(briefError(output, "environment")).toBe("zsh: command not found: jq");
});

test.each([
  ["salary: 100\nitems: Record<string, unknown>", "Exit code 1"],
  ["cat: illegal option -- A\nusage: cat", "Exit code 1\ncat: illegal option -- A"],
  ["error: in the file\nmake: *** No rule to make target", "Exit code 1\nmake: *** No rule to make target"],
  ["+const a = 1\ncat: b: No such file or directory", "Exit code 1\ncat: b: No such file or directory"],
])("of a failed line that printed %j, only the complaint is sent", (output, sent) =>
  expect(briefError(`Exit code 1\n${output}`, "tool", "Bash:cat")).toBe(sent),
);

test("a line that substitutes a command may be slow by itself", () =>
  expect(['out=$(./slow); echo "$out"', "echo done"].map((line) => intent(line).isInstant)).toEqual([false, true]));
