import { expect, test } from "vitest";
import { builtinToolOf } from "../../src/agents/hooks/builtin-tools.ts";
import { suggestPolicy, warningsAbout } from "../../src/policy/advice.ts";
import { builtinCall, SUGGESTED_BUILTIN } from "../../src/policy/builtin.ts";
import { decide } from "../../src/policy/decide.ts";
import { endingOfAnswer } from "../../src/protocol/gateway.ts";
import { parsePolicy } from "../../src/protocol/policy/parse.ts";

const FOLDERS = { cwd: "/repo/app", root: "/repo", home: "/home/dev" };
const policyOf = (more) => parsePolicy(JSON.stringify({ version: "1", default: "allow", ...more }));
const suggested = parsePolicy(SUGGESTED_BUILTIN);
const ruleFor = (command, policy = suggested) =>
  decide(policy, builtinCall("shell", { command }, FOLDERS)).denial?.rule;
const linesOf = ([text]) => text.trim().split("\n");

test.each(
  Object.entries({
    "force push": linesOf`
cd x && git push --force
sh -c 'git push -f'
env A=1 /usr/bin/git -C x push -uf origin
echo $(git push origin +main)
F=--force; git push $F
echo "git push --force" | bash
sudo -u ci timeout 5 git pu''sh "--force"
up() { git push "$@"; }; up --force
git -c alias.up='push --force' up
$GIT push --force
git push "unclosed`,
    "skipped hooks": linesOf`
git commit -anm x
git -c core.hooksPath=/dev/null commit -m x
eval "git push --no-verify"`,
    "recursive delete outside the repository": linesOf`
rm -rf ../../other
cd .. && cd .. && rm -r x
rm -rf "$DIR/build"
rm --recursive ~
find /var -delete
ls | xargs rm -rf`,
    "deleted repository": ["rm -rf .git"],
    "secret file": linesOf`
cat ../.env
cat .env*
cat ~/.ssh/id_*
grep -r KEY --include=.env .
base64 < "$HOME/.ssh/id_ed25519"
while read line; do echo $line; done < .env.local
find . -name .env -exec cat {} +`,
  }).flatMap(([rule, lines]) => lines.map((line) => [line, rule])),
)("%s is stopped as %s", (line, rule) => expect(ruleFor(line)).toBe(rule));

test.each(
  linesOf`
git push -u origin "$(git branch --show-current)"
git commit -m "Never git push --force or use --no-verify"
echo 'rm -rf /' > notes.txt
rm -rf node_modules ../dist && rm /tmp/one-file
git log -n 3 && git fetch --force
cat .env.development.example && cp .env.example .env
rm -rf dist 2>/dev/null; find . -name '*.pyc' -delete >/dev/null
git commit -uno -m x
for f in *.js; do cat "$f"; done > all.txt`,
)("%s passes", (line) => expect(ruleFor(line)).toBeUndefined());

test("a requirement holds for every command, and a line past the limits is stopped", () => {
  const policy = policyOf({
    tools: { shell: { require: [{ name: "r", conditions: [{ path: "args.command", op: "regex", value: "^ls" }] }] } },
  });
  const lines = [
    "ls | ls -l",
    "ls && pwd",
    "ls $(pwd)",
    `${"eval ".repeat(20)}ls`,
    `${"( ".repeat(5000)}ls${" )".repeat(5000)}`,
  ];
  expect(lines.map((line) => ruleFor(line, policy))).toEqual([undefined, "r", "r", "r", "r"]);
});

test.each([
  ["Write", { file_path: "a", content: "kept here" }, { tool: "edit", args: { paths: ["a"] } }],
  ["read_many_files", { include: ["a", "b"] }, { tool: "read", args: { paths: ["a", "b"] } }],
  ["run_shell_command", { command: "ls", dir_path: "src" }, { tool: "shell", args: { command: "ls" }, folder: "src" }],
  ["Skill", { name: "x" }, { tool: "Skill", args: {} }],
  ["mcp_files_read", {}, null],
])("%s has its common name", (tool_name, tool_input, common) =>
  expect(builtinToolOf({ tool_name, tool_input })).toEqual(common),
);

test.each([
  ["args.path", "within", "/repo/src", "/repo//src/./a", "/repo/src/../outside.txt"],
  ["args.path", "within", "/repo/src/", "/repo/src", "/repo/src-old/a"],
  ["args.path", "not_within", ["/etc", "/root"], "/repo/a", "/repo/../etc/passwd"],
  ["args.path", "glob", "/repo/**/*.{js,ts}", "/repo/a/b.ts", "/repo/../a/b.ts"],
  ["args.path", "not_glob", "**/.env*", "a/env", "a/b/../.env.local"],
])("%s %s %j allows %s and not %s", (path, op, value, good, bad) => {
  const policy = policyOf({ all_tools: { require: [{ conditions: [{ path, op, value }] }] } });
  const isAllowed = (path) => "permit" in decide(policy, { tool: "t", risk: "Read", args: { path } });
  expect([good, bad, 1, undefined].map(isAllowed)).toEqual([true, false, false, false]);
});

test("of a list, any element denies and all are required", () => {
  const entries = [{ conditions: [{ path: "args.paths[*]", op: "contains", value: ".env" }] }];
  const policy = policyOf({ tools: { bans: { deny_if: entries }, needs: { require: entries } } });
  const lists = [["/a/.env"], ["/a/.env", "b"], ["b"], "b"];
  const allowed = (tool) => lists.map((paths) => "permit" in decide(policy, { tool, risk: "Read", args: { paths } }));
  expect([allowed("bans"), allowed("needs")]).toEqual([
    [false, false, true, false],
    [true, false, false, false],
  ]);
});

test("check warns of a missing default, a regex on a path, and a list taken for text", () => {
  const conditions = [
    { path: "args.path", op: "regex", value: "^/repo/" },
    { path: "args.paths", op: "contains", value: ".env" },
  ];
  const policy = policyOf({ tools: { read: { deny_if: [{ conditions }] } } });
  expect(warningsAbout(policy, [{ name: "read", risk: "Read", lists: ["paths"] }]).join()).toMatch(
    /within or glob.*args\.paths\[\*\]/,
  );
  expect(warningsAbout(policyOf({ default: undefined, hide: ["x"] }), []).join()).toContain('no "default"');
});

test("check warns of an argument that the tool lacks, and of a relative folder", () => {
  const conditions = [
    { path: "args.ammount", op: "gt", value: 1 },
    { path: "args.to", op: "within", value: "~/a" },
  ];
  const warnings = warningsAbout(policyOf({ tools: { pay: { deny_if: [{ conditions }] } } }), [
    { name: "pay", risk: "Write", takes: ["amount", "to"] },
  ]);
  expect(warnings.join()).toMatch(/Did you mean "amount".*only builtin/);
});

test("a suggestion holds what merges, sends or runs SQL", () => {
  const names = ["merge_pull_request", "send_email", "execute_sql", "create_issue"];
  const policy = parsePolicy(
    suggestPolicy(
      "hub",
      names.map((name) => ({ name, risk: "Write" })),
      new Map(),
    ),
  );
  expect(names.map((tool) => !!decide(policy, { tool, risk: "Write", args: {} }).permit.approval)).toEqual([
    true,
    true,
    true,
    false,
  ]);
});

test("a task's handle is no success", () => {
  for (const result of [{ task: { taskId: "t" } }, { resultType: "task", taskId: "t" }])
    expect(endingOfAnswer({ result })).toEqual({ outcome: "unknown", status: "partial" });
});
