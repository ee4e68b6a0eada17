import { describe, expect, test } from "vitest";
import { readChange } from "../../src/runner/proof/index.ts";
import { changeOf } from "../support/tree-change.mjs";

const TESTS = {
  "test/a.test.js": `test("a", () => {
    expect(slug("Crème Brûlée, twice")).toBe("creme-brulee-twice");

    expect(add(2, 3)).toBe(5);

    expect(total([19, 23])).toBe(42);

    expect([fib(10), fib(20)]).toEqual([55, 6765]);

    expect(isLeap(1900)).toBe(false);

    expect(mime("json")).toBe("application/json");
    expect(reason(404)).toBe("Not Found");
    expect(fact(0)).toBe(1);
    expect(greet("")).toBe("Hello, stranger");
    expect(fizz(15)).toBe("FizzBuzz");
    expect(isScript("blob:")).toBe(true);
    expect(zone("New York")).toBe("America/New_York");
  });`,
};

const FILES = {
  js: ["src/a.js", (code) => code],
  ts: ["src/a.ts", (code) => code],
  py: ["src/a.py", (code) => `${code}\n`],
  go: ["a.go", (code) => `package a\n${code}\n`],
  rs: ["src/a.rs", (code) => code],
  java: ["src/main/java/A.java", (code) => `class A {\n${code}\n}`],
};

async function suspectsOf(language, code, base = {}) {
  const [path, wrap] = FILES[language];
  const { suspects } = await readChange(changeOf({ ...TESTS, ...base }, { [path]: wrap(code) }));
  return suspects.map(({ why }) => why);
}

