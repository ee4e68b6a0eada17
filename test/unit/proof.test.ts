import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { describe, expect, onTestFinished, test } from "vitest";
import { neverRun } from "../../src/runner/proof/coverage.ts";
import { chooseTests } from "../../src/runner/toolchains/index.ts";
import { ranNoTest } from "../../src/runner/toolchains/no-tests.ts";
import { describeProof, proofOf } from "../../src/verdict/proof.ts";
import { checked, sample } from "../support/results.mjs";
import { treeFiles } from "../support/tree-files.mjs";

describe("the level", () => {
  const OUTCOMES = { k: "killed", s: "survived", b: "unbuilt", u: "undecided" };
  const suspects = [{ path: "a.js", line: 1, why: "equals everything" }];
  const failing = { failing: sample("adds"), unbuilt: 0 };
  /** `mutants` has a letter for each outcome. */
  function measured(mutants, more = {}) {
    const results = [...mutants].map((letter, at) => ({
      path: "a.js",
      line: at + 1,
      change: "x",
      outcome: OUTCOMES[letter],
    }));
    const reversal = { failing: sample(), unbuilt: 0 };
    const proof = {
      tree: "t",
      code: sample("a.js"),
      unparsed: sample(),
      suspects: [],
      reversal,
      mutants: results,
      possible: results.length,
    };
    return checked("t", 0, { protocol: 3, proof: { ...proof, ...more } });
  }

  test.each([
    ["unchanged", { ...measured("k", { suspects }), changed: sample() }, "Nothing changed"],
    ["no_code", measured("", { code: sample(), reversal: null }), "only docs"],
    ["suspect", measured("k", { suspects, reversal: failing }), "a.js:1 equals everything"],
    ["suspect", measured("", { suspects, reversal: null, outOfTime: true }), "Suspect"],
    ["proven", measured("sss", { reversal: failing }), "3 changed lines are not tested"],
    ["proven", measured("", { reversal: failing, possible: 4, outOfTime: true }), "4 of 4 mutants were not tried"],
    ["covered", measured("kksbb"), "tests kill 2 of the 3 mutants"],
    ["untested", measured("ks"), "tests kill 1 of the 2"],
    ["untested", measured(""), "no mutant of it"],
    ["untested", measured("bb"), "2 mutants did not build"],
    ["untested", measured("ssu", { outOfTime: true }), "not known whether a test notices a.js:3"],
    ["unknown", measured("kuu", { outOfTime: true }), "ran out"],
    ["unknown", measured("", { possible: 2, outOfTime: true }), "ran out"],
    ["unknown", measured("", { reversal: null, outOfTime: true }), "not run without the change"],
    ["unknown", measured("k", { tree: "other" }), "before it was measured"],
    ["unknown", checked("t", 0), "older runner"],
    ["unknown", checked("t", 1, { protocol: 3 }), "check fails"],
    ["unknown", checked("t", 0, { protocol: 3, proofError: "The disk is full." }), "disk is full"],
  ])("%# is %s", (level, evidence, words) => {
    const proof = proofOf(evidence, {});
    expect([proof.level, `${describeProof(proof)} ${proof.reason}`]).toEqual([level, expect.stringContaining(words)]);
  });
});

