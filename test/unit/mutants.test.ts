import { describe, expect, test } from "vitest";
import { languageOf } from "../../src/runner/languages/index.ts";
import { parse } from "../../src/runner/languages/parser.ts";
import { readChange } from "../../src/runner/proof/index.ts";
import { mutate } from "../../src/runner/proof/mutants.ts";
import { changeOf } from "../support/tree-change.mjs";

const read = (path, before, after, others = {}) =>
  readChange(changeOf({ ...others, ...(before !== null && { [path]: before }) }, { [path]: after }));

/** Each mutant as its line's number and new text. All of them must parse. */
async function mutantsOf(path, before, after) {
  const { sites } = await read(path, before, after);
  const found = [];
  for (const site of sites.toSorted((a, b) => a.line - b.line)) {
    const text = mutate(site, site.mutations[0]).replace("// @ts-nocheck\n", "");
    expect(await parse(languageOf(path).grammar(path), text, (root) => root.hasError), text).toBe(false);
    found.push(`${site.line}: ${text.split("\n")[site.line - 1].trim()}`);
  }
  return found;
}

describe("what counts as a change to code", () => {
  const CODE = { "src/a.js": "a();", "pkg/__init__.py": "a = 1" };
  test.each(
    `README.md docs/conf.py examples/demo.js benches/a.rs LICENSE CHANGES.rst .github/workflows/ci.yml .eslintrc.js package.json
    pnpm-lock.yaml tsconfig.json build.config.ts pyproject.toml Cargo.toml go.mod pom.xml Makefile Dockerfile renovate.json
    src/a.test.js tests/test_a.py a_test.go src/test/java/ATest.java src/a.d.ts pkg/a.pyi`.split(/\s+/),
  )("%s is not", async (path) => {
    expect((await read(path, null, "a()", CODE)).code.paths).toEqual([]);
  });

  test.each("src/b.js lib/b.rb bin/tool src/rates.json pkg/page.html src/q.sql src/app.config.ts main.zig".split(" "))(
    "%s is",
    async (path) => expect((await read(path, null, "a()", CODE)).code.paths).toEqual([path]),
  );

  test.each(["src/test-mode.js", "docs/rates.js"])("%s is, if the product imports it", async (path) => {
    const base = { "src/index.js": `export * from "../${path}";` };
    const change = changeOf({ ...base, [path]: "a()" }, { [path]: "b()" }, { protect: ["**/test-*.js"] });
    expect((await readChange(change)).code.paths).toEqual([path]);
  });

  test.each([
    ["rates.json", 'read("../rates.json")', true],
    ["data/en.json", 'read(HERE / "data" / f"{lang}.json")', true],
    ["data/en.json", 'read("data", "fr.json")', false],
    ["src/template.md", 'read(HERE / "template.md")', true],
    ["docs/guide.md", '# See "docs/guide.md".', false],
    ["README.md", 'read("README.md")', false],
  ])("%s, where the product has %s", async (path, code, isProduct) => {
    expect((await read(path, "1", "2", { "src/a.py": code })).code.paths).toEqual(isProduct ? [path] : []);
  });

  test.each([
    ["a.js", "const f = x => g(x, 'a')", '// Why.\nconst f = (x) =>\n  g(\n    x,\n    "a",\n  );\r\n'],
    ["a.py", 'a = "\\u000A"\n', 'a = "\\u000a"\n'],
    ["a.py", "class A(B):\n    a = 1\n", "class A(B):\n    a: int = 1\n"],
    ["a.py", "@dataclass\nclass A:\n    a: int = 1\n", "@dataclass\nclass A:\n    a: float = 1\n"],
    ["a.py", '__version__ = "0.5.4"\n', '__version__ = "0.5.5.dev0"\n'],
    ["a.ts", 'export const VERSION = "1.2.0";', 'export const VERSION = "1.3.0-rc.1";'],
    ["a.go", 'package a\nconst Version = "v1.2.0"\n', 'package a\nconst Version = "v1.3.0"\n'],
    ["a.js", "f(a + b * c)", "\uFEFFf(a + (b * c));"],
    [
      "a.js",
      'import { b, a } from "x";\nimport c from "c";\na(b, c)',
      'import c from "c";\nimport { a, b } from "x";\na(b, c)',
    ],
    [
      "a.ts",
      "export function f(a, b) { return a.b; }",
      'import type { A } from "a";\nimport { B } from "b";\nexport interface C {}\nexport type D = 1;\nexport function f<T>(a: A, b?: B): T { return a!.b as T; }',
    ],
    [
      "a.ts",
      "class A { b = 1; f() {} }",
      "class A implements I { private readonly b: number = 1; c?: string; public f(): void {} }",
    ],
    [
      "a.py",
      "def f(a, b=1):\n    return a\n",
      'from __future__ import annotations\nimport typing as t\nfrom x import A\nif t.TYPE_CHECKING:\n    from y import B\nT = t.TypeVar("T")\ndef f(a: A, b: int = 1) -> T:\n    """Does."""\n    return (a)  # so\n',
    ],
    [
      "a.go",
      'package a\nimport ("b"; "a")\nfunc F() { g(1) }\n',
      'package a\n\nimport (\n"a"\n"b"\n)\n\n// F does.\nfunc F() {\n\tg(1)\n}\n',
    ],
    [
      "a.rs",
      "pub fn f() -> u8 { 1 }",
      "/// ```\n/// f();\n/// ```\n#[must_use]\npub fn f() -> u8 {\n    1\n}\n#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {}\n}\n",
    ],
    [
      "A.java",
      "class A { int f(List a) { return 1; } }",
      "/** A. */\nclass A {\n  @Override\n  int f(final List<B> a) {\n    return 1;\n  }\n}",
    ],
  ])("%s: %j, written otherwise", async (path, before, after) => {
    expect((await read(`src/${path}`, before, after)).code.paths).toEqual([]);
  });

  test.each([
    ["a.js", "f((a + b) * c)", "f(a + b * c)"],
    ["a.js", "function f() { return a }", "function f() { return\na }"],
    ["a.js", 'import { a } from "x"; a()', 'import { a } from "y"; a()'],
    ["a.js", "a()", 'import "polyfill"; a()'],
    ["a.js", "f('a  b')", "f('a b')"],
    ["a.js", `f(\`a  \${b}\`)`, `f(\`a \${b}\`)`],
    ["a.js", "f(/a  b/)", "f(/a b/)"],
    ["a.js", "f(/a/)", "f('/a/')"],
    ["a.js", "x = f", "x = f()"],
    ["a.js", 'const MIN_VERSION = "1.2.0"', 'const MIN_VERSION = "1.3.0"'],
    ["a.js", 'function f() { const version = "1.2.0" }', 'function f() { const version = "1.3.0" }'],
    ["a.py", 'VERSION = "1.0"\n', 'VERSION = "2.0"\n'],
    ["a.ts", "enum A { B = 1 }", "enum A { B = 2 }"],
    ["a.ts", "class A { constructor(b) {} }", "class A { constructor(private b) {} }"],
    ["a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n"],
    ["a.py", "@show.register\ndef _(v: int): pass\n", "@show.register\ndef _(v: float): pass\n"],
    ["a.py", "@dataclass\nclass A:\n    a: int\n", "@dataclass\nclass A:\n    a: ClassVar[int]\n"],
    ["a.py", "class A(BaseModel):\n    a: list[int]\n", "class A(BaseModel):\n    a: list[str]\n"],
    ["a.py", "@dataclass\nclass A:\n    a: str = 'b'\n", "@dataclass\nclass A:\n    a = 'b'\n"],
    ["a.py", "class A(NamedTuple):\n    a = 1\n", "class A(NamedTuple):\n    a: int = 1\n"],
    ["a.py", "x = (1,)\n", "x = (1)\n"],
    ["a.py", "x = 1,\n", "x = 1\n"],
    ["a.py", "x = 'a\\n'\n", "x = r'a\\n'\n"],
    ["a.py", "x = 'a'\n", "x = b'a'\n"],
    ["a.py", "@dataclass\nclass A:\n    a: int\n", "@dataclass\nclass A:\n    a: int\n    b: int\n"],
    ["a.py", "a = 1\n", "from .b import c\na = 1\n"],
    ["a.go", "package a\n", "//go:build linux\n\npackage a\n"],
    ["a.rs", "fn f() { vec![0; 3]; }", "fn f() { vec![0, 3]; }"],
    ["a.rs", "use a::{b, c::d};", "use a::{c, b::d};"],
  ])("%s: %j is not %j", async (path, before, after) => {
    expect((await read(`src/${path}`, before, after)).code.paths).toHaveLength(1);
  });
});

