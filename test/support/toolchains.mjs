import { execFileSync } from "node:child_process";
import { npmEnv } from "./npm.mjs";
import { Sandbox } from "./sandbox.mjs";

export function toolchainSandbox() {
  const sandbox = new Sandbox();
  Object.assign(sandbox.env, npmEnv, { RUSTUP_HOME: process.env.RUSTUP_HOME, GOTOOLCHAIN: "local", GOPROXY: "off" });
  return sandbox;
}

/** A project on a branch of its own, after `prepare` and `waybill init` were run and committed. */
export async function initialised(sandbox, name, files, prepare = ":") {
  const repo = sandbox.repo(name, files);
  const sh = (line) =>
    execFileSync("sh", ["-c", line], { cwd: repo.dir, env: sandbox.env, encoding: "utf8", stdio: "pipe" });
  sh(prepare);
  await sandbox.cli(["init"], { cwd: repo.dir });
  repo.commit("Add waybill.json");
  repo.git("checkout", "-qb", "work");
  function undo() {
    repo.git("checkout", ".");
    repo.git("clean", "-qfd");
  }
  return { ...repo, sh, undo };
}

/** What a check came to, in the terms that tests of toolchains compare. */
export async function outcomeOf(sandbox, repo, env) {
  const { code, causes, summary, stderr, verification } = await sandbox.check(repo, [], env);
  const { checks = [], newFailures } = verification ?? {};
  return { code, causes, summary: summary ?? stderr, detail: checks[0]?.detail, tests: checks[0]?.tests, newFailures };
}
