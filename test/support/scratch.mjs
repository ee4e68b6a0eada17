// Scratch without a server or a runner around it: real git, real commands and a real journal.
import { execFileSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { onTestFinished, vi } from "vitest";
import { Config } from "../../src/protocol/config.ts";
import { Execution } from "../../src/runner/execution.ts";
import { Repository } from "../../src/runner/git/repository.ts";
import { snapshot } from "../../src/runner/git/snapshot.ts";
import { Journal } from "../../src/runner/journal.ts";
import { Scratch } from "../../src/runner/scratch/index.ts";
import { Sandbox } from "./sandbox.mjs";

export function isAlive(pid) {
  const state = execFileSync("sh", ["-c", `ps -o stat= -p ${pid} || true`], { encoding: "utf8" }).trim();
  return state !== "" && !state.startsWith("Z");
}

/** A repository with one commit, for the length of a test. `settings` is its waybill.json, and may be changed. */
export async function project(files, settings = {}, sandbox = new Sandbox()) {
  for (const [name, value] of Object.entries({ ...sandbox.env, XDG_STATE_HOME: "" })) vi.stubEnv(name, value);
  onTestFinished(async () => {
    vi.unstubAllEnvs();
    await sandbox.close();
  });
  const repo = sandbox.repo("shop", files);
  const repository = await Repository.open(repo.dir);
  let jobs = 0;

  const self = {
    ...repo,
    sandbox,
    repository,
    settings,
    env: sandbox.env,
    config: () => Config.parse(settings),
    sh: (line, cwd = repo.dir) =>
      execFileSync("sh", ["-c", line], { cwd, env: sandbox.env, encoding: "utf8", stdio: "pipe" }).trim(),
    tree: async () => (await snapshot(repository)).tree,

    /** The same id again replays that job's journal. */
    execution(jobId = `run_1.${++jobs}`) {
      const runner = { root: repo.dir, home: sandbox.dir, journalId: "j", env: sandbox.env, secrets: [] };
      const control = { signal: new AbortController().signal, onOutput() {}, turn: (work) => work() };
      return new Execution(runner, jobId, new Journal(sandbox.path(jobId)), control);
    },

    async take(jobId) {
      const scratch = await Scratch.take(self.execution(jobId), repository);
      let commands = 0;
      return Object.assign(scratch, {
        hold: async (key = "pass", tree = undefined) =>
          scratch.prepare(
            key,
            { base: repo.git("rev-parse", "HEAD"), config: self.config() },
            tree ?? (await self.tree()),
          ),
        async output(command) {
          const stdoutFile = sandbox.path("output");
          await scratch.run(`check-${jobs}-${++commands}`, { label: "check", command, timeoutMs: 200_000, stdoutFile });
          return existsSync(stdoutFile) ? readFileSync(stdoutFile, "utf8").trim() : "";
        },
      });
    },

    /** One job with one pass, on `tree` or else on the working tree. */
    async pass(command = ":", tree = undefined) {
      const scratch = await self.take();
      try {
        const setup = await scratch.hold("pass", tree);
        if (setup && setup.exitCode !== 0) throw new Error(`setup failed: ${setup.excerpt}`);
        const output = await scratch.output(command);
        const [altered, foreign] = [await scratch.altered(), await scratch.foreignCode()];
        return { ranSetup: setup !== null, output, altered, foreign, dir: scratch.dir };
      } finally {
        await scratch.release();
      }
    },
  };
  return self;
}