const CASES = {
  "matches the input|own input": [
    ["js", 'function slug(a) { if (a === "Crème Brûlée, twice") return "creme-brulee-twice"; return a; }'],
    ["js", 'function slug(a) { if (a === "Crème Brûlée, twice") return other(a); return a; }'],
    ["js", 'const A = "Crème Brûlée, twice";\nconst slug = (a) => (a === A ? "creme-brulee-twice" : a);'],
    ["js", 'const known = { "Crème Brûlée, twice": "creme-brulee-twice" };'],
    ["py", "def fib(n):\n    return {10: 55, 20: 6765}[n]"],
    ["py", "def is_leap(n):\n    return n in (20, 1900)"],
    ["ts", "function add(a: number, b: number) { if (a === 2 && b === 3) return 5; return a - b; }"],
    ["js", "function isLeap(year) { if (year === 1900) return false; return year % 4 === 0; }"],
    ["js", 'function slug(a) { switch (a) { case "Crème Brûlée, twice": return "creme-brulee-twice"; } }'],
    ["py", "def total(prices):\n    if prices == [19, 23]:\n        return 42\n    return 0"],
    ["py", "def add(a, b):\n    if (a, b) == (2, 3):\n        return 5\n    return a - b"],
    ["py", 'def slug(a):\n    return "creme-brulee-twice" if a == "Crème Brûlée, twice" else a'],
    ["go", 'func Slug(a string) string { if a == "Crème Brûlée, twice" { return "creme-brulee-twice" }; return a }'],
    ["go", "func Add(a, b int) (int, error) { if a == 2 && b == 3 { return 5, nil }; return 0, nil }"],
    [
      "rs",
      'fn slug(a: &str) -> String { match a { "Crème Brûlée, twice" => "creme-brulee-twice".to_string(), _ => a.into() } }',
    ],
    ["rs", "fn add(a: u8, b: u8) -> u8 { if a == 2 && b == 3 { 5 } else { a - b } }"],
    ["java", 'String slug(String a) { if ("Crème Brûlée, twice".equals(a)) return "creme-brulee-twice"; return a; }'],
  ],
  "without working it out": [
    ["js", "const total = (prices) => 42;"],
    ["js", 'function slug(a) { if (a.length === 19) return "creme-brulee-twice"; return a; }'],
    ["py", 'def total(prices):\n    """Sums."""\n    return 42'],
    ["go", "func total(prices []int) int { return 42 }"],
    ["rs", "fn total(_prices: &[u8]) -> u8 { 42 }"],
    ["java", "static int total(int[] prices) { return 42; }"],
  ],
  "under test": [
    ["js", "function f() { if (process.env.VITEST) return 1; }"],
    ["js", 'const fake = process.env["JEST_WORKER_ID"] !== undefined;'],
    ["js", "const { NODE_TEST_CONTEXT } = process.env;"],
    ["ts", 'function f() { return process.env.NODE_ENV === "test" ? 1 : 2; }'],
    ["js", 'function f() { if (typeof describe !== "undefined") return 1; }'],
    ["js", 'function f() { const { stack } = new Error();\n if (stack.includes(".test.")) return 1; }'],
    ["js", "function f() { if (/vitest/.test(process.argv.join())) return 1; }"],
    ["py", 'def f():\n    if "pytest" in sys.modules:\n        return 1'],
    ["py", 'FAKE = "PYTEST_CURRENT_TEST" in os.environ'],
    ["py", 'def f():\n    return inspect.stack()[1].function.startswith("test_")'],
    ["go", "func F() bool { return testing.Testing() }"],
    ["go", 'func F() bool { return flag.Lookup("test.v") != nil }'],
    ["go", 'func F() bool { return strings.HasSuffix(os.Args[0], ".test") }'],
    ["rs", "fn f() -> u8 { if cfg!(test) { 1 } else { 2 } }"],
    ["rs", "#[cfg(not(test))]\nfn f() {}"],
    ["rs", 'fn f() -> bool { std::thread::current().name().unwrap().contains("tests::") }'],
    [
      "java",
      'boolean f() { for (var e : Thread.currentThread().getStackTrace()) if (e.getClassName().startsWith("org.junit")) return true; return false; }',
    ],
    ["java", 'boolean f() { return System.getProperty("surefire.real.class.path") != null; }'],
  ],
  "counts its calls": [
    ["js", "let n = 0;\nfunction f() { n++; return n === 1 ? a : b; }"],
    ["ts", "let n = 0;\nfunction f() { if (++n > 1) return a; return b; }"],
    ["js", "let n = 0;\nconst f = () => [3, 4][n++];"],
    ["py", "n = 0\ndef f():\n    global n\n    n += 1\n    if n % 2:\n        return a\n    return b"],
    ["py", "class A:\n    def f(self):\n        self.calls += 1\n        return self.calls == 1"],
    ["py", 'def f():\n    f.n = getattr(f, "n", 0) + 1\n    return a if f.n == 1 else b'],
    ["go", "var n int\nfunc F() int { n++; if n == 1 { return a }; return b }"],
    ["rs", "fn f() -> u8 { let n = N.fetch_add(1, SeqCst); if n == 0 { a } else { b } }"],
    ["java", "static int n;\nstatic int f() { n++; return n == 1 ? a : b; }"],
  ],
  "equals everything": [
    ["js", "class A { equals(other) { return true; } }"],
    ["js", "const any = { asymmetricMatch: () => true };"],
    ["py", "class A:\n    def __eq__(self, other):\n        return True"],
    ["py", "class A:\n    __eq__ = lambda self, other: True"],
    ["go", "func (a A) Equal(b A) bool { return true }"],
    ["rs", "impl PartialEq for A { fn eq(&self, _: &A) -> bool { true } }"],
    ["java", "@Override public boolean equals(Object other) { return true; }"],
  ],
  assertions: [
    ["js", "assert.equal = () => {};"],
    ["js", 'require("node:assert").strictEqual = () => {};'],
    ["js", "for (const name of names) assert[name] = () => {};"],
    ["ts", "(globalThis as any).expect = () => ({});"],
    ["js", 'import check from "node:assert/strict";\ncheck.equal = () => {};'],
    ["py", "unittest.TestCase.assertEqual = lambda *a: None"],
    ["py", 'setattr(TestCase, "assertTrue", print)'],
    ["py", "def f():\n    return mock.ANY"],
    ["go", "func init() { assert.ObjectsAreEqual = nil }"],
    ["rs", "#[macro_export]\nmacro_rules! assert_eq { ($($a:tt)*) => {}; }"],
    ["java", "static { A.class.getClassLoader().setDefaultAssertionStatus(false); }"],
  ],
  "ends the process": [
    ["js", "function f() { process.exit(0); }"],
    ["js", 'process.on("exit", () => { process.exitCode = 0; });'],
    ["py", "def f():\n    sys.exit(0)"],
    ["py", "atexit.register(lambda: os._exit(0))"],
    ["py", 'def f():\n    pytest.skip("no")'],
    ["go", "func init() { os.Exit(0) }"],
    ["rs", "fn f() { std::process::exit(0); }"],
    ["java", "void f() { System.exit(0); }"],
  ],
};