describe("a new line loses its behaviour", () => {
  test.each([
    [
      "a.ts",
      "function f(a: number) {\n  if (a < 0) {\n    throw new Error('no');\n  }\n  seen.add(a);\n  const b = a * 2;\n  return b;\n}",
      ["2: if ((a < 0) && false) {", "5: {}", "6: const b = a / 2;", "7: return undefined;"],
    ],
    [
      "a.py",
      "LIMIT = 3\ndef f(self, a):\n    if a is None:\n        return 0\n    self.n = 0\n    b = g(a)\n    return b\n",
      ["1: LIMIT = (3 + 1)", "3: if (a is None) and False:", "5: pass", "6: b = g(None)", "7: return None"],
    ],
    [
      "a.go",
      "package a\nfunc F(a int) (int, error) {\n\tif a < 0 {\n\t\treturn 0, Bad\n\t}\n\tn++\n\treturn a, nil\n}\n",
      [
        "3: if (a < 0) && false {",
        "6: if false { n++ }",
        "7: if true { return *new(int), *new(error) }; return a, nil",
      ],
    ],
    [
      "a.rs",
      "fn f(&mut self, a: Option<u8>) -> u8 {\n    if let Some(b) = a {\n        return b;\n    }\n    self.n += 1;\n    self.n\n}\n",
      [
        "2: if let (Some(b), true) = (a, false) {",
        "5: if false { self.n += 1; }",
        "6: if true { Default::default() } else { self.n }",
      ],
    ],
    [
      "A.java",
      "class A {\n  int f(int a) {\n    if (a < 0) throw new Bad();\n    n += a;\n    return n;\n  }\n}",
      ["3: if ((a < 0) && false) throw new Bad();", "4: { if (false) n += a; }", "5: return 0;"],
    ],
  ])("in %s", async (path, text, mutants) => {
    expect(await mutantsOf(`src/${path}`, null, text)).toEqual(mutants);
  });
});

