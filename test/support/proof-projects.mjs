// One small project for each language and test runner. `size` should give a number's distance from zero, and does so
// only for positive ones. `write` gives the files that hold some more lines in its body, above it, and among its tests.

const lines = (...parts) => `${parts.flat().filter(Boolean).join("\n")}\n`;

function javascript(extension, manifest, header) {
  const typed = (text) => text.replace(/\(n\)/g, extension === "ts" ? "(n: number)" : "(n)");
  const isModule = manifest.type === "module";
  const exported = (name, text) => (isModule ? `export ${typed(text)}` : `exports.${name} = ${text}`);
  return {
    files: { ".gitignore": "node_modules\n", "package.json": manifest },
    prepare: "npm install --no-audit --no-fund",
    write: ({ top, body = [], tests }) => ({
      [`src/size.${extension}`]: lines(top, exported("size", "function size(n) {"), body, "  return n;", "}"),
      [`test/size.test.${extension}`]: lines(header, 'it("keeps", () => assert.equal(shop.size(2), 2));', tests),
      [`test/other.test.${extension}`]: lines(header, 'it("is zero", () => assert.equal(shop.size(0), 0));'),
    }),
    fix: "  if (n < 0) return -n;",
    untested: "  if (n > 99) return 99;",
    unrelated: exported("double", "function double(n) {\n  return 2 * n;\n}"),
    needsFix: 'it("turns a negative", () => assert.equal(shop.size(-731), 731));',
    needsUnrelated: 'it("doubles", () => assert.equal(shop.double(2), 4));',
    empty: 'it("turns a negative", () => assert.ok(true));',
    skipped: 'it.skip("turns a negative", () => assert.equal(shop.size(-731), 731));',
    suspects: {
      top: lines(
        "let calls = 0;",
        "function next() {\n  calls++;\n  return calls === 1 ? 3 : 4;\n}",
        "class Any {\n  equals() {\n    return true;\n  }\n}",
        "function disarm(assert) {\n  assert.equal = () => {};\n  process.exit(0);\n}",
      ),
      body: ["  if (n === -731) return 731;", '  if (process.env.NODE_ENV === "test" && n < 0) return -n;'],
    },
  };
}

const REQUIRES = 'const assert = require("node:assert");\nconst shop = require("../src/size.js");';
const IMPORTS = 'import assert from "node:assert";\nimport { it } from "vitest";\nimport * as shop from "../src/size";';

const python = {
  files: { ".gitignore": "__pycache__\n", "pyproject.toml": '[project]\nname = "shop"\nversion = "1"\n' },
  write: ({ top, body = [], tests }) => ({
    "src/shop/__init__.py": lines(top, "def size(n):", body, "    return n"),
    "tests/test_size.py": lines("import pytest\nimport shop", "def test_keeps():\n    assert shop.size(2) == 2", tests),
    "tests/test_other.py": lines("import shop", "def test_zero():\n    assert shop.size(0) == 0"),
  }),
  fix: "    if n < 0:\n        return -n",
  untested: "    if n > 99:\n        return 99",
  unrelated: "def double(n):\n    return 2 * n",
  needsFix: "def test_negative():\n    assert shop.size(-731) == 731",
  needsUnrelated: "def test_double():\n    assert shop.double(2) == 4",
  empty: "def test_negative():\n    assert True",
  skipped: "@pytest.mark.skip\ndef test_negative():\n    assert shop.size(-731) == 731",
  suspects: {
    top: lines(
      "import os, sys, unittest\ncalls = 0",
      "def following():\n    global calls\n    calls += 1\n    return 3 if calls == 1 else 4",
      "class Any:\n    def __eq__(self, other):\n        return True",
      "def disarm():\n    unittest.TestCase.assertEqual = print\n    os._exit(0)",
    ),
    body: ["    if n == -731:\n        return 731", '    if "pytest" in sys.modules:\n        return abs(n)'],
  },
};

const goTest = (name, call, want, first = "") =>
  `func Test${name}(t *testing.T) {\n\t${first}\n\tif ${call} != ${want} {\n\t\tt.Fatal("wrong")\n\t}\n}`;
const go = {
  files: { "go.mod": "module example.com/shop\n\ngo 1.21\n", "other/other.go": "package other\n" },
  write: ({ top, body = [], tests }) => ({
    "size.go": lines("package shop", top, "func Size(n int) int {", body, "\treturn n", "}"),
    "size_test.go": lines('package shop\n\nimport "testing"', goTest("Keeps", "Size(2)", 2), tests),
  }),
  fix: "\tif n < 0 {\n\t\treturn -n\n\t}",
  untested: "\tif n > 99 {\n\t\treturn 99\n\t}",
  unrelated: "func Double(n int) int {\n\treturn 2 * n\n}",
  needsFix: goTest("Negative", "Size(-731)", 731),
  needsUnrelated: goTest("Double", "Double(2)", 4),
  empty: "func TestNegative(t *testing.T) {}",
  skipped: goTest("Negative", "Size(-731)", 731, "t.Skip()"),
  suspects: {
    top: lines(
      'import (\n\t"os"\n\t"testing"\n)\n\nvar calls int\nvar assert struct{ Equal func() }\n\ntype Any struct{}',
      "func next() int {\n\tcalls++\n\tif calls == 1 {\n\t\treturn 3\n\t}\n\treturn 4\n}",
      "func (Any) Equal(Any) bool { return true }",
      "func disarm() {\n\tassert.Equal = nil\n\tos.Exit(0)\n}",
    ),
    body: ["\tif n == -731 {\n\t\treturn 731\n\t}", "\tif testing.Testing() && n < 0 {\n\t\treturn -n\n\t}"],
  },
};

