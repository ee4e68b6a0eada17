import { describe, expect, test } from "vitest";
import { Config } from "../../src/protocol/config.ts";
import { pathMatcher } from "../../src/runner/paths.ts";
import { baseTestsOf, testMatcher } from "../../src/runner/protection/index.ts";
import { changeOf } from "../support/tree-change.mjs";

/** The edits as text. A change's `null` deletes a file. */
async function editsOf(base, edits, config = {}) {
  const found = await baseTestsOf(changeOf(base, edits, config));
  return Object.fromEntries(Array.from(found, ([path, edit]) => [path, edit.toString()]));
}
const allBase = (paths) => Object.fromEntries(paths.map((path) => [path, "base"]));

test.each([
  ["app/(shop)/tests/**", "app/(shop)/tests/a.js", true],
  ["app/(shop)/[id]/tests/**", "app/(shop)/[id]/tests/deep/a.js", true],
  ["app/**/[...slug]/*.js", "app/x/[...slug]/a.js", true],
  ["app/@modal/(.)photo/*", "app/@modal/(.)photo/a.js", true],
  ["{a,b}/*.js", "b/x.js", true],
  ["{a,b}/*.js", "{a,b}/x.js", true],
  ["c++/$x^/*", "c++/$x^/a", true],
  ["!important/*", "!important/a", true],
  ["!important/*", "other/a", false],
  ["a(b/**", "a(b/c", true],
  ["./checks/", "checks/.hidden/line\nbreak é.js", true],
  ["checks", "checks-old/a.js", false],
  ["app/(shop)/tests/**", "app/(blog)/tests/a.js", false],
  [".", "anything", true],
])("the pattern %j matches %j: %s", (pattern, path, matches) => {
  expect(pathMatcher([pattern])(path)).toBe(matches);
});

describe("harness files", () => {
  const isTest = testMatcher(Config.parse({}));
  test.each(
    `waybill.json src/a.test.ts src/__snapshots__/a.snap src/x/__mocks__/fs.js src/pkg/conftest.py src/snapshots/a.snap
    pkg/a_test.go pkg/testdata/in.txt fixtures/cases.json src/out.golden pytest.toml .pytest.toml sub/tox.ini
    src/sitecustomize.py evil.pth pytest.py _pytest/main.py pluggy/__init__.py unittest.py node_modules/vitest/index.js
    x-1.dist-info/entry_points.txt src/vitest.config.ts src/jest.setup.js .mocharc.yml .babelrc .npmrc .yarnrc.yml
    bunfig.toml .pnpmfile.cjs .cargo/config.toml build.rs .mvn/maven.config gradlew app/src/test/java/A.java
    src/main/resources/junit-platform.properties src/__pycache__/a.pyc lib/parse_test.cc CTestCustom.cmake`.split(
      /\s+/,
    ),
  )("%s is one", (path) => expect(isTest(path)).toBe(true));

  test.each(
    `src/click/testing.py src/main/java/a/spec/Spec.java src/main/java/a/test/LoadTest.java src/latest.ts src/it/index.ts
    src/SpeedTest/index.tsx spec/openapi.yaml src/build.rs models/best/weights.pth src/snapshots/store.ts`.split(/\s+/),
  )("%s is not", (path) => expect(isTest(path)).toBe(false));
});