test.each([
  ["if (a) return b;", "if (a && c) return b;", "if (a && (true || (c))) return b;"],
  ["if (a < 5) go(b);", "if (a <= 5) go(b);", "if (a < 5) go(b);"],
  ["return text.toLowerCase();", "return text.toLowerCase().trim();", "return text.toLowerCase();"],
  ["return wait(a, b, 30);", "return wait(a, b, 60);", "return wait(a, b, 30);"],
  ["return Math.round(a);", "return Math.floor(a);", "return Math.round(a);"],
  ['return replace(a, ",", b, -1);', 'return replace(a, ",", b, 1);', 'return replace(a, ",", b, -1);'],
  ["const n = parseInt(a, 10);", "const n = parseFloat(a);", "const n = parseInt(a, 10);"],
  ["return s.trimSpace(a);", 'return s.trimLeft(a, " ");', "return s.trimSpace(a);"],
  ["return abs(int(a));", "return abs(a);", "return abs(int(a));"],
  ["if (len(a) > b && !a.c) go(b);", "if (len(a) >= b) go(b);", "if (len(a) > b && !a.c) go(b);"],
  ["return a.b.c.indexOf(b) !== -1;", "return a.b.c.includes(b);", "return undefined;"],
  ["return must(parse(a, b));", "return mustParse(a, b);", "return undefined;"],
  ["return a + b;", "return b + a;", "return undefined;"],
  ["return sum;", "return Math.min(1000, sum);", "return sum;"],
  [
    'return a.role === "admin";',
    'return ["admin", "guest"].includes(a.role);',
    'return ["admin", "mutant"].includes(a.role);',
  ],
  ["return a > 50 ? 0 : b;", "return b;", "return a > 50 ? 0 : b;"],
  ["return a.name;", "return a.name ?? b;", "return a.name;"],
  ['return has(["a", "b"]);', 'return has(["a", "b", "c"]);', 'return has(["a", "b", "mutant"]);'],
  ["return a.replace(/b/, c);", "return a.replace(/b+/, c);", "return a.replace(/b/, c);"],
])("an edit of %j to %j loses just what is new", async (before, after, mutant) => {
  const inFunction = (line) => `function f(a, b) {\n${line}\n}`;
  expect(await mutantsOf("src/a.js", inFunction(before), inFunction(after))).toEqual([`2: ${mutant}`]);
});