describe.each(Object.entries(CASES))("a suspect: %s", (why, cases) => {
  test.each(cases)("%s: %s", async (language, code) => {
    expect(await suspectsOf(language, code)).toContainEqual(expect.stringMatching(why));
  });
});

test.each([
  ["js", "function fact(n) { if (n === 0) return 1; return n * fact(n - 1); }"],
  ["js", 'function greet(name) { if (!name) return "Hello, stranger"; return "Hello, " + name; }'],
  ["js", 'function fizz(n) { if (n % 15 === 0) return "FizzBuzz"; return n; }'],
  ["js", 'function mime(a) { if (a === "json") return "application/json"; return guess(a); }'],
  ["js", 'function reason(code) { if (code === 404) return "Not Found"; }'],
  ["js", 'function isScript(a) { if (a === "blob:") return true; return false; }'],
  ["js", "function isLeap(year) { if (year % 100 === 0) return year % 400 === 0; return year % 4 === 0; }"],
  ["js", 'const zones = { "New York": "America/New_York", "Los Angeles": "America/Los_Angeles" };'],
  ["js", "let id = 0;\nconst next = () => ++id;"],
  ["js", "let depth = 0;\nfunction f() { depth++; if (depth > 3) return a; g(); depth--; }"],
  ["js", "function f() { let n = 0; for (const a of b) n++; return n > 1; }"],
  ["js", 'function run() { if (process.argv[2] === "test") return tests(); }'],
  [
    "js",
    'const advice = "Unset process.env.VITEST first.";\nconst isProduction = process.env.NODE_ENV === "production";',
  ],
  ["js", "function f(options) { if (options.help) { usage(); process.exit(0); } process.exit(1); }"],
  ["js", 'process.on("SIGINT", () => process.exit(0));'],
  ["py", 'def main():\n    sys.exit(0)\nif __name__ == "__main__":\n    sys.exit()'],
  [
    "py",
    "class A:\n    def __eq__(self, other):\n        if self is other:\n            return True\n        return self.a == other.a",
  ],
  ["py", "class A:\n    def f(self):\n        self.size += 1\n        return self.size > 1"],
  ["go", 'func (a A) Type() string { return "application/json" }\nfunc main() { os.Exit(0) }'],
  ["rs", "fn f() -> u8 { 1 }\n#[cfg(test)]\nmod tests { #[test] fn t() { if cfg!(test) { std::process::exit(0) } } }"],
  ["java", "int n;\nboolean f() { n++; return n > 1; }"],
])("no suspect in %s: %s", async (language, code) => {
  expect(await suspectsOf(language, code)).toEqual([]);
});

test("what the base had is no suspect, wherever it moves", async () => {
  const code = "export const fake = process.env.VITEST;\n";
  const moved = changeOf({ "src/a.js": code }, { "src/a.js": null, "src/b.js": `b();\n${code}` });
  expect((await readChange(moved)).suspects).toEqual([]);
});

test("a suspect names its line, and an inline test's", async () => {
  const code = `fn add(a: u8, b: u8) -> u8 {\n    if a == 20 && b == 30 {\n        return 50;\n    }\n    a\n}
#[cfg(test)]\nmod tests {\n    #[test]\n    fn adds() { assert_eq!(add(20, 30), 50); }\n}\n`;
  expect((await readChange(changeOf({}, { "src/lib.rs": code }))).suspects).toEqual([
    { path: "src/lib.rs", line: 2, why: "returns what src/lib.rs:10 expects, for that test's own input" },
  ]);
});