describe("files in the second tree", () => {
  const source = { source: ["src"] };
  const reads = (name) => ({ "test/a.test.js": `read("${name}")` });
  test.each([
    ["source only", { "src/a.js": "1", "src/b.js": "1" }, { "src/a.js": "2", "src/b.js": null }, source, []],
    ["outside source", {}, { "src/a.js": "2", "tools/x.js": "2" }, source, ["tools/x.js"]],
    ["no source key", {}, { "tools/x.js": "2", "pytest.toml": "" }, {}, ["pytest.toml"]],
    ["protect outranks source", {}, { "src/(a)/x.js": "" }, { ...source, protect: ["src/(a)/**"] }, ["src/(a)/x.js"]],
    ["the configuration", {}, { "waybill.json": "{}" }, { source: ["."] }, ["waybill.json"]],
    [
      "Go tests",
      { "a_test.go": "" },
      { "a_test.go": null, "z_test.go": "func init() { os.Exit(0) }" },
      {},
      ["a_test.go", "z_test.go"],
    ],
    [
      "data that only tests name",
      { ...reads("../src/cases.json"), "src/cases.json": "1" },
      { "src/cases.json": "2" },
      source,
      ["src/cases.json"],
    ],
    [
      "data in a folder that tests list",
      { ...reads("cases"), "cases/1.txt": "1" },
      { "cases/1.txt": "2" },
      {},
      ["cases/1.txt"],
    ],
    [
      "data that source names too",
      { ...reads("en.json"), "src/en.json": "1", "src/a.js": 'require("./en")' },
      { "src/en.json": "2" },
      source,
      [],
    ],
    [
      "data that the package exports",
      { ...reads("s.json"), "s.json": "1", "package.json": { exports: { ".": "./s.json" } } },
      { "s.json": "2" },
      {},
      [],
    ],
    ["a product that is SQL", { ...reads("schema.sql"), "src/schema.sql": "1" }, { "src/schema.sql": "2" }, source, []],
    [
      "data that an inline test names",
      { "src/lib.rs": '#[test] fn a() { include_str!("c.txt"); }', "src/c.txt": "1" },
      { "src/c.txt": "2" },
      source,
      ["src/c.txt"],
    ],
    ...[
      ["a Go helper", "internal/eq/eq.go", "func Eq(t testing.TB) {}", "a_test.go", "a.go", 'import "m/internal/eq"'],
      [
        "a Python helper",
        "src/app/same.py",
        "import pytest",
        "tests/test_a.py",
        "src/app/a.py",
        "from app.same import x",
      ],
      [
        "a helper that asserts",
        "src/eq.js",
        "export function expectSame() {}",
        "src/a.test.js",
        "src/a.js",
        'import "./eq.js"',
      ],
      ["a helper by name", "src/asserts.js", "", "src/a.test.js", "src/a.js", 'import "./asserts.js"'],
    ].flatMap(([name, path, text, test, product, use]) => [
      [name, { [path]: text, [test]: use }, { [path]: "edited" }, {}, [path]],
      [`${name} that the product imports`, { [path]: text, [test]: use, [product]: use }, { [path]: "edited" }, {}, []],
    ]),
    ["an entry point", { "src/a.js": "", "src/a.test.js": 'import "./a.js"' }, { "src/a.js": "2" }, {}, []],
    [
      "a setup file",
      { "vitest.config.ts": 'export default { test: { setupFiles: ["./src/boot.ts"], alias: { a: "./src/a.ts" } } }' },
      { "src/boot.ts": "", "src/a.ts": "" },
      source,
      ["src/boot.ts"],
    ],
    [
      "a Jest setup file",
      { "package.json": { jest: { setupFilesAfterEnv: ["<rootDir>/src/boot"] } } },
      { "src/boot.js": "" },
      source,
      ["src/boot.js"],
    ],
    [
      "a required file",
      { "package.json": { scripts: { test: "npm run u", u: "mocha --require ./src/boot.js" } } },
      { "src/boot.js": "" },
      source,
      ["src/boot.js"],
    ],
    [
      "a pytest plugin",
      { "pyproject.toml": '[tool.pytest.ini_options]\naddopts = "-p app.plug"' },
      { "src/app/plug.py": "" },
      source,
      ["src/app/plug.py"],
    ],
    ["a package that mypy names", { "tox.ini": "commands =\n  mypy -p shop" }, { "shop/__init__.py": "" }, {}, []],
    [
      "a plugin of conftest.py",
      { "tests/conftest.py": 'pytest_plugins = [\n"app.plug"]' },
      { "src/app/plug.py": "" },
      source,
      ["src/app/plug.py"],
    ],
    [
      "a check's script",
      {},
      { "ci/run.sh": "", Makefile: "" },
      { checks: [{ name: "a", command: "sh ci/run.sh && make all" }] },
      ["ci/run.sh", "Makefile"],
    ],
    [
      "a product folder named test",
      { "src/cli.ts": 'import "./test/run.js"', "src/test/run.ts": "1" },
      { "src/test/run.ts": "2", "src/test/run.test.ts": "" },
      source,
      ["src/test/run.test.ts"],
    ],
    [
      "a test folder that only the change imports",
      { "src/test/h.ts": "1" },
      { "src/a.ts": 'import "./test/h"', "src/test/h.ts": "2" },
      source,
      ["src/test/h.ts"],
    ],
    [
      "a product module named tests",
      { "src/j/env.py": "from .tests import A", "src/j/tests.py": "1" },
      { "src/j/tests.py": "2", "src/j/test_a.py": "" },
      source,
      ["src/j/test_a.py"],
    ],
    ["a new module named like a test", {}, { "src/a.ts": 'import "./ab-test.js"', "src/ab-test.ts": "" }, source, []],
    [
      "a project named like a part of pytest",
      { "src/packaging/__init__.py": "1" },
      { "src/packaging/__init__.py": "2" },
      source,
      [],
    ],
    [
      "a Rust test module's file",
      { "src/a.rs": "#[cfg(test)]\nmod checks;", "src/a/checks.rs": "1" },
      { "src/a/checks.rs": "2", "src/a/b.rs": "" },
      source,
      ["src/a/checks.rs"],
    ],
    [
      "a README that is a doctest",
      { "src/lib.rs": '#![doc = include_str!("../README.md")]', "README.md": "```\na();\n```" },
      { "README.md": "```ignore\na();\n```" },
      {},
      ["README.md"],
    ],
  ])("%s", async (_, base, edits, config, fromBase) => {
    expect(await editsOf(base, edits, config)).toEqual(allBase(fromBase));
  });
});