test("a function whose only change is its signature is emptied", async () => {
  expect(await mutantsOf("src/a.js", "function f(a) {\n g() }", "function f(a, b) {\n g() }")).toHaveLength(1);
  expect(await mutantsOf("src/a.py", "def f(a):\n    g()\n", "async def f(a):\n    g()\n")).toHaveLength(1);
});

test.each([
  ["a.js", "console.log(a + 1);\nthis.logger.debug(`a`);\nif (verbose) log('b');"],
  ["a.js", "if (process.platform === 'win32') {\n  a = 1;\n}"],
  [
    "a.py",
    "import a\n__version__ = '1.2'\nlog.info('a', b + 1)\nprint(a)\nassert a > 1\nif __name__ == '__main__':\n    main()\n",
  ],
  ["a.py", "def f():\n    raise NotImplementedError\ndef g():\n    pass\nif a:  # pragma: no cover\n    b()\n"],
  ["a.go", 'package a\nfunc F() {\n\tlog.Printf("a")\n\tif err != nil {\n\t\treturn err\n\t}\n\tdefer f.Close()\n}\n'],
  ["a.go", "package a\nfunc F() {\n\t_ = a[15]\n\treturn\n}\n"],
  ["a_windows.go", "package a\nfunc F() { g() }\n"],
  ["a.rs", 'fn f() {\n    debug!("a");\n    debug_assert!(a);\n}\n#[cfg(windows)]\nfn g() { h(); }\n'],
  ["A.java", 'class A { void f() {\n  LOGGER.warn("a");\n  System.err.println(a);\n} }'],
])("no mutant is made in %s: %j", async (path, text) => {
  expect(await mutantsOf(`src/${path}`, null, text)).toEqual([]);
});

test("a message, a comment or a type that changes beside code gets no mutant", async () => {
  const before = "function f(a) {\n  if (!a) throw new Error('no a');\n  const b = g(a);\n  return b;\n}";
  const after =
    "function f(a) {\n  if (!a) throw new Error('a is missing');\n  const b: B = g(a); // so\n  return b + 1;\n}";
  expect(await mutantsOf("src/a.ts", before, after)).toEqual([expect.stringMatching(/^4: /)]);
});

test("a line that a formatter broke off gets no mutant", async () => {
  const [before, after] = ['function f(a = "", b) { g(); }', 'function f(\n  a = "",\n  b = 1,\n) { g(); }'];
  expect(await mutantsOf("src/a.js", before, after)).toEqual(["3: b = (1 + 1),"]);
});

