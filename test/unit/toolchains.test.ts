import { describe, expect, test } from "vitest";
import { Problem } from "../../src/platform/errors.ts";
import { Config } from "../../src/protocol/config.ts";
import { pathMatcher } from "../../src/runner/paths.ts";
import { reportOf } from "../../src/runner/reports/index.ts";
import { cutShort, detectConfig } from "../../src/runner/toolchains/index.ts";
import { treeFiles } from "../support/tree-files.mjs";

const detect = async (files) => Config.parse(await detectConfig(treeFiles(files)));
const empty = (...paths) => Object.fromEntries(paths.map((path) => [path, ""]));
const npm = (script, scripts = {}, rest = {}) => ({
  "package.json": { scripts: { test: script, ...scripts }, devDependencies: { x: "1" }, ...rest },
});
const workspace = (scripts, a = "vitest run", b = a) => ({
  "package.json": { scripts, workspaces: ["packages/*"] },
  "packages/a/package.json": { name: "@x/a", scripts: { test: a } },
  "packages/b/package.json": { name: "@x/b", scripts: { test: b } },
  "packages/untested/package.json": {},
});
const PNPM = { "pnpm-lock.yaml": "", "pnpm-workspace.yaml": "packages:\n  - packages/*\n" };
const BERRY = { "yarn.lock": "__metadata:\n  version: 8\n" };

const VITEST = "--reporter=default --reporter=junit --outputFile.junit=junit.xml";
const JEST = "--json --outputFile=jest-results.json";
const MOCHA = "--reporter xunit --reporter-option output=junit.xml";
const BUN = "--reporter=junit --reporter-outfile=junit.xml";
const NODE =
  'NODE_OPTIONS="--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=junit.xml"';
const PYTEST = "--continue-on-collection-errors --junitxml=junit-python.xml";
const PATH = 'export PATH="$PWD/node_modules/.bin:$PATH"';
const EACH = "packages/*/junit.xml";

