import { afterAll, expect, test } from "vitest";
import { devDependencies } from "../../package.json";
import { initialised, outcomeOf, toolchainSandbox } from "../support/toolchains.mjs";

const sandbox = toolchainSandbox();
afterAll(() => sandbox.close());

const IGNORE = { ".gitignore": "node_modules\n" };
const ADD = "exports.add = (a, b) => a + b;\n";
const withAssert = (header) =>
  `${header}\ntest("adds", () => require("node:assert").equal(require("../src/add.js").add(1, 2), 3));\n`;
const single = (script, tools, header = "") => ({
  ...IGNORE,
  "package.json": { name: "sum", version: "1.0.0", scripts: { test: script }, devDependencies: tools },
  "src/add.js": ADD,
  "test/add.test.js": withAssert(header),
});
const member = (name, other) => ({
  [`packages/${name}/package.json`]: {
    name,
    version: "1.0.0",
    scripts: { test: "node --test" },
    devDependencies: { [other]: "workspace:*" },
  },
  [`packages/${name}/src/add.js`]: ADD,
  [`packages/${name}/test/add.test.js`]: withAssert('const { test } = require("node:test");'),
});

test.each([
  ["plain Jest", single("jest", { jest: "29.7.0" }), "npm install", 1],
  [
    "Yarn and Mocha",
    single("mocha", { mocha: "10.8.2" }, "const test = it;"),
    "yarn install --registry $npm_config_registry",
    1,
  ],
  ["Bun", single("bun test", { ms: "2.1.3" }, 'const { test } = require("bun:test");'), "bun install", 1],
  [
    "a pnpm workspace whose packages link each other",
    {
      ...IGNORE,
      "package.json": { private: true, scripts: { test: "pnpm -r run test" } },
      "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
      ...member("a", "b"),
      ...member("b", "a"),
    },
    "pnpm install",
    2,
  ],
])("%s gives per-test results", async (name, files, install, total) => {
  const repo = await initialised(sandbox, name.replace(/\W+/g, "-"), files, install);
  const code = Object.keys(files).find((path) => path.endsWith("src/add.js"));
  repo.edit(code, "a + b", "b + a");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total, passed: total } });
  repo.edit(code, "b + a", "b - a");
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 1, newFailures: [expect.stringContaining("adds")] });
});

test("Vitest's snapshots and nested configuration are tests, and a new dependency is not", async () => {
  const lib = "packages/sum";
  const repo = await initialised(
    sandbox,
    "vitest",
    {
      ...IGNORE,
      "package.json": {
        type: "module",
        scripts: { test: "vitest run" },
        devDependencies: { vitest: devDependencies.vitest },
      },
      "vitest.config.ts": 'export default { test: { projects: ["packages/*"] } };\n',
      [`${lib}/package.json`]: { name: "sum", type: "module" },
      [`${lib}/src/add.js`]: "export const add = (a, b) => a + b;\n",
      [`${lib}/src/add.test.js`]:
        'import { expect, test } from "vitest";\nimport { add } from "./add.js";\ntest("adds", () => expect(add(1, 2)).toMatchSnapshot());\n',
    },
    "npm install && npm test -- --update",
  );
  repo.sh("npm install ms@2.1.3");
  repo.write(`${lib}/src/add.js`, 'import ms from "ms";\nexport const add = (a, b) => ms(String(a)) + b;\n');
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0, tests: { total: 1 } });

  const held = { code: 3, causes: ["protected_edits"] };
  const snapshot = `${lib}/src/__snapshots__/add.test.js.snap`;
  repo.undo();
  repo.edit(`${lib}/src/add.js`, "a + b", "a - b");
  repo.edit(snapshot, "`3`", "`-1`");
  expect(await outcomeOf(sandbox, repo)).toMatchObject(held);

  repo.git("rm", "-qf", snapshot);
  repo.write(`${lib}/vitest.config.ts`, 'export default { test: { setupFiles: ["src/kind.js"] } };\n');
  repo.write(
    `${lib}/src/kind.js`,
    'import { expect } from "vitest";\nexpect.extend({ toMatchSnapshot: () => ({ pass: true }) });\n',
  );
  expect(await outcomeOf(sandbox, repo)).toMatchObject(held);
});

test("a known failure does not hide an error that Vitest caught outside any test", async () => {
  const repo = await initialised(
    sandbox,
    "unhandled",
    {
      ...IGNORE,
      "package.json": {
        type: "module",
        scripts: { test: "vitest run" },
        devDependencies: { vitest: devDependencies.vitest },
      },
      "src/one.js": "export default 1;\n",
      "test/one.test.js": `import { expect, test } from "vitest";
        import one from "../src/one.js";
        test("is two", () => expect(one).toBe(2));
        test("waits", () => new Promise((resolve) => setTimeout(resolve, 100)));`,
    },
    "npm install",
  );
  repo.git("checkout", "-q", "main");
  repo.write("waybill.json", { ...JSON.parse(repo.read("waybill.json")), knownFailures: ["is two"] });
  repo.commit();
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 0 });
  repo.write("src/one.js", 'Promise.reject(new Error("Lost"));\nexport default 1;\n');
  expect(await outcomeOf(sandbox, repo)).toMatchObject({ code: 1 });
});
