import { appendFileSync } from "node:fs";
import fc from "fast-check";
import { quote } from "shlex";
import { afterAll, describe, expect, test } from "vitest";
import { admit } from "../../src/protocol/allow.ts";
import { Config } from "../../src/protocol/config.ts";
import { Capture } from "../../src/runner/capture.ts";
import { detectConfig } from "../../src/runner/git/detect.ts";
import { pathMatcher } from "../../src/runner/git/trees.ts";
import { Journal } from "../../src/runner/journal.ts";
import { compareTests, countTests, parseJunit } from "../../src/runner/junit.ts";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

describe("allow", () => {
  const allow = ["npm test", "npm run *", "node scripts/*.js", "git * --help"];
  test.each([
    "npm test",
    "  npm   test",
    "npm run build",
    "npm run a -- 'x; y'",
    "node scripts/a.js",
    "git log --help",
  ])("admits %s", (command) => expect(admit(allow, command)).toHaveProperty("words"));
  test.each([
    "npm test x",
    "npm testx",
    "npm run",
    "npm run a; b",
    "npm run $(b)",
    "npm run 'a",
    "node scripts/../a.js",
    "git a b --help",
    "A=1 npm test",
  ])("refuses %s", (command) => expect(admit(allow, command)).toHaveProperty("refusal"));
  test("any quoted word arrives as it was written", () => {
    const arrives = (word) =>
      void expect(admit(allow, `npm run ${quote(word)}`)).toEqual({ words: ["npm", "run", word] });
    fc.assert(fc.property(fc.string({ minLength: 1 }), arrives), { seed: 1, numRuns: 500 });
  });
});

describe("JUnit", () => {
  const report = (...cases) => parseJunit(`<testsuite name="s" tests="99">${cases.join("")}</testsuite>`);
  const testcase = (name, inner = "") => `<testcase classname="k" name="${name}">${inner}</testcase>`;

  test("counts cases, not the header, and reads messages with colour codes", () => {
    const cases = report(
      testcase("a"),
      testcase("b", "<failure><![CDATA[\x1b[31mboom\x1b[0m]]></failure>"),
      testcase("c", "<error/>"),
      testcase("d", "<skipped/>"),
    );
    expect(countTests(cases)).toEqual({ total: 4, passed: 1, failed: 2, skipped: 1 });
    expect(cases[1]).toMatchObject({ id: "s › k › b", message: "boom" });
    expect(() => parseJunit("<testsuite><testcase")).toThrow();
  });

  test("sees one of two namesakes go, but not a file that failed to load and now loads", () => {
    const before = report(
      testcase("a"),
      testcase("a"),
      testcase("b"),
      testcase("c", "<failure/>"),
      testcase("x.test.js", "<failure/>"),
    );
    const after = report(testcase("a"), testcase("b", "<skipped/>"), testcase("c"), testcase("new"));
    expect(compareTests(before, after)).toEqual({
      vanished: ["s › k › a"],
      skipped: ["s › k › b"],
      broken: [],
      fixed: ["s › k › c"],
    });
  });

  test("any test name survives a report", () => {
    const escaped = (name) => name.replace(/[<>&"]/g, (char) => `&#${char.charCodeAt(0)};`);
    const survives = (name) => void expect(report(testcase(escaped(`t${name}`)))[0].id).toBe(`s › k › t${name}`);
    fc.assert(fc.property(fc.string({ unit: "grapheme" }), survives), { seed: 1 });
  });
});

test("output is masked the same however it is split", () => {
  const bytes = Buffer.from(
    "é s3cr3t-value ghp_abcdefghijklmnopqrstuvwx\n-----BEGIN PRIVATE KEY-----\nAAAA\nBBBB\n-----END PRIVATE KEY-----\nend",
  );
  const masked = (size) => {
    const capture = new Capture(["s3cr3t-value"], () => {});
    for (let at = 0; at < bytes.length; at += size) capture.write(bytes.subarray(at, at + size));
    capture.end();
    return capture.text;
  };
  for (const size of [1, 2, 7, 1000])
    expect(masked(size)).toBe("é [masked] [masked]\n[masked]-----END PRIVATE KEY-----\nend");
});

test("a journal with a torn last line keeps what was whole", async () => {
  const path = sandbox.path("journal");
  const first = new Journal(path);
  await first.once("a", () => 1);
  first.started("b", "marker");
  appendFileSync(path, '{"done":"b","val');
  await new Journal(path).once("c", () => 3);
  const replay = new Journal(path);
  expect([await replay.once("a", () => 2), replay.get("c"), [...replay.unfinished.keys()]]).toEqual([1, 3, ["b"]]);
});

test.each([
  [
    "vitest",
    {
      "package.json": { scripts: { test: "vitest run" }, devDependencies: { vitest: "1" } },
      "package-lock.json": "{}",
    },
    "outputFile.junit",
    "vitest.config.ts",
  ],
  [
    "a script",
    { "package.json": { scripts: { test: "npm run unit", unit: "node tools/go.js" } }, "tools/go.js": "" },
    "npm test",
    "tools/go.js",
  ],
  ["python", { "pyproject.toml": "" }, "--junitxml", "pkg/conftest.py"],
  ["go", { "go.mod": "" }, "./...", "pkg/a_test.go"],
  ["rust", { "Cargo.toml": "" }, "cargo test", "Cargo.toml"],
  ["make", { Makefile: "check: all\n" }, "make check", "Makefile"],
])("init understands %s", (name, files, command, guarded) => {
  for (const [path, content] of Object.entries(files)) sandbox.write(`${name}/${path}`, content);
  const config = Config.parse(detectConfig(sandbox.path(name)));
  expect(config.checks[0].command).toContain(command);
  expect([guarded, "src/main.c"].map(pathMatcher(config.protect))).toEqual([true, false]);
});
