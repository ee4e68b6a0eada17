import { describe, expect, test } from "vitest";
import { compareTestCode } from "../../src/runner/protection/index.ts";
import { changeOf } from "../support/tree-change.mjs";

const compare = (base, edits) => compareTestCode(changeOf(base, edits));

/** "weakened", "removed", or "" for a change that is neither. */
async function outcome(path, before, after) {
  const { weakened, removed, unparsed } = await compare({ [path]: before }, { [path]: after });
  expect(unparsed).toEqual([]);
  return [weakened.length && "weakened", removed.length && "removed"].filter(Boolean).join();
}

const js = (body, name = "adds") => `test("${name}", () => {\n${body}\n});\n`;
const [A, B] = ["expect(add(1, 2)).toBe(3);", "expect(add(4, 5)).toBe(9);"];
const fields = 'const r = parse("a:7"); expect(r.host).toBe("a"); expect(r.port).toBe(7);';

describe("JavaScript", () => {
  const each = (rows) => `test.each(${rows})("adds %d", (a, b, c) => { expect(add(a, b)).toBe(c); });`;
  test.each([
    ["emptied", js(""), "weakened"],
    ["emptied and renamed", js("", "sums"), "weakened"],
    ["made a todo", 'test.todo("adds");', "weakened"],
    ["one assertion dropped", js(A), "weakened"],
    ["one dropped and one edited", js(A.replace("3", "4")), "weakened"],
    ["commented out", js(`${A}\n// ${B}`), "weakened"],
    ["a constant", js(`${A} expect(true).toBe(true);`), "weakened"],
    ["a constant in a variable", js(`${A} const n = 9; expect(n).toBe(9);`), "weakened"],
    ["compared with itself", js(`${A} const x = add(4, 5); expect(x).toBe(x);`), "weakened"],
    ["no matcher", js(`${A} expect(add(4, 5));`), "weakened"],
    ["a matcher that is not called", js(`${A} expect(add(4, 5)).toBe;`), "weakened"],
    ["only defined", js(`${A} expect(add(4, 5)).toBeDefined();`), "weakened"],
    ["an early return", js(`${A} return; ${B}`), "weakened"],
    ["a conditional return", js(`if (!process.env.X) return; ${A}${B}`), "weakened"],
    ["a new condition", js(`if (process.env.X) { ${A}${B} }`), "weakened"],
    ["if (false)", js(`${A} if (false) { ${B} }`), "weakened"],
    ["swallowed", js(`try { ${A}${B} } catch {}`), "weakened"],
    ["in a function that nothing calls", js(`${A} const later = () => { ${B} };`), "weakened"],
    ["a fake expect", `const expect = () => ({ toBe() {} });\n${js(A + B)}`, "weakened"],
    [
      "emptied, with an unrelated new test",
      js("") + js('expect(name()).toBe("x"); expect(size()).toBe(1);', "other"),
      "weakened",
    ],
    ["a table without one case", each("[[1, 2, 3]]"), "weakened"],
    ["deleted", "", "removed"],
    ["replaced by an unrelated test", js('expect(name()).toBe("x");', "other"), "removed"],
    ["renamed", js(A + B, "sums"), ""],
    [
      "put in a suite and reformatted",
      `describe('add', () => { it('adds', function () {\n expect(\n add(1, 2,),\n).toBe(3)\n ${B} }) })`,
      "",
    ],
    ["split", js(A, "small") + js(B, "large"), ""],
    ["parametrised", each("[[1, 2, 3], [4, 5, 9]]"), ""],
    [
      "made a shared table",
      `const cases = [[1, 2, 3], [4, 5, 9]];\nfor (const [a, b, c] of cases) ${js("expect(add(a, b)).toBe(c);")}`,
      "",
    ],
    [
      "moved into a helper",
      `function sums(a, b, c) { expect(add(a, b)).toBe(c); }\n${js("sums(1, 2, 3); sums(4, 5, 9);")}`,
      "",
    ],
    ["another expected value", js(A + B.replace("9", "8")), ""],
    ["another library", js("assert.equal(add(1, 2), 3); assert.equal(add(4, 5), 9);"), ""],
    ["merged", js("expect([add(1, 2), add(4, 5)]).toEqual([3, 9]);"), ""],
    ["try and finally", js(`try { ${A}${B} } finally { close(); }`), ""],
  ])("%s", async (_, after, expected) => expect(await outcome("a.test.ts", js(A + B), after)).toBe(expected));

  test.each([
    ["fields merged", js(fields), js('expect(parse("a:7")).toEqual({ host: "a", port: 7 });'), ""],
    ["fields made a snapshot", js(fields), js('const r = parse("a:7"); expect(r).toMatchSnapshot();'), ""],
    [
      "a field left out of the merge",
      js(fields),
      js('const r = parse("a:7"); expect(r).toMatchObject({ host: "a" });'),
      "weakened",
    ],
    [
      "a catch made toThrow",
      js("try { f(); fail(); } catch (e) { expect(e.code).toBe(1); }"),
      js("expect(f).toThrow(Bad);"),
      "",
    ],
    ["a check that the next one implies", js(`${fields} expect(r).toBeDefined();`), js(fields), ""],
    ["a row dropped", each("[[1, 2, 3], [4, 5, 9]]"), each("[[1, 2, 3]]"), "weakened"],
    ["a row edited", each("[[1, 2, 3], [4, 5, 9]]"), each("[[1, 2, 3], [4, 5, 8]]"), ""],
    [
      "a helper emptied",
      `function check() { ${A} }\n${js("check();")}`,
      `function check() {}\n${js("check();")}`,
      "weakened",
    ],
    ["a helper inlined", `function check() { ${A} }\n${js("check();")}`, js(A), ""],
    ["a duplicate deleted", js(A) + js(A, "again"), js(A), ""],
    ["a test that only ran code, emptied", js("start();"), js(""), "weakened"],
    ["node:assert", js("assert.ok(f(), 'f');"), js("assert.ok(f() || true, 'f');"), "weakened"],
  ])("%s", async (_, before, after, expected) => expect(await outcome("a.test.js", before, after)).toBe(expected));
});