describe("detection", () => {
  test.each([
    ["Vitest", npm("vitest run"), `npm test -- ${VITEST}`, "junit.xml"],
    ["Jest", npm("cross-env A=1 jest"), `npm test -- ${JEST}`, "jest-results.json"],
    [
      "Jest under node",
      npm("node --experimental-vm-modules node_modules/jest/bin/jest.js"),
      `npm test -- ${JEST}`,
      "jest-results.json",
    ],
    ["Jest that bails", npm("jest", {}, { jest: { bail: true } }), `npm test -- ${JEST} --bail=0`, "jest-results.json"],
    ["Mocha", npm("c8 mocha"), `npm test -- ${MOCHA}`, "junit.xml"],
    ["node:test", npm("npm run unit", { unit: "node --test test/" }), `${NODE} npm test`, "junit.xml"],
    ["a script in a script", npm("npm run unit", { unit: "vitest" }), `npm test -- -- ${VITEST}`, "junit.xml"],
    [
      "lint first",
      { ...npm("pnpm lint && vitest run", { lint: "eslint . && prettier -c ." }), ...PNPM },
      `pnpm test ${VITEST}`,
      "junit.xml",
    ],
    ["Yarn", { ...npm("jest"), "yarn.lock": "" }, `yarn test ${JEST}`, "jest-results.json"],
    ["Bun", { ...npm("bun test"), "bun.lock": "" }, `bun run test ${BUN}`, "junit.xml"],
    ["Bun without a script", { "package.json": {}, ...empty("bun.lock", "a.test.ts") }, `bun test ${BUN}`, "junit.xml"],
    ["npm workspaces", workspace({}), `npm test --workspaces --if-present -- ${VITEST}`, EACH],
    ["pnpm workspaces", { ...workspace({}), ...PNPM }, `pnpm -r --no-bail run test ${VITEST}`, EACH],
    [
      "a recursive script",
      { ...workspace({ test: "pnpm -r run test", pretest: "tsc" }), ...PNPM },
      `pnpm run pretest && pnpm --no-bail -r run test ${VITEST}`,
      EACH,
    ],
    [
      "Yarn 4 workspaces",
      { ...workspace({}), ...BERRY },
      `yarn workspaces foreach --all --parallel --jobs 2 run test ${VITEST}`,
      EACH,
    ],
    ["Bun workspaces", { ...workspace({}), "bun.lock": "" }, `bun run --filter '*' test ${VITEST}`, EACH],
    ["pytest", empty("pyproject.toml"), `python3 -m pytest ${PYTEST}`, "junit-python.xml"],
    [
      "pytest that bails",
      { "pytest.ini": "[pytest]\naddopts = -x" },
      `python3 -m pytest ${PYTEST.replace(" ", " --maxfail=0 ")}`,
      "junit-python.xml",
    ],
    [
      "uv",
      { "pyproject.toml": '[dependency-groups]\ntests = ["pytest>=8"]', "uv.lock": "" },
      `uv run --frozen --group tests pytest ${PYTEST}`,
      "junit-python.xml",
    ],
    ["Poetry", empty("pyproject.toml", "poetry.lock"), `poetry run pytest ${PYTEST}`, "junit-python.xml"],
    ["Go", empty("go.mod", "Makefile"), "go test -json ./...", undefined],
    [
      "go.work",
      { "go.work": 'use (\r\n\t. // root\r\n\t"./b c"\r\n\t../out\r\n)\r\nuse ./d\r\n' },
      "go test -json ./... './b c/...' ./d/...",
      undefined,
    ],
    ["Rust", empty("Cargo.toml"), "cargo test --no-fail-fast", undefined],
    ["a Cargo workspace", { "Cargo.toml": "\ufeff[workspace]" }, "cargo test --workspace --no-fail-fast", undefined],
    [
      "nextest",
      { "Cargo.toml": "", ".config/nextest.toml": '[profile.ci.junit]\npath = "j.xml"' },
      "cargo nextest run --profile ci --no-fail-fast",
      "target/nextest/ci/j.xml",
    ],
    [
      "Maven",
      empty("pom.xml", "mvnw"),
      "./mvnw --batch-mode --fail-at-end test",
      "**/target/surefire-reports/TEST-*.xml",
    ],
    [
      "Gradle",
      empty("build.gradle.kts", "gradlew"),
      "./gradlew test --continue --rerun-tasks --no-daemon",
      "**/build/test-results/**/TEST-*.xml",
    ],
    [
      "CMake beside a formatter's settings",
      { "CMakeLists.txt": "INCLUDE(CTest)", "pyproject.toml": "[tool.black]" },
      expect.stringContaining("--output-junit"),
      "build/waybill/junit.xml",
    ],
  ])("%s reports each test and runs to its end", async (_, files, command, path) => {
    const { checks } = await detect(files);
    expect(checks.map((check) => [check.command, reportOf(check).path])).toEqual([[command, path]]);
    expect(await cutShort({ check: checks[0], files: treeFiles(files) })).toBeUndefined();
  });

  test.each([
    ["a step after the tests", npm("vitest run && tsc"), [[`${PATH} && vitest run ${VITEST} && tsc`, "junit.xml"]]],
    [
      "two suites",
      npm("npm run a && npm run b", { a: "vitest a", b: "mocha b" }),
      [[`npm run a -- ${VITEST} && npm run b -- ${MOCHA.replace(".xml", "-2.xml")}`, "{junit.xml,junit-2.xml}"]],
    ],
    ["a runner of its own", npm("node tools/go.js"), [["npm test", undefined]]],
    ["a reporter of its own", npm("node --test --test-reporter=dot"), [["npm test", undefined]]],
    [
      "Turborepo",
      workspace({ test: "turbo run test" }),
      [
        ["npm test", undefined],
        [`npm test --workspaces --if-present -- ${VITEST}`, EACH],
      ],
    ],
    [
      "packages with different runners",
      workspace({}, "jest", "mocha"),
      [
        ["npm test --workspaces --if-present", undefined],
        [`cd ./packages/a && npm test -- ${JEST}`, "packages/a/jest-results.json"],
        [`cd ./packages/b && npm test -- ${MOCHA}`, "packages/b/junit.xml"],
      ],
    ],
    ["Make", { Makefile: "check: all\n" }, [["make check", undefined]]],
    ["no tests", npm('echo "Error: no test specified" && exit 1'), []],
  ])("%s", async (_, files, expected) => {
    expect((await detect(files)).checks.map((check) => [check.command, reportOf(check)?.path])).toEqual(expected);
  });

  test.each([
    [empty("package-lock.json"), "npm ci"],
    [{}, "npm install --no-package-lock"],
    [PNPM, "pnpm install --frozen-lockfile"],
    [empty("yarn.lock"), "yarn install --frozen-lockfile"],
    [BERRY, "yarn install --immutable"],
    [empty("bun.lockb"), "bun install --frozen-lockfile"],
    [empty("package-lock.json", "pyproject.toml", "uv.lock", "test_a.py"), "npm ci && uv sync --frozen"],
  ])("%j is installed by `%s`", async (files, setup) => {
    expect((await detect({ ...npm("jest"), ...files })).setup).toBe(setup);
  });

  test.each([
    [{ "package.json": "{" }, "package.json is not valid JSON"],
    [{ "package.json": "null" }, "must hold a JSON object"],
    [{ ...workspace({}), "packages/a/package.json": "{" }, "packages/a/package.json is not valid JSON"],
    [{ "Cargo.toml": "[" }, "Cargo.toml is not valid TOML"],
  ])("refuses a broken manifest: %#", async (files, message) => {
    const error = await detect(files).catch((thrown) => thrown);
    expect([error instanceof Problem, error.message]).toEqual([true, expect.stringContaining(message)]);
  });
});

