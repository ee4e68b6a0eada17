import { linesOf } from "./sandbox.mjs";

export const NODE_TEST = "node --test --test-reporter=junit --test-reporter-destination=junit.xml test/";
export const HEADER = `import assert from "node:assert/strict";
import { test } from "node:test";
import { total } from "../src/total.js";
`;
export const ADDS = 'test("adds", () => {\n  assert.equal(total([1, 2]), 3);\n});\n';
export const EMPTY = 'test("is zero when empty", () => {\n  assert.equal(total([]), 0);\n});\n';

let made = 0;

/** A small project whose two tests pass, in a new repository. `runs()` counts how often its check has run. */
export function shopRepo(sandbox, { name = `shop-${++made}`, config = {}, files = {}, before = "" } = {}) {
  const log = sandbox.path(`runs-${++made}`);
  const repo = sandbox.repo(name, {
    "package.json": { type: "module", scripts: { test: "node --test" } },
    "src/total.js": "export const total = (prices) => prices.reduce((sum, price) => sum + price, 0);\n",
    "test/total.test.js": HEADER + ADDS + EMPTY,
    ...(config && {
      "waybill.json": {
        checks: [{ name: "test", command: `echo >> ${log} ran; ${before}${NODE_TEST}`, junit: "junit.xml" }],
        source: ["src/**"],
        ...config,
      },
    }),
    ...files,
  });
  return {
    ...repo,
    runs: () => linesOf(log).length,
    touch: () => repo.write("src/total.js", `${repo.read("src/total.js")}// ${++made}\n`),
    breakCode: () => repo.edit("src/total.js", "sum + price", "sum - price"),
    /** Makes the test agree with the broken code. */
    weaken: () => repo.edit("test/total.test.js", "]), 3)", "]), -3)"),
  };
}

/** Another folder with a repository in it, such as a clone or a linked worktree. */
export function folderAt(sandbox, path) {
  const dir = sandbox.path(path);
  return { dir, write: (file, content) => sandbox.write(`${path}/${file}`, content) };
}

export const BROKEN = "export const total = () => 0;\n";