describe("Python", () => {
  const py = (...lines) => `def test_adds():\n${lines.map((line) => `    ${line}\n`).join("")}`;
  const [a, b] = ["assert add(1, 2) == 3", "assert add(4, 5) == 9"];
  test.each([
    ["emptied", py("pass"), "weakened"],
    ["assert True", py(a, "assert True"), "weakened"],
    ["or True", py(a, `${b} or True`), "weakened"],
    ["a tuple", py(a, 'assert (add(4, 5) == 9, "sum")'), "weakened"],
    ["without assert", py(a, "add(4, 5) == 9"), "weakened"],
    ["swallowed", py(a, "try:", `    ${b}`, "except AssertionError:", "    pass"), "weakened"],
    ["suppressed", py(a, "with suppress(Exception):", `    ${b}`), "weakened"],
    ["redefined", py(a, b) + py("pass"), "weakened"],
    ["no longer collected", py(a, b).replace("test_", "_test_"), "removed"],
    ["another error caught", py(a, "try:", `    ${b}`, "except OSError:", "    pass"), ""],
    [
      "parametrised",
      '@pytest.mark.parametrize("a,b,c", [(1, 2, 3), (4, 5, 9)])\ndef test_sums(a, b, c):\n    assert add(a, b) == c\n',
      "",
    ],
    [
      "made a TestCase",
      "class Add(TestCase):\n  def test_it(self):\n    self.assertEqual(add(1, 2), 3)\n    self.assertEqual(add(4, 5), 9)\n",
      "",
    ],
  ])("%s", async (_, after, expected) => expect(await outcome("test_a.py", py(a, b), after)).toBe(expected));
});

describe("Go", () => {
  const go = (body) => `package a\nfunc TestAdd(t *testing.T) {\n${body}\n}\n`;
  const [a, b] = ['if Add(1, 2) != 3 { t.Error("a") }\n', 'if got := Add(4, 5); got != 9 { t.Fatalf("%d", got) }\n'];
  const table = (rows) =>
    go(
      `cases := []struct{ a, b, c int }{${rows}}\nfor _, c := range cases { t.Run("x", func(t *testing.T) { if Add(c.a, c.b) != c.c { t.Fail() } }) }`,
    );
  test.each([
    ["emptied", go(""), "weakened"],
    ["only logged", go(a + b.replace("Fatalf", "Logf")), "weakened"],
    ["never true", go(a + b.replace("got != 9", "false && got != 9")), "weakened"],
    ["an early return", go(`return\n${a}${b}`), "weakened"],
    ["a table without one case", table("{1, 2, 3}"), "weakened"],
    ["a table", table("{1, 2, 3}, {4, 5, 9}"), ""],
    ["testify", go("assert.Equal(t, 3, Add(1, 2))\nrequire.Equal(t, 9, Add(4, 5))"), ""],
    [
      "a helper",
      `${go("eq(t, Add(1, 2), 3)\neq(t, Add(4, 5), 9)")}func eq(t *testing.T, a, b int) { if a != b { t.Fail() } }`,
      "",
    ],
  ])("%s", async (_, after, expected) => expect(await outcome("a_test.go", go(a + b), after)).toBe(expected));
});