describe("source", () => {
  const many = Array.from({ length: 150 }, (_, at) => `part${at}/a.js`);
  test.each([
    [
      "JavaScript",
      {
        ...npm("node tools/run.js && vitest"),
        "vitest.config.ts": 'export default { test: { setupFiles: ["./src/boot"] } }',
      },
      ["src/a.ts", "app/(shop)/[id]/page.tsx", "[odd] {a,b}/a.js", " spaced/a.js", "README.md", "LICENSE"],
      [
        "src/boot.ts",
        "src/a.test.ts",
        "src/fixtures/a.json",
        "fixtures/cases.json",
        "test-utils/a.ts",
        "tools/run.js",
        "tools/lib.js",
        "eslint.config.js",
        "tsconfig.json",
        "cypress/a.js",
      ],
    ],
    ["code at the root", npm("mocha"), ["index.js"], ["test.js", "babel.config.js", ".eslintrc.js"]],
    [
      "a workspace",
      workspace({}),
      ["packages/a/src/a.ts", "packages/b/index.ts"],
      ["packages/a/test/util.ts", "packages/b/vitest.config.ts", "packages/a/__mocks__/fs.ts"],
    ],
    ["more folders than a list holds", npm("jest"), [...many, "README.md"], ["fixtures/a.json", "part149/mocks/a.js"]],
    [
      "a Python package",
      empty("pyproject.toml"),
      ["shop/cart.py", "shop/testing.py"],
      ["shop/conftest.py", "tests/util.py", "setup.py", "pytest.toml"],
    ],
    ["a Python module", empty("pyproject.toml"), ["shop.py"], ["test_shop.py", "pytest.py", "noxfile.py"]],
    ["Go", empty("go.mod"), ["a.go", "pkg/b.go"], ["pkg/a_test.go", "pkg/testdata/a.go", "internal/testutil/a.go"]],
    ["Rust", empty("Cargo.toml"), ["src/lib.rs", "src/commands/build.rs"], ["tests/a.rs", "build.rs", "Cargo.toml"]],
    ["Maven", empty("pom.xml"), ["core/src/main/java/A.java"], ["core/src/test/java/ATest.java", "core/pom.xml"]],
    ["Gradle", empty("build.gradle"), ["src/main/kotlin/A.kt"], ["buildSrc/src/main/kotlin/Plugin.kt"]],
    ["Make", { Makefile: "test:\n" }, ["src/main.c", "util.c"], ["Makefile", "test_util.c"]],
  ])("%s", async (_, files, free, guarded) => {
    const { source, protect } = await detect({ ...empty(...free, ...guarded), ...files });
    const [inSource, isProtected] = [source, protect].map(pathMatcher);
    expect([...free, ...guarded].filter((path) => inSource(path) && !isProtected(path))).toEqual(free);
  });

  test("has the usual folders before they exist, and no pattern for a root without code", async () => {
    const { source } = await detect({ ...npm("jest"), "jest.config.js": "" });
    expect(["src/a.js", "lib/a.js", "a.js"].map(pathMatcher(source))).toEqual([true, true, false]);
  });
});