describe("a choice of tests", () => {
  const commandsOf = async (command, files, choice) =>
    (await chooseTests([{ name: "test", command }], choice, treeFiles(files))).map(({ check }) => check.command);
  const near = (...paths) => ({ paths, bail: true });
  const scripts = (more) => ({ "package.json": { scripts: more }, "test/a.test.js": "", "test/b.test.js": "" });

  test.each([
    [
      "uv run pytest -q tests --rootdir tests",
      { "tests/test_a.py": "", "tests/test_b.py": "" },
      near("tests/test_a.py", "src/a.py"),
      "uv run pytest -q --rootdir tests --continue-on-collection-errors --maxfail=1 tests/test_a.py",
    ],
    [
      "go vet ./... && go test -json ./...",
      {},
      near("a/x_test.go", "a/x.go"),
      "go test -json -count=1 -vet=off -failfast ./a",
    ],
    ["cargo test --no-fail-fast -- --nocapture", {}, near("src/lib.rs"), "cargo test --tests -- --nocapture"],
    ["mvn test", {}, near("m/src/test/java/a/ATest.java"), expect.stringContaining(" -Dtest=ATest ")],
    ["gradle test", {}, near("src/test/java/a/ATest.java"), "gradle test --tests '*ATest'"],
    [
      "make build && node --test test/ && tsc",
      scripts({}),
      near("test/a.test.js"),
      "make build && node --test test/a.test.js",
    ],
    [
      "mocha 'test/*.js'",
      { "test/it's.js": "" },
      near("test/it's.js"),
      expect.stringMatching(/^mocha --bail .test\/it.+s\.js.$/),
    ],
    ["ruff check . && ./run-tests", {}, near("a.py"), "./run-tests"],
    ["node --test | tee log", scripts({}), near("test/a.test.js"), "node --test | tee log"],
  ])("%s", async (command, files, choice, expected) => {
    expect(await commandsOf(command, files, choice)).toEqual([expected]);
  });

  test("follows a package's scripts, keeps its build, and leaves its linters out", async () => {
    const files = scripts({
      pretest: "node build.js",
      lint: "eslint . && prettier -c .",
      test: "npm run lint && vitest run --typecheck",
    });
    const [command] = await commandsOf("A=1 npm test -- --reporter=junit", files, near("test/a.test.js"));
    expect(command).toMatch(
      /export A=1 +&& \{ node build.js && vitest run --reporter=junit --bail=1 test\/a.test.js; \}/,
    );
  });

  test("leaves out a check that only lints, or that has none of the tests", async () => {
    expect(await commandsOf("eslint .", {}, {})).toEqual([]);
    expect(await commandsOf("pytest", {}, near("test/a.test.js"))).toEqual([]);
  });
});

test.each([
  [true, " Test Files  2 skipped (2)\n      Tests  9 skipped (9)"],
  [true, "Tests:       3 skipped, 3 total"],
  [true, "No tests found, exiting with code 0"],
  [true, "# tests 2\n# pass 0\n# skipped 2"],
  [true, "\n  0 passing (1ms)"],
  [true, "====== 2 skipped, 1 deselected in 0.01s ======"],
  [true, "Ran 0 tests in 0.000s\n\nOK"],
  [true, "ok  \tx.io/a\t0.002s [no tests to run]\n?   \tx.io/b\t[no test files]"],
  [true, "test result: ok. 0 passed; 0 failed; 0 ignored; 0 measured; 4 filtered out"],
  [true, "[INFO] No tests to run."],
  [false, "      Tests  1 passed | 8 skipped (9)"],
  [false, "Tests:       2 skipped, 1 passed, 3 total"],
  [false, "1 passed, 2 deselected in 0.01s"],
  [false, "ok  \tx.io/a\t(cached)\nok  \tx.io/b\t0.002s [no tests to run]"],
  [false, "test result: ok. 1 passed; 0 failed\ntest result: ok. 0 passed; 0 failed"],
  [false, "Built in 2s"],
  [false, ""],
])("whether no test ran is %s of %j", (none, output) => expect(ranNoTest(output)).toBe(none));

test("coverage tells only of a line that it names, and that nothing ran", () => {
  const folder = mkdtempSync(join(tmpdir(), "waybill-coverage-"));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  writeFileSync(join(folder, "lcov.info"), "TN:\nSF:src/a.js\nDA:1,0\nDA:2,3\nend_of_record\n");
  writeFileSync(join(folder, "go.cover"), "mode: set\nx.io/m/a.go:1.1,2.9 1 1\nx.io/m/a.go:2.9,3.2 1 0\n");
  const places = ["p/src/a.js", "a.go", "b.go"].flatMap((path) => [1, 2, 3].map((line) => ({ path, line })));
  expect(neverRun(folder, places)).toEqual([
    { path: "p/src/a.js", line: 1 },
    { path: "a.go", line: 3 },
  ]);
});
