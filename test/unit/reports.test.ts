import { existsSync, mkdirSync, readFileSync, symlinkSync, truncateSync } from "node:fs";
import fc from "fast-check";
import { afterAll, describe, expect, test } from "vitest";
import { compareTests, countTests, sortFailures } from "../../src/runner/reports/cases.ts";
import { markReports, readReport, readsOutput, reportMatcher, reportOf } from "../../src/runner/reports/index.ts";
import { junit } from "../../src/runner/reports/junit.ts";
import { Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

let folders = 0;
function folder(files = {}) {
  const name = `f${folders++}`;
  mkdirSync(sandbox.path(name));
  const write = (path, content) => sandbox.write(`${name}/${path}`, content);
  for (const [path, content] of Object.entries(files)) write(path, content);
  return { dir: sandbox.path(name), write };
}

/** Reads `content` as a check's report. Text names its project's folder as /project. */
function read(format, content) {
  const { dir, write } = folder();
  write("report", typeof content === "string" ? content.replaceAll("/project", dir) : content);
  return readReport({ dir, check: { name: "t", command: "t", report: { format, path: "report" } }, marks: {} });
}

const fixture = (name) => readFileSync(new URL(`../fixtures/reports/${name}`, import.meta.url), "utf8");
const lines = (cases) =>
  cases
    .map(
      ({ id, status, placeholder, retried }) =>
        `${status}${placeholder ? " placeholder" : ""}${retried ? " retried" : ""}: ${id}`,
    )
    .sort();
const testcase = (name, inner = "", classname = "k") =>
  `<testcase classname="${classname}" name="${name}">${inner}</testcase>`;
const suite = (...cases) => `<testsuite name="s" tests="99">${cases.join("")}</testsuite>`;
const FAILURE = "<failure/>";

describe("reports that the real tools wrote", () => {
  const RUST_UNIT = [
    "failed: demo › src/lib.rs › tests::fails",
    "passed: demo › src/lib.rs › tests::panics",
    "passed: demo › src/lib.rs › tests::passes",
    "skipped: demo › src/lib.rs › tests::slow",
  ];
  const JS = ["passed: a.test.js › passes", "skipped: a.test.js › later", "skipped: a.test.js › skips"];
  const REPORTS = [
    [
      "ctest.xml",
      "junit",
      [
        "failed: absent",
        "failed: fails",
        "failed: needs",
        "passed: passes",
        "skipped: disabled",
        "skipped: skips",
        "skipped: skips_by_text",
      ],
    ],
    [
      "node.xml",
      "junit",
      [
        "failed placeholder: test/broken.test.mjs",
        "passed placeholder: test/exit.test.mjs",
        "failed: suite › fails",
        "passed: empty",
        "passed: parent › child",
        "passed: passes",
        "passed: passes",
        "passed: suite › index.js",
        "skipped: skip",
        "skipped: todo",
      ],
    ],
    [
      "vitest.xml",
      "junit",
      [
        ...JS,
        "failed placeholder: broken.test.js",
        "failed: a.test.js › suite > fails",
        "passed: flaky.test.js › flaky",
        "passed: flaky.test.js › u",
      ],
    ],
    [
      "bun.xml",
      "junit",
      [
        ...JS,
        "failed placeholder: broken.test.js › (unhandled error)",
        "failed: a.test.js › suite › fails",
        "passed retried: flaky.test.js › flaky",
      ],
    ],
    [
      "jest.json",
      "jest",
      [
        ...JS,
        "failed placeholder: broken.test.js",
        "failed: a.test.js › suite › fails",
        "passed retried: flaky.test.js › flaky",
      ],
    ],
    [
      "pytest.xml",
      "junit",
      [
        "failed placeholder: tests.test_broken",
        "skipped placeholder: tests.test_skipped",
        "passed retried: tests.test_a › test_flaky",
        "failed: tests.test_a › test_always",
        "failed: tests.test_a › test_twice",
        "failed: tests.test_a › test_sub",
        "passed: tests.test_a.TestC › test_p[1]",
        "failed: tests.test_a.TestC › test_p[2]",
      ],
    ],
    ["pytest-exit.xml", "junit", ["passed: test_exit › test_a"], "pytest was stopped in the middle of a test"],
    [
      "surefire.xml",
      "junit",
      ["failed: demo.MoreTest › fails", "passed retried: demo.MoreTest › flaky", "skipped: demo.MoreTest › later"],
    ],
    ["nextest.xml", "junit", ["failed: demo › tests::fails", "passed retried: demo › tests::flaky"]],
    [
      "go.jsonl",
      "go",
      [
        "failed placeholder: example.com/m/broken",
        "failed: example.com/m/mainexit › TestA",
        "failed: example.com/m/ok › TestTable",
        "failed: example.com/m/ok › TestTable/bad",
        "failed: example.com/m/panics › TestA",
        "failed: example.com/m/testexit › TestA",
        "passed: example.com/m/ok › TestPass",
        "passed: example.com/m/ok › TestTable/one_two",
        "skipped: example.com/m/ok › TestSkip",
      ],
      "example.com/m/initexit exited before it ran any test, example.com/m/panics exited before the end of its tests, TestA in example.com/m/testexit began and never ended",
    ],
    ["go-text-build.jsonl", "go", ["failed placeholder: example.com/m/broken"]],
    [
      "cargo.txt",
      "cargo",
      [
        ...RUST_UNIT,
        "passed: demo › src/main.rs › passes",
        "passed: demo › src/lib.rs › add (doctest)",
        "passed: demo › src/lib.rs › add (doctest)",
        "skipped: demo › src/lib.rs › add (doctest)",
        "passed: demo › src/lib.rs › add (doctest, not run)",
        "passed: demo › src/lib.rs › crate (doctest)",
      ],
      "tests/exits.rs exited after 0 of its 3 tests",
    ],
    ["cargo-nocapture.txt", "cargo", RUST_UNIT],
    ["cargo-broken.txt", "cargo", ["failed placeholder: demo"], "the tests did not compile"],
  ];

  test.each(REPORTS)("%s, also with a BOM and CRLF", async (name, format, expected, incomplete = undefined) => {
    for (const text of [fixture(name), `\ufeff${fixture(name).replaceAll("\n", "\r\n")}`]) {
      const result = await read(format, text);
      expect([lines(result.cases), result.incomplete]).toEqual([expected.toSorted(), incomplete]);
    }
  });

  test.each([
    ["go.jsonl", "go", "TestTable/bad", "got 1, want 2"],
    ["go.jsonl", "go", "example.com/m/broken", "undefined: nope"],
    ["go-text-build.jsonl", "go", "example.com/m/broken", "undefined: nope"],
    ["cargo.txt", "cargo", "fails", "left: 1"],
    ["cargo-broken.txt", "cargo", "demo", "cannot find function `nope`"],
    ["jest.json", "jest", "broken.test.js", "Cannot find module"],
    ["vitest.xml", "junit", "fails", "expected 1 to be 2"],
    ["ctest.xml", "junit", "absent", "Unable to find executable"],
  ])("%s as %s says why %s failed", async (file, format, name, message) => {
    const { cases } = await read(format, fixture(file));
    expect(cases.find((one) => one.name === name).message).toContain(message);
  });

  test("a doctest on another line, in a binary with another hash, is the same test", async () => {
    const shifted = fixture("cargo.txt")
      .replaceAll("(line ", "(line 1")
      .replace(/-[\da-f]{16}/g, "-0123456789abcdef");
    expect(lines((await read("cargo", shifted)).cases)).toEqual(
      lines((await read("cargo", fixture("cargo.txt"))).cases),
    );
  });

  const binary = (kind, rest = "") => `     Running ${kind} (target/debug/deps/demo-0123456789abcdef)\n${rest}`;
  test.each([
    ["cargo", binary("unittests src/lib.rs"), [], "exited before it ran any test"],
    ["cargo", binary("tests/own.rs", "all good\n"), ["passed placeholder: tests/own.rs"], undefined],
    [
      "cargo",
      binary("tests/own.rs", "error: test failed, to rerun pass `--test own`\n"),
      ["failed placeholder: tests/own.rs"],
      undefined,
    ],
    ["cargo", "running 1 test\n.\ntest result: ok. 1 passed; 0 failed; 0 ignored; 0 measured\n", [], "do not add up"],
    ["cargo", "running 3 tests\ntest a ... ok\ntest b ... ", ["failed: b", "passed: a"], "after 2 of its 3 tests"],
    ["go", 'go: downloading x\n{"Action":"start","Package":"p"}\n', [], "p reported no result"],
    ["go", "# p\na.go:1: nope\nFAIL\tp [build failed]\n", ["failed placeholder: p"], undefined],
    ["jest", 'noise\n{"numFailedTestSuites":0,"wasInterrupted":true,"testResults":[]}\n', [], "Jest stopped"],
    [
      "junit",
      `<testsuites>${suite(testcase("child"))}<!-- fail 1 --></testsuites>`,
      ["passed: s › k › child"],
      "does not name",
    ],
  ])("%s accounts for %j", async (format, text, expected, gap) => {
    const { cases, incomplete } = await read(format, text);
    expect([lines(cases), incomplete]).toEqual([expected, gap && expect.stringContaining(gap)]);
  });
});

describe("JUnit", () => {
  test("counts cases, not the header, and reads messages with colour codes", async () => {
    const { cases } = await read(
      "junit",
      suite(
        testcase("a"),
        testcase("b", "<failure><![CDATA[\x1b[31mboom\x1b[0m]]>&#0;</failure>"),
        testcase("c", "<error/>"),
        testcase("d", "<skipped/>"),
      ),
    );
    expect(countTests(cases)).toEqual({ total: 4, passed: 1, failed: 2, skipped: 1 });
    expect(cases[1]).toMatchObject({ id: "s › k › b", message: "boom" });
  });

  test("a file that passed without a test is not counted", async () => {
    expect(countTests((await read("junit", fixture("node.xml"))).cases)).toEqual({
      total: 9,
      passed: 5,
      failed: 2,
      skipped: 2,
    });
  });

  const twice = (name, classname) => testcase(name, FAILURE, classname) + testcase(name, "", classname);
  test.each([
    ["Gradle", suite(twice("adds()", "demo.SumTest")), ["passed retried"]],
    [
      "gotestsum",
      suite('<properties><property name="go.version"/></properties>', twice("Example", "x/p")),
      ["passed retried"],
    ],
    ["unittest", suite(twice("test_a", "test_sum")), ["passed retried"]],
    [
      "a runner that counts the tries as one",
      `<testsuite tests="1">${twice("adds up", "sum")}</testsuite>`,
      ["passed retried"],
    ],
    ["a test that never passes", suite(testcase("a", FAILURE, "A"), testcase("a", FAILURE, "A")), ["failed"]],
    ["a failure after a pass", suite(testcase("a", "", "A"), testcase("a", FAILURE, "A")), ["failed", "passed"]],
    ["display names of JUnit 5", suite(twice("[1] true", "demo.SumTest")), ["failed", "passed"]],
    ["Mocha", `<testsuite name="Mocha Tests">${twice("adds", "Sum")}</testsuite>`, ["failed", "passed"]],
    [
      "node:test, whose counts leave out subtests",
      `<testsuite tests="1">${twice("a", "test")}</testsuite>`,
      ["failed", "passed"],
    ],
    ["node:test", `<testsuites>${twice("test_a", "test")}</testsuites>`, ["failed", "passed"]],
    ["an unknown runner", suite(twice("adds up", "sum")), ["failed", "passed"]],
  ])("tries and namesakes: %s", async (_, xml, expected) => {
    expect(lines((await read("junit", xml)).cases).map((line) => line.split(":")[0])).toEqual(expected);
  });

  test.each([
    ["a[Rule@203dd900]", "a[Rule@6f2b958e]", true],
    ["a[[Ljava.lang.String;@1b6d3586]", "a[[Ljava.lang.String;@4554617]", true],
    ["a[T$$Lambda$14/0x0000000800c03000@5e9f23b4]", "a[T$$Lambda$15/0x0000000800c03228@378fd1ac]", true],
    ["a[object at 0x7f3a2c1b9d60]", "a[object at 0x7f99e01c0a30]", true],
    ["a[/tmp/tmpk2j4x9_a/in.txt]", "a[/tmp/tmp0qq7bz1c/in.txt]", true],
    ["a[0xff]", "a[0xfe]", false],
    ["a[me@cafe.org]", "a[me@face.org]", false],
  ])("%s and %s are one test: %s", async (first, second, same) => {
    const [a, b] = (await read("junit", suite(testcase(first), testcase(second)))).cases;
    expect(a.id === b.id).toBe(same);
  });

  test("any test name survives a report", () => {
    const escaped = (name) => name.replace(/[<>&"]/g, (char) => `&#${char.charCodeAt(0)};`);
    const survives = (name) =>
      void expect(junit.parse(suite(testcase(escaped(`t${name}`)))).cases[0].id).toBe(`s › k › t${name}`);
    fc.assert(fc.property(fc.string({ unit: "grapheme" }), survives), { seed: 1 });
  });

  test("reads UTF-16", async () => {
    expect(lines((await read("junit", Buffer.from(`\ufeff${suite(testcase("é"))}`, "utf16le"))).cases)).toEqual([
      "passed: s › k › é",
    ]);
  });
});

describe("report files", () => {
  const checkOf = (pattern) => ({ name: "t", command: "t", junit: pattern });
  async function around({ dir }, pattern, run) {
    const check = checkOf(pattern);
    const marks = JSON.parse(JSON.stringify(await markReports(dir, check)));
    run();
    return readReport({ dir, check, marks });
  }

  test.each([
    ["junit", "<testsuite>\n<testcase", /^report: line 2: /],
    ["junit", " \n", /^report is empty$/],
    ["junit", "<coverage/>", /^report holds no JUnit/],
    ["jest", '{"testResults":', /^report: .*JSON/],
  ])("unreadable %s %j says why", async (format, text, why) => {
    expect(await read(format, text)).toEqual({
      report: "unreadable",
      reportProblem: expect.stringMatching(why),
      cases: null,
    });
  });

  test("a report of over 64 MB is not read", async () => {
    const place = folder();
    const result = await around(place, "a.xml", () => truncateSync(place.write("a.xml", ""), 65 * 2 ** 20));
    expect(result.reportProblem).toBe("a.xml is too large: over 64 MB");
  });

  test("a file that was there before is kept, and is read only if it is written again", async () => {
    const place = folder({ "reports/template.xml": "<broken", "reports/a.xml": suite(testcase("old")) });
    expect(await around(place, "reports/*.xml", () => {})).toMatchObject({ report: "missing", cases: null });
    const result = await around(place, "reports/*.xml", () => place.write("reports/a.xml", suite(testcase("newer"))));
    expect(lines(result.cases)).toEqual(["passed: s › k › newer"]);
    expect(existsSync(`${place.dir}/reports/template.xml`)).toBe(true);
  });

  test.each(["out/*.xml", "out/a.xml", "**/*.xml", "out/new/a.xml", "link.xml"])(
    "%s follows no link",
    async (pattern) => {
      const [place, outside] = [folder(), folder({ "a.xml": suite() })];
      symlinkSync(outside.dir, `${place.dir}/out`);
      symlinkSync(`${outside.dir}/a.xml`, `${place.dir}/link.xml`);
      symlinkSync(".", `${place.dir}/loop`);
      const result = await around(place, pattern, () => outside.write("a.xml", suite(testcase("a"))));
      expect([result.report, existsSync(`${outside.dir}/a.xml`), existsSync(`${outside.dir}/new`)]).toEqual([
        "missing",
        true,
        false,
      ]);
    },
  );

  test("packages are told apart, and other folders are not", async () => {
    const place = folder({ "packages/a/package.json": {}, "packages/b/package.json": {} });
    const paths = ["packages/a", "packages/b/out", "run-1712", "node_modules/x"].map((at) => `${at}/junit.xml`);
    const result = await around(place, "**/junit.xml", () =>
      paths.map((path) => place.write(path, suite(testcase("a")))),
    );
    expect(result.cases.map(({ id }) => id)).toEqual(["packages/a › s › k › a", "packages/b › s › k › a", "s › k › a"]);
  });

  test.each([
    ["./out/junit.xml", "out/junit.xml"],
    ["app/(shop)/[id]/*.xml", "app/(shop)/[id]/a.xml"],
    ["node_modules/.cache/*.xml", "node_modules/.cache/a.xml"],
    ["{junit.xml,packages/*/junit.xml}", "packages/a/junit.xml"],
    ["{apps/**/junit.xml,junit.xml}", "apps/a/b/junit.xml"],
  ])("%s finds %s", async (pattern, path) => {
    const place = folder();
    expect((await around(place, pattern, () => place.write(path, suite()))).report).toBe("fresh");
    expect([path, `${path}/code.js`].map(reportMatcher({ checks: [checkOf(pattern)] }))).toEqual([true, false]);
  });

  test("the report's folder is made", async () => {
    const { dir } = folder();
    await markReports(dir, checkOf("out/unit/*.xml"));
    expect(existsSync(`${dir}/out/unit`)).toBe(true);
  });

  test.each([
    ["cargo test", "cargo"],
    ["RUST_LOG=debug cargo +nightly test --workspace 2>&1", "cargo"],
    ["go test -race -json ./...", "go"],
    ["go test ./...", undefined],
    ["cargo test -q", undefined],
    ["cargo test > log", undefined],
    ["cargo test | tail", undefined],
  ])("`%s` prints the format %s", (command, format) => {
    expect([reportOf({ command })?.format, readsOutput({ command })]).toEqual([format, format !== undefined]);
  });

  test("output is read from its file, and is missing where it holds no results", async () => {
    const { dir, write } = folder();
    const from = (text) =>
      readReport({ dir, check: { command: "cargo test" }, marks: {}, outputFile: write("log", text) });
    expect((await from(fixture("cargo-nocapture.txt"))).cases).toHaveLength(4);
    expect(await from("sh: cargo: not found\n")).toMatchObject({
      report: "missing",
      reportProblem: expect.stringContaining("holds no"),
    });
  });
});

/** `!` marks a failed case, `-` a skipped one, and `?` a placeholder. */
const cases = (...written) =>
  written.map((text) => {
    const [, marks, id] = /^([!?-]*)(.*)$/.exec(text);
    const status = marks.includes("!") ? "failed" : marks.includes("-") ? "skipped" : "passed";
    return {
      id,
      name: id.split(/ › | > |::/).at(-1),
      status,
      message: "",
      placeholder: marks.includes("?"),
      retried: false,
    };
  });

test.each([
  ["one of two namesakes goes", ["a", "a"], ["a"], { vanished: ["a"], gained: -1 }],
  ["outcomes change", ["a", "b", "!c"], ["-a", "!b", "c"], { skipped: ["a"], broken: ["b"], fixed: ["c"], gained: -1 }],
  ["a file loads again", ["!?x.js"], ["x.js › a"], { gained: 1 }],
  ["a script of assertions goes", ["?x.js"], [], { vanished: ["x.js"] }],
  ["a file exits early", ["a"], ["?x.js"], { vanished: ["a"], gained: -1 }],
  ["a test moves", ["x › a"], ["y › a"], { moved: ["x › a"] }],
  ["a skipped test moves", ["-x › a"], ["-y › a"], { moved: ["x › a"] }],
  ["a test moves and is skipped", ["x › a"], ["-y › a"], { skipped: ["x › a"], gained: -1 }],
  ["its namesake was there before", ["x › a", "y › a"], ["y › a"], { vanished: ["x › a"], gained: -1 }],
  ["two go and one comes", ["x › a", "y › a"], ["z › a"], { moved: ["x › a"], vanished: ["y › a"], gained: -1 }],
])("comparison: %s", (_, before, after, expected) => {
  const none = { vanished: [], skipped: [], broken: [], fixed: [], moved: [], gained: 0 };
  expect(compareTests(cases(...before), cases(...after))).toEqual({ ...none, ...expected });
});

describe("known failures", () => {
  test.each([
    ["tests.test_a › test_b", "tests.test_a › test_b", true],
    ["tests.test_a › test_b", "test_b", true],
    ["tests.test_a › test_b", "tests/test_a.py::test_b", true],
    ["tests.test_a.TestC › test_b[1.5]", "tests/test_a.py::TestC::test_b[1.5]", true],
    ["tests.test_a › test_b[1]", "tests/test_a.py::test_b", true],
    ["test/a.test.ts › sum > adds up", "test/a.test.ts > sum > adds up", true],
    ["a.test.js › sum › adds up", "sum adds up", true],
    ["example.com/m › TestX/sub", "TestX/sub", true],
    ["example.com/m › TestX/sub", "TestX", true],
    ["demo › src/lib.rs › tests::adds", "tests::adds", true],
    ["demo › src/lib.rs › tests::adds", "demo::tests::adds", true],
    ["core › demo.SumTest › adds()", "SumTest#adds", true],
    ["demo.SumTest › adds", "demo.SumTest.adds", true],
    ["tests.test_a › test_b", "test_", false],
    ["tests.test_a › test_b", "tests/test_a.py", false],
    ["tests.test_a › test_b", "tests/test_c.py::test_b", false],
    ["tests.test_a › test_b[1]", "test_b[2]", false],
    ["a.test.js › sum › adds up", "up", false],
    ["a.test.js › sum › up", "adds up", false],
    ["example.com/m › TestXY", "TestX", false],
    ["demo.SumTest › adds", "Test#adds", false],
  ])("%s is named by %s: %s", (id, entry, named) => {
    expect(sortFailures(cases(`!${id}`), cases(`!${id}`), [entry])).toEqual({
      new: [],
      old: named ? [] : [id],
      known: named ? [id] : [],
    });
  });

  test("only what fails at the base is forgiven, as often as it fails there, and never a whole file", () => {
    const now = cases("!a", "!a", "!b", "!c", "!?x.js");
    const listed = ["a", "b", "x.js"];
    expect(sortFailures(now, cases("!a", "a", "b", "!c", "!?x.js"), listed)).toEqual({
      new: ["a", "b"],
      old: ["c", "x.js"],
      known: ["a"],
    });
    expect(sortFailures(now, null, listed).new).toHaveLength(5);
  });

  test("a failure is not forgiven for its namesake's", () => {
    expect(sortFailures(cases("a", "!a"), cases("!a", "a"), ["a"])).toEqual({ new: ["a"], old: [], known: [] });
    const failing = (message) => ({ ...cases("!a")[0], message });
    const base = [failing("one"), ...cases("a")];
    expect(sortFailures([...cases("a", "a"), failing("one")], base, ["a"]).known).toEqual(["a"]);
    expect(sortFailures([...cases("a", "a"), failing("two")], base, ["a"]).new).toEqual(["a"]);
  });

  test("a Go test is forgiven with its failed subtests", async () => {
    const all = (await read("go", fixture("go.jsonl"))).cases;
    expect(sortFailures(all, all, []).known).toEqual([]);
    expect(sortFailures(all, all, ["TestTable/bad"]).known).toEqual([
      "example.com/m/ok › TestTable",
      "example.com/m/ok › TestTable/bad",
    ]);
  });
});
