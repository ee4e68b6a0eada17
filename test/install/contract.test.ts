import { spawnSync } from "node:child_process";
import { cpSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, expect, test } from "vitest";
import { ROOT, Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

/** The files in which `tsc` finds errors. */
function typeErrors() {
  const { stdout } = spawnSync(join(ROOT, "node_modules/.bin/tsc"), ["--build"], {
    cwd: sandbox.dir,
    encoding: "utf8",
  });
  return [...new Set(stdout.match(/^\S+(?=\(\d+,\d+\): error)/gm))];
}

beforeAll(() => {
  for (const path of ["src", "scripts", "tsconfig", "tsconfig.json", "package.json"])
    cpSync(join(ROOT, path), sandbox.path(path), { recursive: true });
  // Each package is linked by itself, so that the compiler's output in .cache stays in the sandbox.
  mkdirSync(sandbox.path("node_modules"));
  for (const name of readdirSync(join(ROOT, "node_modules")).filter((name) => !name.startsWith(".")))
    symlinkSync(join(ROOT, "node_modules", name), sandbox.path("node_modules", name));
  expect(typeErrors()).toEqual([]);
});

test.each([
  ["a field of a route's reply", "src/patterns/routes.ts", "pendingCalls", "backlog", "src/cli/mining.ts"],
  ["a tool", "src/dogfood/tools.ts", '"get_regression_gate"', '"get_gate"', "src/cli/commands/dogfood.ts"],
])("renaming %s fails tsc in the CLI", (_, path, before, after, user) => {
  const source = readFileSync(sandbox.path(path), "utf8");
  sandbox.write(path, source.replaceAll(before, after));
  const errors = typeErrors();
  sandbox.write(path, source);
  expect(errors).toEqual([user]);
});
