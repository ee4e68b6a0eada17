import { Problem } from "../platform/errors.ts";
import { DEFAULT_TIMEOUT_MS } from "../protocol/config.ts";
import { folderOf, type Job, type JobOf, type JobResult, type ResultOf } from "../protocol/jobs.ts";
import { sampleOf } from "../protocol/sample.ts";
import { removeAgentWorktree, runAgent } from "./agent.ts";
import { type Execution, WORK_COMMAND } from "./execution.ts";
import { assertOwnConfig, pin } from "./git/base.ts";
import { gitTimeoutFor } from "./git/git.ts";
import type { Repository } from "./git/repository.ts";
import { REMOTE_URL, repositoryName } from "./git/repository-name.ts";
import { dropTree, pruneStore } from "./git/store.ts";
import { atTheBase, baselineOf } from "./probes/baseline.ts";
import { ProbeContext } from "./probes/context.ts";
import { deliveryOf, snapshotFolder } from "./probes/delivered.ts";
import { dogfood } from "./probes/dogfood.ts";
import { summarizeBaseline } from "./probes/pass.ts";
import { verify } from "./verify.ts";
import { worktreeAt } from "./worktrees.ts";

/** Carries out jobs. Each is written to be run again from its journal after a crash. */

async function repositoryFor({ settings, signal }: Execution, job: Job): Promise<Repository> {
  const folder = folderOf(job) ?? settings.repository.root;
  const repository = await worktreeAt(settings.repository, folder);
  if (repository?.root !== folder) {
    throw new Problem("not_found", `${folder} is no longer a worktree of the runner's repository. Start a new run.`);
  }
  repository.ensureStore();
  return repository.with({ signal, timeoutMs: gitTimeoutFor(DEFAULT_TIMEOUT_MS) });
}

async function withProbeContext<Result>(
  execution: Execution,
  repository: Repository,
  { pinned, branch }: { pinned: ProbeContext["pinned"]; branch: string | null },
  work: (ctx: ProbeContext) => Promise<Result>,
): Promise<Result> {
  const ctx = new ProbeContext(
    execution,
    repository.with({ timeoutMs: gitTimeoutFor(pinned.config.timeoutMs) }),
    pinned,
    branch ?? repository.root,
  );
  try {
    return await work(ctx);
  } finally {
    await ctx.close();
  }
}

async function research(execution: Execution, repository: Repository, job: JobOf<"research">) {
  const { journal, settings } = execution;
  const { pinned, branch } = await journal.once("pinned", () => pin(repository, job));
  return withProbeContext(
    execution,
    repository,
    { pinned, branch: job.branch },
    async (ctx): Promise<ResultOf<"research">> => {
      const given = await journal.once("given trees", async () => {
        if (!job.withStartTree) return {};
        const headTree = await repository.git.text(["rev-parse", `${pinned.head}^{tree}`]);
        return { headTree, startTree: job.branch ? headTree : (await snapshotFolder(ctx)).tree };
      });
      const [names, remote, { pass, cached }] = await Promise.all([
        repository.git.list(["ls-tree", "--name-only", "-z", pinned.head]),
        repository.git.run(REMOTE_URL),
        baselineOf(ctx, atTheBase(ctx)),
      ]);
      return {
        kind: "research",
        pinned,
        branch,
        topLevel: sampleOf(names),
        allowAny: settings.allowAny,
        baseline: summarizeBaseline(ctx, pass),
        baselineCached: cached,
        machine: settings.machine,
        repo: repositoryName(remote.stdout.toString().trim(), repository),
        ...given,
      };
    },
  );
}

export async function carryOut(execution: Execution, job: Job): Promise<JobResult> {
  const inDoubt = job.kind === "commands" && execution.inDoubt(job.commands);
  if (inDoubt) return { kind: "commands", commands: inDoubt };
  const repository = await repositoryFor(execution, job);
  if (job.kind === "research") return research(execution, repository, job);
  const config = await assertOwnConfig(repository, job.pinned);
  return withProbeContext(
    execution,
    repository,
    { ...job, pinned: { ...job.pinned, config } },
    async (ctx): Promise<JobResult> => {
      switch (job.kind) {
        case "commands": {
          const commands = await execution.runCallerCommands(WORK_COMMAND, repository.root, config, job);
          return { kind: "commands", commands };
        }
        case "agent":
          return runAgent(execution, ctx.repository, job, config);
        case "dogfood":
          return { kind: "dogfood", ...(await dogfood(ctx, (await deliveryOf(ctx, job)).tree)) };
        case "verify":
          return { kind: "verify", ...(await verify(ctx, job)) };
        case "prove": {
          const { prove } = await import("./proof/index.ts");
          return { kind: "prove", ...(await prove(ctx, job)) };
        }
        case "cleanup":
          await removeAgentWorktree(execution, ctx.repository, job, config);
          return { kind: "cleanup" };
      }
    },
  );
}

/** Releases the git trees that a finished job kept, and prunes the object store. */
export async function tidyAfter(repository: Repository, jobId: string): Promise<void> {
  dropTree(repository, jobId);
  await pruneStore(repository);
}