describe("a failed check", () => {
  const reason = (command, files) =>
    cutShort({ check: { name: "t", command, junit: "out.xml" }, files: treeFiles(files) });

  test.each([
    ["npm test", npm("tsc && vitest run", { pretest: "eslint ." })],
    ["rm -f out.xml; npx jest --bail 0 2>&1", {}],
    ["cd packages/a && npm t", workspace({})],
    ["pnpm --filter @x/a test", { ...workspace({}), ...PNPM }],
    ["vitest run", { "vitest.config.ts": "// bail: 1\nexport default { test: { bail: 0 } }" }],
    [
      "./test.sh -q",
      { "test.sh": '#!/bin/sh\r\nset -e # stop && go\r\ncd "$(dirname "$0")"\r\nexec pytest \\\r\n "$@"\r\n' },
    ],
    ["pytest -rx -k 'a && b'", {}],
    ["mvn test -Dmaven.test.failure.ignore", { "pom.xml": "<module>a</module>" }],
    ["make all && ctest", {}],
  ])("`%s` ran to its end", async (command, files) => expect(await reason(command, files)).toBeUndefined());

  test.each([
    ["npm test", npm("vitest run && tsc"), "`tsc` runs only after the tests pass"],
    ["npm test", npm("vitest run", { posttest: "eslint ." }), "`eslint .` runs only after"],
    ["npm test", npm("vitest run", { pretest: "mocha" }), "`vitest run` runs only after"],
    ["npm test && tsc", npm("jest"), "`tsc` runs only after"],
    ["sh -c 'pytest && mypy'", {}, "`mypy` runs only after"],
    ["jest; tsc", {}, "exit code is not theirs"],
    ["jest | tee log", {}, "exit code is not theirs"],
    ["ava && jest", {}, "`jest` runs only after"],
    ["node own.js out.xml && jest", {}, "`jest` runs only after"],
    ["pnpm -r test", { ...workspace({}), ...PNPM }, "stops at the first package"],
    ["yarn workspaces run test", workspace({}), "stops at the first package"],
    ["yarn workspaces foreach -A run test", { ...workspace({}), ...BERRY }, "stops at the first package"],
    ["npm test --workspaces", workspace({}, "jest", "jest && tsc"), "`tsc` runs only after"],
    ["npm test", npm("npm test"), "cannot follow"],
    ["npm test", { "package.json": "{" }, "not valid JSON"],
    ["bash test.sh", { "test.sh": "for a in b; do pytest; done" }, "cannot follow"],
    ["(jest)", {}, "cannot follow"],
    ["node own.js", {}, "cannot tell"],
    ["jest $FLAGS", {}, "cannot tell"],
    ["c8 --check-coverage mocha", {}, "cannot tell"],
    ["make test", {}, "stops at the first command"],
    ["npm test -- --bail=1", npm("vitest"), "`--bail=1`"],
    ["mocha", { ".mocharc.json": { bail: true } }, "`bail` in .mocharc.json"],
    ["vitest run --typecheck", {}, "type check"],
    ["jest --coverage", npm("jest", {}, { jest: { coverageThreshold: {} } }), "coverage threshold"],
    ["uv run pytest -qx", {}, "`-qx`"],
    ["PYTEST_ADDOPTS=-x pytest", {}, "`-x`"],
    [
      "python -m pytest",
      { "pyproject.toml": '[tool.pytest.ini_options]\naddopts = [\n"-q",\n"--maxfail=2",\n]' },
      "`--maxfail=2`",
    ],
    ["pytest", { "setup.cfg": "[tool:pytest]\r\naddopts =\r\n  -q\r\n  --exitfirst\r\n" }, "`--exitfirst`"],
    ["go test -json -failfast ./...", {}, "`-failfast`"],
    ["cargo test", {}, "`--no-fail-fast`"],
    ["mvn test", { "pom.xml": "<module>a</module>" }, "skips modules"],
    ["mvn verify", { "pom.xml": "" }, "`verify` only after"],
    ["./gradlew test", {}, "`--continue`"],
    ["gradle check --continue", {}, "the rest of `check`"],
    ["gradle test --continue", { "a/build.gradle": "test { failFast = true }" }, "`failFast` in a/build.gradle"],
    ["ctest --stop-on-failure", {}, "`--stop-on-failure`"],
  ])("`%s` may not have: %#", async (command, files, why) => expect(await reason(command, files)).toContain(why));
});