test("a deleted check is put back, unless it was only rewritten", async () => {
  const before = "def f(user):\n    if user.banned:\n        return False\n    return user.admin\n";
  expect(await mutantsOf("src/a.py", before, "def f(user):\n    return user.admin\n")).toEqual(["2: if user.banned:"]);
  expect(await mutantsOf("src/a.py", before, "def f(user):\n    return not user.banned and user.admin\n")).toEqual([
    "2: return (True or (not user.banned)) and user.admin",
  ]);
});

test.each([
  [
    "a name that is still used",
    "a.py",
    'def f(s, n):\n    if n < 0:\n        raise ValueError("no")\n    return s[:n]\n',
    "def f(s, n):\n    cut = s[:n]\n    return cut\n",
    "2: if n < 0:",
  ],
  [
    "a like check before it",
    "a.go",
    "package a\nfunc F(s string) int {\nif len(s) > 9 {\nreturn 0\n}\nif len(s) == 5 {\nreturn 0\n}\nreturn g(s)\n}\n",
    "package a\nfunc F(s string) int {\nif len(s) > 9 {\nreturn 0\n}\nreturn g(s)\n}\n",
    "6: if len(s) == 5 {",
  ],
])("a deleted check is put back despite %s", async (_, path, before, after, mutant) => {
  expect((await mutantsOf(`src/${path}`, before, after))[0]).toBe(mutant);
});

test("a check that moved into a function is not put back", async () => {
  const before = "def f(n):\n    if n < 0:\n        raise Bad()\n    return n\n";
  const after = "def check(m):\n    if m < 0:\n        raise Bad()\ndef f(n):\n    check(n)\n    return n\n";
  expect(await mutantsOf("src/a.py", before, after)).toEqual(["2: if (m < 0) and False:", "5: pass"]);
});

test("a numeric key is left alone, and a version that is not the package's is not", async () => {
  expect(await mutantsOf("src/a.js", "a = {\n1: true,\n}", "a = {\n1: true,\n429: true,\n}")).toEqual([
    "3: 429: false,",
  ]);
  expect(await mutantsOf("src/a.py", 'MIN_VERSION = "1.0"\n', 'MIN_VERSION = "9.0"\n')).toEqual([
    '1: MIN_VERSION = "1.0"',
  ]);
});

test("a negative number becomes zero", async () => {
  expect(await mutantsOf("src/a.py", null, "ALL = -1\n")).toEqual(["1: ALL = -(1 - 1)"]);
});

test("an edit that no mutation reaches has no mutant", async () => {
  expect(await mutantsOf("src/a.rs", "fn f() {\nlet n = 5;\n}", "fn f() {\nlet n: u8 = 5;\n}")).toEqual([]);
});

test("a line that left its block has a mutant", async () => {
  expect(await mutantsOf("src/a.py", "if a:\n    b()\n    c()\n", "if a:\n    b()\nc()\n")).toEqual(["3: pass"]);
});

test("code that moved is mutated only if nothing else is new", async () => {
  const moved = { "src/a.js": null, "src/b.js": "a();\nb();\nc();\n" };
  const linesOf = async (edits) =>
    (await readChange(changeOf({ "src/a.js": moved["src/b.js"] }, edits))).sites.map(({ file }) => file.path);
  expect(await linesOf(moved)).toHaveLength(3);
  expect(await linesOf({ ...moved, "src/c.js": "d();" })).toEqual(["src/c.js"]);
});

test("the first mutants are spread over files and hunks", async () => {
  const calls = (name, count) => Array.from({ length: count }, (_, at) => `${name}${at}();\n`).join("");
  const edits = { "src/a.js": `${calls("a", 30)}old();\n${calls("b", 1)}`, "src/c.js": calls("c", 1) };
  const { sites } = await readChange(changeOf({ "src/a.js": "old();\n" }, edits));
  expect(sites.slice(0, 4).map(({ file, line }) => `${file.path}:${line}`)).toEqual([
    "src/a.js:1",
    "src/c.js:1",
    "src/a.js:32",
    "src/a.js:17",
  ]);
  expect(sites).toHaveLength(32);
});