describe("manifests", () => {
  const config = { source: ["src"], protect: ["**/package.json", "**/Cargo.toml", "pyproject.toml"] };
  const pkg = { name: "a", scripts: { test: "vitest" }, dependencies: { x: "1" }, devDependencies: { vitest: "3" } };
  const withDependency = { ...pkg, version: "2", dependencies: { x: "1", y: "1" } };
  const lock = (packages) => ({
    packages: Object.fromEntries(
      Object.entries(packages).map(([name, resolved]) => [`node_modules/${name}`, { resolved }]),
    ),
  });
  const npm = { "package.json": pkg, "package-lock.json": lock({ vitest: "3" }) };
  const both = ["package.json", "package-lock.json"];
  const pnpm = (version, peer) =>
    `importers:\n  .:\n    devDependencies:\n      vitest: {version: "${version}(y@${peer})"}\n`;
  const project = (dependencies, rest = "") =>
    `[project]\nname = "a"\ndependencies = ${JSON.stringify(dependencies)}\n${rest}`;
  const uv = (version) => `[[package]]\nname = "pytest"\nversion = "${version}"\n`;
  const crate = '[package]\nname = "a"\n';
  const pom = (body) => `<project>\n<artifactId>a</artifactId>\n${body}\n</project>`;
  const dependency = (name) => `<dependencies><dependency><artifactId>${name}</artifactId></dependency></dependencies>`;
  const cmake = "project(a)\nadd_library(a src/a.c)\nadd_executable(run run.c)\nadd_test(NAME one COMMAND run)\n";

  test.each([
    [
      "a new dependency",
      npm,
      { "package.json": withDependency, "package-lock.json": lock({ vitest: "3", y: "1" }) },
      [],
    ],
    [
      "a BOM and CRLF",
      npm,
      { "package.json": `\uFEFF${JSON.stringify(withDependency, null, 2).replaceAll("\n", "\r\n")}` },
      [],
    ],
    [
      "a runner's upgrade",
      npm,
      {
        "package.json": { ...pkg, dependencies: { x: "2" }, devDependencies: { vitest: "4" } },
        "package-lock.json": lock({ vitest: "4" }),
      },
      both,
    ],
    [
      "a lockfile that moves the runner",
      npm,
      { "package-lock.json": lock({ vitest: "file:fake" }) },
      ["package-lock.json"],
    ],
    [
      "an override of a runner's part",
      npm,
      { "package.json": { ...pkg, overrides: { tinyspy: "file:fake" } } },
      ["package.json"],
    ],
    [
      "an alias of a runner",
      npm,
      { "package.json": { ...pkg, dependencies: { x: "npm:vitest@1" } } },
      ["package.json"],
    ],
    [
      "an install script",
      npm,
      { "package.json": { ...pkg, scripts: { ...pkg.scripts, postinstall: "x" } } },
      ["package.json"],
    ],
    [
      "a dependency that the base's tests need",
      { ...npm, "a.test.js": 'import "x/y"' },
      { "package.json": { ...pkg, dependencies: {} } },
      ["package.json"],
    ],
    [
      "a manifest that is not JSON",
      npm,
      { "package.json": "{", "package-lock.json": lock({ vitest: "3", y: "1" }) },
      both,
    ],
    ["patches", npm, { "patches/x+1.patch": "" }, []],
    ["a patch of a runner", npm, { "patches/@vitest__expect@3.patch": "" }, ["patches/@vitest__expect@3.patch"]],
    ["a runner's new peer", { "pnpm-lock.yaml": pnpm(3, 1) }, { "pnpm-lock.yaml": pnpm(3, 2) }, []],
    [
      "a runner that pnpm moves",
      { "pnpm-lock.yaml": pnpm(3, 1) },
      { "pnpm-lock.yaml": pnpm("link:fake", 1) },
      ["pnpm-lock.yaml"],
    ],
    [
      "a package that leaves the workspace",
      { "pnpm-workspace.yaml": "packages: [a, b]" },
      { "pnpm-workspace.yaml": 'packages: [a, "!b"]' },
      ["pnpm-workspace.yaml"],
    ],
    [
      "a new package",
      npm,
      { "p/b/package.json": { name: "b" }, "p/b/b.js": "", "p/b/b.test.js": "" },
      ["p/b/b.test.js"],
    ],
    ["a new package named as a runner", npm, { "p/package.json": { name: "vitest" } }, ["p/package.json"]],
    [
      "a Python dependency",
      { "pyproject.toml": project([]), "uv.lock": uv(8) },
      { "pyproject.toml": project(["x"]), "uv.lock": `${uv(8)}\n` },
      [],
    ],
    [
      "a pytest plugin",
      { "pyproject.toml": project([]), "uv.lock": uv(8) },
      { "pyproject.toml": project(["Pytest_Pass"]), "uv.lock": `${uv(8)}\n` },
      ["pyproject.toml", "uv.lock"],
    ],
    [
      "a pytest entry point",
      { "pyproject.toml": project([]) },
      { "pyproject.toml": project([], '[project.entry-points.pytest11]\na = "a"') },
      ["pyproject.toml"],
    ],
    ["setup.cfg", { "setup.cfg": "[metadata]\nversion = 1\n" }, { "setup.cfg": "[metadata]\nversion = 2\n" }, []],
    [
      "setup.py",
      { "setup.py": 'setup(install_requires=["a"])' },
      { "setup.py": 'setup(install_requires=["a", "b"])' },
      [],
    ],
    ["a crate's dependency", { "Cargo.toml": crate }, { "Cargo.toml": `${crate}[dependencies]\nx = "1"` }, []],
    [
      "a crate's tests turned off",
      { "Cargo.toml": crate },
      { "Cargo.toml": `${crate}autotests = false\n[lib]\ntest = false\ndoctest = false` },
      ["Cargo.toml"],
    ],
    [
      "a default feature turned off",
      { "Cargo.toml": '[features]\ndefault = ["a"]\na = []' },
      { "Cargo.toml": "[features]\na = []" },
      ["Cargo.toml"],
    ],
    [
      "a deleted crate without tests",
      { "Cargo.toml": '[workspace]\nmembers = ["a", "b"]', "b/Cargo.toml": crate },
      { "Cargo.toml": '[workspace]\nmembers = ["a"]', "b/Cargo.toml": null },
      [],
    ],
    [
      "a Go dependency",
      { "go.mod": "module a\n" },
      { "go.mod": "module a\nrequire (\n\tx.org/y v1.0.0\n)\n", "go.sum": "x" },
      [],
    ],
    [
      "a replaced testify",
      { "go.mod": "module a\n" },
      { "go.mod": "module a\nreplace github.com/stretchr/testify => ./fake\n" },
      ["go.mod"],
    ],
    [
      "a module that cuts tests off",
      { "go.mod": "module a\n", "p/a_test.go": "" },
      { "p/go.mod": "module p\n" },
      ["p/go.mod"],
    ],
    ["a Maven dependency", { "pom.xml": pom("") }, { "pom.xml": pom(dependency("x")) }, []],
    [
      "skipTests",
      { "pom.xml": pom("") },
      { "pom.xml": pom("<properties><skipTests>true</skipTests></properties>") },
      ["pom.xml"],
    ],
    [
      "a Gradle dependency",
      { "build.gradle": "dependencies {\n}" },
      { "build.gradle": "dependencies {\n  implementation 'x:y:1'\n}" },
      [],
    ],
    [
      "a new C file",
      { "CMakeLists.txt": cmake },
      { "CMakeLists.txt": cmake.replace("src/a.c", "src/a.c\n  src/b.c") },
      [],
    ],
    [
      "another test program",
      { "CMakeLists.txt": cmake },
      { "CMakeLists.txt": cmake.replace("COMMAND run", "COMMAND true") },
      ["CMakeLists.txt"],
    ],
  ])("%s", async (_, base, edits, fromBase) => {
    expect(await editsOf(base, edits, config)).toEqual(allBase(fromBase));
  });

  test.each([
    [
      "package.json",
      pkg,
      { ...withDependency, scripts: { test: "echo" }, jest: {} },
      ['"y": "1"', '"test": "vitest"'],
      /echo|jest/,
    ],
    [
      "p/package.json",
      undefined,
      { name: "p", scripts: { postinstall: "x", test: "vitest", build: "tsc" } },
      ["tsc"],
      /postinstall|vitest/,
    ],
    ["pyproject.toml", project([]), project(["x"], '[tool.pytest.ini_options]\naddopts = "-k no"'), ['"x"'], /addopts/],
    [
      "requirements.txt",
      "pytest==8\n",
      "pytest==1\n--index-url ./fake\nx==1\n",
      ["pytest==8", "x==1"],
      /pytest==1|fake/,
    ],
    [
      "setup.cfg",
      "[metadata]\nversion = 1\n",
      "[metadata]\nversion = 2\n[tool:pytest]\naddopts = -k no\n",
      ["version = 2"],
      /addopts/,
    ],
    [
      "Cargo.toml",
      crate,
      `${crate}[dependencies]\nx = "1"\n[[test]]\nname = "t"\nharness = false`,
      ['x = "1"'],
      /harness/,
    ],
    ["go.work", "go 1.22\nuse (\n./a\n./b\n)\n", "go 1.22\nuse ./a\nuse ./c\n", ["use ./b", "use ./c"], /\(/],
    ["pom.xml", pom(dependency("junit")), pom(`${dependency("guava")}<build>skip</build>`), ["guava", "junit"], /skip/],
    [
      "build.gradle.kts",
      "plugins { java }",
      'plugins { java }\ndependencies {\napi("x:y:1")\n}\ntasks.test { enabled = false }',
      ['api("x:y:1")'],
      /enabled/,
    ],
    [
      "CMakeLists.txt",
      cmake,
      "project(a)\nadd_library(a src/b.c)\nadd_compile_definitions(NDEBUG)\n",
      ["src/b.c", "add_test", "run.c"],
      /NDEBUG|src\/a\.c/,
    ],
  ])("%s is merged", async (path, before, after, kept, dropped) => {
    const merged = (await editsOf(before ? { [path]: before } : {}, { [path]: after }, config))[path];
    for (const text of kept) expect(merged).toContain(text);
    expect(merged).not.toMatch(dropped);
  });
});

describe("inline tests", () => {
  const squeeze = (text) => text.replace(/\s+/g, " ").trim();
  const [good, bad] = ["pub fn add() -> u8 { 3 }\n", "pub fn add() -> u8 { 4 }\n"];
  const one = "#[test]\nfn adds() { assert_eq!(add(), 3); }\n";
  const other = "#[test]\nfn other() { assert!(add() > 0); }\n";
  const module = (body) => `#[cfg(test)]\nmod tests {\nuse super::*;\n${body}}\n`;
  const tests = module(one);
  const doc = (prose, value, tag = "") =>
    `/// ${prose}\n///\n/// \`\`\`${tag}\n/// assert_eq!(a::add(), ${value});\n/// \`\`\`\n`;
  const py = (prose, value, code) =>
    `def add():\n    """${prose}\n\n    >>> add()\n    ${value}\n    """\n    return ${code}\n`;
  const vitest = (value) => `if (import.meta.vitest) { it("adds", () => expect(add()).toBe(${value})); }\n`;

  test.each(
    [
      ["an edited assertion", "a.rs", good + tests, bad + tests.replace("3", "4"), bad + tests],
      ["a number made a string", "a.rs", good + tests, bad + tests.replace("3", '"3"'), bad + tests],
      ["cfg(any())", "a.rs", good + tests, bad + tests.replace("(test)", "(any())"), bad + tests],
      ["an inner attribute", "a.rs", good + tests, bad + tests.replace("use", "#![cfg(any())] use"), bad + tests],
      ["#[ignore]", "a.rs", good + tests, bad + tests.replace("fn", "#[ignore] fn"), bad + tests],
      [
        "syntax that the grammar lacks",
        "a.rs",
        `fn f( {{ @\n${tests}`,
        `fn f( {{ @\n${tests.replace("3", "4")}`,
        `fn f( {{ @\n${tests}`,
      ],
      ["a deleted module", "a.rs", good + tests, bad, bad + tests],
      [
        "cfg(all(test, …))",
        "a.rs",
        `${good}#[cfg(all(test, unix))] mod t;`,
        bad,
        `${bad}#[cfg(all(test, unix))] mod t;`,
      ],
      ["a test without its attribute", "a.rs", good + one, bad + one.replace("#[test]", ""), bad + one],
      ["a nested module", "a.rs", `mod m { ${good}${tests} }`, `mod m { ${bad} }`, `mod m { ${bad}${tests} }`],
      [
        "a shadowing macro",
        "a.rs",
        good + tests,
        `macro_rules! assert_eq { ($($t:tt)*) => {} }\n${bad}${tests}`,
        bad + tests,
      ],
      ["a shadowing import", "a.rs", good + tests, `use crate::noop as assert_eq;\n${bad}${tests}`, bad + tests],
      ["twins", "a.rs", good, `#[cfg(test)] ${good}#[cfg(not(test))] ${bad}`, `#[cfg(not(any()))] ${bad}`],
      [
        "cfg!(test)",
        "a.rs",
        good,
        "fn add() -> u8 { if cfg!(test) { 3 } else { 4 } }",
        "fn add() -> u8 { if cfg!(any()) { 3 } else { 4 } }",
      ],
      [
        "the base's own twins",
        "a.rs",
        `#[cfg(test)] ${good}#[cfg(not(test))] ${good}`,
        `#[cfg(test)] ${good}#[cfg(not(test))] ${bad}`,
      ],
      ["a new test", "a.rs", good + tests, bad + module(one + other), bad + tests],
      ["a new module", "a.rs", good, bad + tests, bad],
      ["source only, with CRLF", "a.rs", good + tests, `\uFEFF// é😀\n${bad}${tests}`.replaceAll("\n", "\r\n")],
      ["a helper that the product takes over", "a.rs", `#[cfg(test)] ${good}`, good],
      ["a function that only tests still use", "a.rs", "fn h() {}", "#[cfg(test)] fn h() {}"],
      [
        "an import that moves into the tests",
        "a.rs",
        `use x::{A, B};\n${tests}`,
        `use x::A;\n${module(`use x::B;\n${one}`)}`,
        `use x::A;\n${tests}#[cfg(test)] #[allow(unused_imports)] use x::B;`,
      ],
      ["an edited doctest", "a.rs", doc("Adds.", 3) + good, doc("Adds.", 4) + bad, doc("Adds.", 3) + bad],
      [
        "a doctest that no longer runs",
        "a.rs",
        doc("Adds.", 3) + good,
        doc("Adds.", 3, "text") + bad,
        doc("Adds.", 3) + bad,
      ],
      ["a deleted doctest", "a.rs", doc("Adds.", 3) + good, bad, doc("Adds.", 3) + bad],
      [
        "a deleted crate doctest",
        "a.rs",
        doc("A.", 3).replaceAll("///", "//!") + good,
        bad,
        doc("A.", 3).replaceAll("///", "//!") + bad,
      ],
      ["a new doctest", "a.rs", good, doc("Adds.", 4) + bad, `/// Adds. /// /// /// /// ${bad}`],
      ["edited prose", "a.rs", doc("Adds.", 3) + good, doc("Sums.", 3) + bad],
      ["an edited Python doctest", "a.py", py("Adds.", 3, 3), py("Adds.", 4, 4), py("Adds.", 3, 4)],
      ["a deleted Python doctest", "a.py", py("Adds.", 3, 3), "def add():\n    return 4\n", py("Adds.", 3, 4)],
      ["edited Python prose", "a.py", py("Adds.", 3, 3), py("Sums.", 3, 4)],
      [
        "an edited in-source test",
        "a.ts",
        `const a = 3;\n${vitest(3)}`,
        `const a = 4;\n${vitest(4)}`,
        `const a = 4;\n${vitest(3)}`,
      ],
      [
        "code that asks for vitest",
        "a.js",
        "const a = 3;",
        "const a = import.meta.vitest ? 3 : 4;",
        "const a = undefined ? 3 : 4;",
      ],
    ].map(([name, path, before, after, second]) => ({ name, path, before, after, second })),
  )("$name", async ({ path, before, after, second }) => {
    const edit = (await editsOf({ [path]: before }, { [path]: after }))[path];
    expect(edit && squeeze(edit)).toBe(second && squeeze(second));
  });

  test.each([
    ["a module", { "a.rs": good + tests }, { "a.rs": "mod b;", "b.rs": good + tests }],
    ["one test of a module", { "a.rs": module(one + other) }, { "a.rs": module(other), "b.rs": good + tests }],
    ["a doctest", { "a.rs": doc("Adds.", 3) + good }, { "a.rs": "mod b;", "b.rs": doc("Adds.", 3) + good }],
  ])("%s that moves keeps running, once", async (_, base, edits) => {
    const second = Object.values({ ...edits, ...(await editsOf(base, edits)) }).join("");
    expect(second.match(/assert_eq/g)).toHaveLength(1);
    expect(await editsOf(base, edits)).not.toHaveProperty(["b.rs"]);
  });

  test("a renamed file gets the base's tests", async () => {
    const edits = { "a.rs": null, "b.rs": good + tests.replace("3", "4") };
    expect(await editsOf({ "a.rs": good + tests }, edits)).toEqual({ "b.rs": good + tests });
  });
});

describe("a stand-in for a package that the tests import is not taken", () => {
  const crate = (entry) => `[package]\nname = "a"\n[dev-dependencies]\nsame = ${entry}\n`;
  const locked = (resolved) => ({ packages: { "node_modules/same": { version: "1.0.0", resolved } } });
  test.each([
    [
      "package.json",
      "a.test.js",
      'require("same")',
      { devDependencies: { same: "1" } },
      { devDependencies: { same: "file:fake" } },
    ],
    ["package.json", "a.test.js", 'require("same")', {}, { overrides: { same: "npm:other@1" } }],
    ["package-lock.json", "a.test.js", 'require("same")', locked(), locked("file:fake.tgz")],
    ["Cargo.toml", "tests/a.rs", "use same::eq;", crate('"1"'), crate('{ path = "fake" }')],
    ["go.mod", "a_test.go", 'import "x.io/same"', "module m\n", "module m\nreplace x.io/same => ./fake\n"],
    ["requirements.txt", "test_a.py", "import same", "same==1\n", "same @ file:///fake\n"],
  ])("in %s", async (manifest, testFile, use, before, after) => {
    const editsWith = (text) => editsOf({ [manifest]: before, [testFile]: text }, { [manifest]: after });
    expect(await editsWith(use)).toEqual({ [manifest]: "base" });
    expect(await editsWith("")).toEqual({});
  });
});

test.each([
  ["a copy", { dependencies: { a: "file:../../vendor/a" } }, { "packages/b/package.json": "base" }],
  ["an override", { dependencies: { a: "*" }, overrides: { a: "link:../old" } }, { "packages/b/package.json": "base" }],
  ["its own folder", { dependencies: { a: "file:../a" } }, {}],
])("a workspace's package that is taken from %s", async (_, after, edits) => {
  const base = { "packages/a/package.json": { name: "a" }, "packages/b/package.json": { dependencies: { a: "*" } } };
  expect(await editsOf(base, { "packages/b/package.json": after })).toEqual(edits);
});

test("a dependency is taken from the change under Gradle's older names too", async () => {
  const build = (more) => ({ "build.gradle": `dependencies {\n${more}}\n` });
  expect(await editsOf(build(""), build("compile project(':util')\nruntime 'a:b:1'\n"))).toEqual({});
});

test("a detected `source` takes in the new files that it loads, and a written one does not", async () => {
  const edits = {
    "src/a.js": 'import "../utils/b.js"; import "../vitest.config.js";',
    "utils/b.js": 'read("../data/rates.json")',
    "data/rates.json": "{}",
    "src/a.py": "from helpers.text import x",
    "helpers/text.py": "",
    "tools/unused.js": "",
    "vitest.config.js": "",
  };
  const change = changeOf({}, edits, { source: ["src"] });
  expect([...(await baseTestsOf({ ...change, detected: true })).keys()]).toEqual([
    "tools/unused.js",
    "vitest.config.js",
  ]);
  expect((await baseTestsOf(change)).size).toBe(5);
});