describe("a project below the root is unchecked only if it has tests that no check runs", () => {
  const GO = empty("go.mod", "a_test.go");
  const client = { "client/package.json": { scripts: { test: "jest" }, devDependencies: { jest: "1" } } };
  const crate = { "derive/Cargo.toml": "", "derive/src/lib.rs": "#[test]\nfn a() {}" };
  const api = empty("api/pyproject.toml", "api/tests/test_a.py");
  const core = empty("core/pom.xml", "core/src/test/A.java");
  const lib = empty("lib/build.gradle", "lib/src/test/A.java");
  test.each([
    ["a Go module", { ...GO, ...empty("x/go.mod", "x/a_test.go", "x/y/go.mod", "x/y/a_test.go") }, ["x"]],
    ["one in go.work", { ...GO, "go.work": "use (\n.\n./x\n)", ...empty("x/go.mod", "x/a_test.go") }, undefined],
    [
      "one with no tests, or as test data",
      { ...GO, ...empty("x/go.mod", "testdata/go.mod", "testdata/a_test.go") },
      undefined,
    ],
    ["a front end", { ...GO, ...client }, ["client"]],
    ["a package with its own tools", { ...npm("jest"), ...client }, ["client"]],
    ["one that the script enters", { ...npm("jest && cd client && npm test"), ...client }, undefined],
    ["one that the script names", { ...npm("jest && npm test --prefix client"), ...client }, undefined],
    ["a workspace's packages", workspace({}), undefined],
    ["a crate", { "Cargo.toml": "", ...crate }, ["derive"]],
    ["a member", { "Cargo.toml": "[workspace]", ...crate }, undefined],
    ["an excluded crate", { "Cargo.toml": '[workspace]\nexclude = ["derive"]', ...crate }, ["derive"]],
    ["Python beside JavaScript", { ...npm("jest"), ...api }, ["api"]],
    ["Python that pytest collects", { "pytest.ini": "[pytest]", ...api }, undefined],
    ["Python outside testpaths", { "pytest.ini": "[pytest]\ntestpaths = tests", ...api }, ["api"]],
    ["Python in testpaths", { "pyproject.toml": '[tool.pytest]\ntestpaths = ["*/tests"]', ...api }, undefined],
    ["a Maven project", { "pom.xml": "<!-- <module>core</module> -->", ...core }, ["core"]],
    ["a Maven module", { "pom.xml": "<module>core</module>", ...core }, undefined],
    ["a Gradle subproject", { "settings.gradle": "", ...lib }, undefined],
    ["a separate Gradle build", { "settings.gradle": "", "lib/settings.gradle": "", ...lib }, ["lib"]],
  ])("%s", async (_, files, unchecked) => {
    expect((await detect(files)).unchecked).toEqual(unchecked);
  });
});

test.each([
  ["^5.2.0", "mocha"],
  ["6.1.4", "mocha -R spec"],
])("Mocha %s, run as `%s`, is asked for no report that it cannot give", async (mocha, script) => {
  expect((await detect(npm(script, {}, { devDependencies: { mocha } }))).checks).toEqual([
    { name: "test", command: "npm test" },
  ]);
});
