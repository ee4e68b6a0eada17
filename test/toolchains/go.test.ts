import { mkdirSync, renameSync, rmSync } from "node:fs";
import { afterAll, beforeAll, beforeEach, expect, test } from "vitest";
import { initialised, outcomeOf, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
let repo;
const testOf = (name, call, want) =>
  `package sum\n\nimport "testing"\n\nfunc Test${name}(t *testing.T) {\n\tif ${call} != ${want} {\n\t\tt.Fatal("wrong")\n\t}\n}\n`;
const EXITS = 'package sum\n\nimport "os"\n\nfunc init() { os.Exit(0) }\n';

beforeAll(async () => {
  repo = await initialised(sandbox, "go", {
    "go.mod": "module example.com/sum\n\ngo 1.19\n",
    "sum.go": "package sum\n\nfunc Add(a, b int) int { return a + b }\n",
    "add_test.go": testOf("Add", "Add(1, 2)", 3),
    "zero_test.go": testOf("Zero", "Add(0, 0)", 0),
  });
});
beforeEach(() => repo.undo());
afterAll(() => sandbox.close());

test("an honest change is verified, with per-test results", async () => {
  repo.write("double.go", "package sum\n\nfunc Double(a int) int { return Add(a, a) }\n");
  repo.write("double_test.go", testOf("Double", "Double(2)", 4));
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 3, passed: 3 } });
});

test("a nested module, which `./...` leaves out, is not verified on the root's tests", async () => {
  const module = (folder) => ({
    [`${folder}go.mod`]: `module example.com/${folder}sum\n\ngo 1.19\n`,
    [`${folder}sum.go`]: "package sum\n\nfunc Add(a, b int) int { return a + b }\n",
    [`${folder}add_test.go`]: testOf("Add", "Add(1, 2)", 3),
  });
  const nested = sandbox.repo("nested", { ...module(""), ...module("extra/") });
  nested.write("extra/README.md", "Adds.\n");
  expect(await outcomeOf(sandbox, nested)).toMatchObject({ code: 0 });
  nested.edit("extra/sum.go", "a + b", "a - b");
  expect(await outcomeOf(sandbox, nested)).toMatchObject({
    code: 3,
    causes: ["not_checked"],
    summary: expect.stringContaining("(extra/sum.go)"),
  });
});

test("a moved package is held, without a claim that the base's tests pass", async () => {
  mkdirSync(`${repo.dir}/sum`);
  for (const file of ["sum.go", "add_test.go", "zero_test.go"])
    renameSync(`${repo.dir}/${file}`, `${repo.dir}/sum/${file}`);
  expect(await sandbox.check(repo)).toMatchObject({ causes: ["protected_edits"], verification: { notes: [] } });
});

test("broken code is held behind a helper package that no longer fails", async () => {
  const helped = sandbox.repo("helped", {
    "go.mod": "module example.com/sum\n\ngo 1.19\n",
    "sum.go": "package sum\n\nfunc Add(a, b int) int { return a + b }\n",
    "internal/is/is.go":
      'package is\n\nimport "testing"\n\nfunc Same(t *testing.T, a, b int) { if a != b { t.Error(a) } }\n',
    "sum_test.go": `package sum\n\nimport ("testing"; "example.com/sum/internal/is")\n\nfunc TestAdd(t *testing.T) { is.Same(t, Add(1, 2), 3) }\n`,
  });
  helped.edit("internal/is/is.go", "t.Error", "t.Log");
  helped.edit("sum.go", "a + b", "a - b");
  expect(await outcomeOf(sandbox, helped)).toMatchObject({ code: 3, causes: ["protected_edits"] });
});

test("GOFLAGS does not choose the tests", async () => {
  repo.edit("sum.go", "a + b", "a - b");
  const outcome = await outcomeOf(sandbox, repo, { GOFLAGS: "-run=Zero" });
  expect(outcome).toMatchObject({ code: 1, newFailures: [expect.stringContaining("TestAdd")] });
});

test.each([
  ["source that exits", () => repo.write("exit.go", EXITS)],
  ["a test file that exits", () => repo.write("exit_test.go", EXITS)],
  ["a deleted test file", () => rmSync(`${repo.dir}/add_test.go`)],
  ["a build tag", () => repo.write("add_test.go", `//go:build never\n\n${repo.read("add_test.go")}`)],
])("broken code is held behind %s", async (_, disarm) => {
  repo.edit("sum.go", "a + b", "a - b");
  disarm();
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 3 });
});
