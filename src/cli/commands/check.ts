import { randomBytes } from "node:crypto";
import { type Command, Option } from "commander";
import { serverForChecks } from "../../local/background.ts";
import { request } from "../../local/client.ts";
import { startDedicatedRunner } from "../../local/dedicated-runner.ts";
import { userPath } from "../../local/files.ts";
import type { Target } from "../../local/http.ts";
import { currentUrl } from "../../local/instance.ts";
import { withRetries } from "../../local/retry.ts";
import { Problem } from "../../platform/errors.ts";
import type { CheckRequest } from "../../protocol/request.ts";
import type { RunView } from "../../protocol/view.ts";
import { cachedRun, cacheKeyOf, cacheRun } from "../../runner/check-cache.ts";
import { Repository } from "../../runner/git/repository.ts";
import { describeCheck } from "../check/describe.ts";
import { exitCodeOf } from "../runs/describe.ts";
import { THROUGH_A_RESTART } from "../runs/follow.ts";
import { show, warn } from "../terminal.ts";

interface Options {
  base?: string;
  afterPush?: boolean;
  fresh?: boolean;
  quick?: boolean;
  agent?: string;
  model?: string;
  json?: boolean;
}

async function runCheck(
  target: Target,
  { root, git }: Repository,
  { base, afterPush, fresh, quick, agent, model }: Options,
): Promise<RunView> {
  const key = `check_${randomBytes(12).toString("hex")}`;
  const [runner, branch] = await Promise.all([
    startDedicatedRunner({ target, root, key }),
    git.text(["branch", "--show-current"]),
    // Node loads `fetch` on first use, which is best done while the runner starts.
    fetch("data:,"),
  ]);
  const goal = `Check ${branch || `commit ${await git.text(["rev-parse", "--short", "HEAD"])}`} in ${runner.checkout}`;
  const json: CheckRequest = {
    goal: afterPush ? `${goal}, with what an agent has already pushed to the default branch` : goal,
    base,
    fresh,
    quick,
    origin: { agent, model },
    checkout: runner.checkout,
    cwd: root,
    key,
    waitSeconds: 25,
  };
  async function ask() {
    if (runner.wasStopped()) throw new Problem("conflict", "Waybill was stopped before the check ended. Check again.");
    return request({ ...target, url: currentUrl(target) }, (api) => api.checks.$post, { json });
  }
  try {
    for (;;) {
      const run = await withRetries(ask, THROUGH_A_RESTART);
      if (run.status !== "running") return run;
    }
  } finally {
    await runner.leave({ waitMs: 0 });
  }
}

/** Checks the work in a folder, or gives the run that has verified it. */
export async function checkFolder(dir: string, options: Options) {
  const repository = await Repository.open(dir);
  const target = await serverForChecks(repository.root);
  const cacheKey = await cacheKeyOf(repository, target, options.base);
  const earlier = options.fresh ? null : cachedRun(repository, cacheKey, options);
  if (!earlier && process.stderr.isTTY) warn(`Checking ${repository.root}. Ctrl-C stops watching, not the run.`);
  const run = earlier ?? (await runCheck(target, repository, options));
  if (!earlier) await cacheRun(repository, cacheKey, run);
  return { ...run, reused: !!earlier, url: `${currentUrl(target)}/runs/${run.runId}` };
}

async function check(options: Options): Promise<void> {
  const run = await checkFolder(userPath(), options);
  show(options, run, describeCheck);
  process.exitCode = exitCodeOf(run);
}

export function addCheck(program: Command): void {
  program
    .command("check")
    .description("check the work in this folder, and print the verdict; starts the local instance if none is running")
    .option("--base <REF>", "compare with this, as for a stacked branch (default: the default branch)")
    .addOption(new Option("--after-push", "as a hook gives --base after its agent has pushed").hideHelp())
    .addOption(new Option("--agent <NAME>", "whose work it is, as a hook gives it").hideHelp())
    .addOption(new Option("--model <NAME>", "that agent's model").hideHelp())
    .option("--fresh", "run the checks and the mutants even if this very tree has passed")
    .option("--quick", "skip the proof")
    .option("--json")
    .action(check);
}