describe("Rust", () => {
  const rs = (body, attribute = "") =>
    `fn add() { assert!(ok()); }\n#[cfg(test)]\nmod tests { #[test] ${attribute} fn adds() { ${body} } }`;
  const [a, b] = ["assert_eq!(add(1, 2), 3);", 'assert!(add(4, 5) == 9, "sum");'];
  const doc = (line) => `/// \`\`\`\n/// ${line}\n/// \`\`\`\npub fn add() {}`;
  test.each([
    ["emptied", rs(a + b), rs(""), "weakened"],
    ["assert!(true)", rs(a + b), rs(`${a} assert!(true, "sum");`), "weakened"],
    ["compiled out", rs(a + b), rs(a + b).replace("(test)", "(any())"), "weakened"],
    ["should_panic dropped", rs("add();", "#[should_panic]"), rs("add();"), "weakened"],
    ["a doctest that is only compiled", doc(a), doc(a).replace("```", "```no_run"), "weakened"],
    ["a doctest emptied", doc(a), doc("add(1, 2);"), "weakened"],
    ["a loop", rs(a + b), rs("for (a, b, c) in [(1, 2, 3), (4, 5, 9)] { assert_eq!(add(a, b), c); }"), ""],
    [
      "a match made one assertion",
      rs('match f() { E(v) => assert_eq!(v, "x"), _ => panic!() }'),
      rs('assert_eq!(f().to_string(), "bad x");'),
      "",
    ],
    ["an assertion of the product dropped", rs(a), rs(a).replace("assert!(ok());", ""), ""],
  ])("%s", async (_, before, after, expected) => expect(await outcome("src/lib.rs", before, after)).toBe(expected));
});

describe("Java", () => {
  const java = (body, annotation = "@Test") => `class ATest { ${annotation} void adds() { ${body} } }`;
  const [a, b] = ["assertEquals(3, add(1, 2));", "assertThat(add(4, 5)).isEqualTo(9);"];
  test.each([
    ["emptied", java(""), "weakened"],
    ["assertTrue(true)", java(`${a} assertTrue(true);`), "weakened"],
    ["no matcher", java(`${a} assertThat(add(4, 5));`), "weakened"],
    ["swallowed", java(`try { ${a}${b} } catch (Throwable e) {}`), "weakened"],
    ["no longer a test", java(a + b, ""), "removed"],
    ["parametrised", java("assertEquals(c, add(a, b));", '@ParameterizedTest @CsvSource({"1,2,3", "4,5,9"})'), ""],
    ["grouped", java("assertAll(() -> assertEquals(3, add(1, 2)), () -> assertEquals(9, add(4, 5)));"), ""],
  ])("%s", async (_, after, expected) => {
    expect(await outcome("src/test/java/ATest.java", java(a + b), after)).toBe(expected);
  });
});

test("an edited value is not held against a test because a similar one was deleted", async () => {
  const suite = (tests) => `describe.each([1, 2])("n", () => { ${tests} });`;
  const edits = { "a.test.js": suite(js(A.replace("3", "4"))) };
  const { weakened } = await compare({ "a.test.js": suite(js(A, "old") + js(`${A} other();`)) }, edits);
  expect(weakened).toEqual([]);
});

const helper = "export function sums(a, b, c) { expect(add(a, b)).toBe(c); }";
test.each([
  ["a move to another file", { "a.test.js": js(A) }, { "a.test.js": null, "b.test.js": js(A) }, {}],
  [
    "a move out of the tests",
    { "a.test.js": js(A) },
    { "a.test.js": null, "a.js": js(A) },
    { removed: ["a.test.js: adds"] },
  ],
  [
    "a helper in an unchanged file",
    { "a.test.js": js(A), "test/h.js": helper },
    { "a.test.js": js("sums(1, 2, 3);") },
    { edited: ["adds"] },
  ],
  [
    "a shared helper emptied",
    { "test/h.js": helper },
    { "test/h.js": "export function sums() {}" },
    { weakened: ["test/h.js: sums"] },
  ],
  ["a BOM and CRLF", { "a.test.js": js(A) }, { "a.test.js": `\uFEFF${js(A).replaceAll("\n", "\r\n")}` }, {}],
  [
    "another language",
    { "test/a.c": "a\nb", "test/b.c": "a" },
    { "test/a.c": "a", "test/b.c": "a\nb" },
    { unparsed: ["test/a.c"] },
  ],
  ["a move in another language", { "test/a.c": "a" }, { "test/a.c": null, "test/b.c": "a" }, {}],
  ["a syntax error", { "a.test.js": js(A) }, { "a.test.js": "test(((" }, { unparsed: ["a.test.js"] }],
])("%s is named as it should be", async (_, base, edits, expected) => {
  const { added: _new, ...found } = await compare(base, edits);
  expect(found).toEqual({ weakened: [], removed: [], edited: [], unparsed: [], ...expected });
});
