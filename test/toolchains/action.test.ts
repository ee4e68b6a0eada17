import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, expect, test } from "vitest";
import { parse } from "yaml";
import { ROOT, Sandbox } from "../support/sandbox.mjs";

const sandbox = new Sandbox();
afterAll(() => sandbox.close());

test("the action, its steps and the workflow that setup writes pass actionlint", async () => {
  const action = readFileSync(join(ROOT, "action.yml"), "utf8");
  const repo = sandbox.repo("repo", { "waybill/action.yml": action });
  expect((await sandbox.cli(["setup", "--github", "./waybill", "--yes"], { cwd: repo.dir })).code).toBe(0);
  // actionlint reads only an action's metadata, so its steps are also given to it as those of a workflow.
  const { inputs, runs } = parse(action);
  const typed = Object.fromEntries(Object.keys(inputs).map((name) => [name, { type: "string" }]));
  repo.write(".github/workflows/steps.yml", {
    on: { workflow_call: { inputs: typed } },
    jobs: { steps: { "runs-on": "ubuntu-latest", steps: runs.steps } },
  });
  const lint = () =>
    spawnSync(join(ROOT, ".toolchains/actionlint/bin/actionlint"), { cwd: repo.dir, encoding: "utf8" });
  expect(lint()).toMatchObject({ status: 0, stdout: "" });
  repo.write(
    ".github/workflows/waybill.yml",
    `${repo.read(".github/workflows/waybill.yml")}        with:\n          key: x\n`,
  );
  expect(lint().stdout).toContain('input "key" is not defined');
});