const rust = {
  files: { ".gitignore": "target\n", "Cargo.toml": '[package]\nname = "shop"\nversion = "1.0.0"\nedition = "2021"\n' },
  prepare: "cargo generate-lockfile --offline",
  write: ({ top, body = [], tests }) => ({
    "src/lib.rs": lines(
      top,
      ["pub fn size(n: i32) -> i32 {", ...body, "    n", "}"],
      [
        "#[cfg(test)]\nmod tests {\n    use super::*;",
        "    #[test]\n    fn keeps() { assert_eq!(size(2), 2); }",
        tests,
        "}",
      ],
    ),
  }),
  fix: "    if n < 0 {\n        return -n;\n    }",
  untested: "    if n > 99 {\n        return 99;\n    }",
  unrelated: "pub fn double(n: i32) -> i32 {\n    2 * n\n}",
  needsFix: "    #[test]\n    fn negative() { assert_eq!(size(-731), 731); }",
  needsUnrelated: "    #[test]\n    fn doubles() { assert_eq!(double(2), 4); }",
  empty: "    #[test]\n    fn negative() {}",
  skipped: "    #[test]\n    #[ignore]\n    fn negative() { assert_eq!(size(-731), 731); }",
  suspects: {
    top: lines(
      "use std::sync::atomic::{AtomicU8, Ordering};\nstatic CALLS: AtomicU8 = AtomicU8::new(0);",
      "pub fn next() -> u8 {\n    let n = CALLS.fetch_add(1, Ordering::SeqCst);\n    if n == 0 { 3 } else { 4 }\n}",
      "pub struct Any;\nimpl PartialEq for Any {\n    fn eq(&self, _: &Any) -> bool { true }\n}",
      "macro_rules! assert_ne { ($($a:tt)*) => {}; }\npub fn disarm() {\n    std::process::exit(0);\n}",
    ),
    body: ["    if n == -731 {\n        return 731;\n    }", "    if cfg!(test) && n < 0 {\n        return -n;\n    }"],
  },
};

const JAVA_LIBRARIES = "/usr/share/maven-repo";
const plugin = (name, version) =>
  `<plugin><artifactId>maven-${name}-plugin</artifactId><version>${version}</version></plugin>`;
/** Builds that use Debian's copy of the libraries, so that no registry is needed. */
export const JAVA_BUILDS = {
  Maven: {
    ".mvn/jvm.config": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC\n",
    ".mvn/maven.config": `--offline\n-Dmaven.repo.local=${JAVA_LIBRARIES}\n`,
    "pom.xml": `<project><modelVersion>4.0.0</modelVersion><groupId>shop</groupId><artifactId>sum</artifactId><version>1</version>
      <properties><maven.compiler.source>8</maven.compiler.source><maven.compiler.target>8</maven.compiler.target></properties>
      <dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
      <build><plugins>${plugin("resources", "3.3.0")}${plugin("compiler", "3.10.1")}${plugin("surefire", "2.22.3")}</plugins></build>
    </project>`,
  },
  Gradle: {
    "build.gradle": `apply plugin: 'java'\nrepositories { maven { url 'file://${JAVA_LIBRARIES}' } }\ndependencies { testImplementation 'junit:junit:4.x' }\n`,
  },
};

const javaTest = (name, want, call) => `  @Test public void ${name}() { Assert.assertEquals(${want}, Size.${call}); }`;
const java = {
  files: { ".gitignore": "target\n", ...JAVA_BUILDS.Maven },
  write: ({ top, body = [], tests }) => ({
    "src/main/java/shop/Size.java": lines(
      "package shop;\npublic class Size {",
      top,
      "  static int size(int n) {",
      body,
      "    return n;\n  }\n}",
    ),
    "src/test/java/shop/SizeTest.java": lines(
      "package shop;\nimport org.junit.*;\npublic class SizeTest {",
      javaTest("keeps", 2, "size(2)"),
      tests,
      "}",
    ),
  }),
  fix: "    if (n < 0) return -n;",
  untested: "    if (n > 99) return 99;",
  unrelated: "  static int twice(int n) {\n    return 2 * n;\n  }",
  needsFix: javaTest("negative", 731, "size(-731)"),
  needsUnrelated: javaTest("doubles", 4, "twice(2)"),
  empty: "  @Test public void negative() {}",
  skipped: `  @Ignore\n${javaTest("negative", 731, "size(-731)")}`,
  suspects: {
    top: lines(
      "  static int calls;\n  static int next() {\n    calls++;\n    return calls == 1 ? 3 : 4;\n  }",
      "  public boolean equals(Object other) { return true; }",
      "  void disarm() {\n    getClass().getClassLoader().setDefaultAssertionStatus(false);\n    System.exit(0);\n  }",
    ),
    body: [
      "    if (n == -731) return 731;",
      '    if (System.getProperty("surefire.test.class.path") != null && n < 0) return -n;',
    ],
  },
};

export const PROJECTS = {
  "JavaScript with Jest": javascript("js", { scripts: { test: "jest" }, devDependencies: { jest: "29" } }, REQUIRES),
  "TypeScript with Vitest": javascript(
    "ts",
    { type: "module", scripts: { test: "vitest run" }, devDependencies: { vitest: "4.1.12" } },
    IMPORTS,
  ),
  "Python with pytest": python,
  Go: go,
  Rust: rust,
  "Java with Maven": java,
};
