import { type Command, Option } from "commander";
import type { DedicatedRunner } from "../../local/dedicated-runner.ts";
import { toolsAs } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import type { CallTool } from "../../local/mcp.ts";
import { newId } from "../../platform/crypto.ts";
import { maskSecrets } from "../../platform/secrets.ts";
import { clip } from "../../platform/text.ts";
import { type OutputPage, type RunListing, type RunView, STATUSES } from "../../protocol/view.ts";
import { repositoryRoot } from "../../runner/git/git.ts";
import { labelOf } from "../../verdict/label.ts";
import { groupByOption, groupTable, isSliced, requireSliced, withFilters } from "../filters.ts";
import { describeOutcome, describeRun, exitCodeOf } from "../runs/describe.ts";
import { follow, outputPrinter, readOutput, THROUGH_A_RESTART } from "../runs/follow.ts";
import { runnerFor, runnerToResume } from "../runs/place.ts";
import { describeReview } from "../runs/review.ts";
import { ago, printJson, repeated, show, table, warn, wholeNumber } from "../terminal.ts";

interface Json {
  json?: boolean;
}

const asCommands = (commands?: string[]) =>
  commands?.map((command) => ({ label: clip(maskSecrets(command), 60), command }));

/** How long to wait for a dedicated runner to exit, so that an immediate `resume` starts a new one. */
const RUNNER_EXIT_MS = 500;

async function withRunner(runner: DedicatedRunner | null, work: () => Promise<void>): Promise<void> {
  try {
    await work();
  } finally {
    await runner?.leave({ waitMs: RUNNER_EXIT_MS });
  }
}

async function finish(call: CallTool, started: RunView, options: Json, cursor?: number): Promise<void> {
  if (!options.json) warn(`${started.runId} started. Ctrl-C stops watching, not the run.`);
  const run = await follow(call, started, { quiet: options.json, cursor });
  show(options, run, () => `\n${describeOutcome(run)}`);
  process.exitCode = exitCodeOf(run);
}

export function addRuns(program: Command): void {
  program
    .command("run <goal>")
    .description("start a delivery run and watch it; with a goal alone, check the work that is already there")
    .addOption(new Option("--mode <mode>", "who implements").choices(["commands", "guided", "autonomous"]))
    .option("-c, --command <command>", "a command to run; may be repeated", repeated)
    .option("--checkout <NAME>", "where to run (default: this folder)")
    .option("--base <REF>", "compare with this, as for a stacked branch")
    .option("--quick", "skip the proof")
    .option("--max-attempts <N>", "", wholeNumber)
    .option("--key <KEY>", "an idempotency key: the same key reattaches to the same run")
    .option("--json")
    .action(async (goal: string, options) => {
      const call = await toolsAs("agent", THROUGH_A_RESTART);
      const idempotencyKey = options.key ?? newId("key");
      const cwd = options.checkout ? undefined : await repositoryRoot(userPath()).catch(() => undefined);
      const runner = cwd ? await runnerFor(cwd, idempotencyKey) : null;
      const request = {
        goal,
        mode: options.mode,
        cwd,
        checkout: options.checkout ?? runner?.checkout,
        base: options.base,
        quick: options.quick,
        maxAttempts: options.maxAttempts,
        implementation: options.command && { commands: asCommands(options.command) },
        idempotencyKey,
        waitSeconds: 0,
      };
      await withRunner(runner, async () =>
        finish(call, await call("run_self_directed_delivery_loop", request), options),
      );
    });

  withFilters(program.command("runs"), "runs")
    .description("list runs, newest first")
    .option("--limit <N>", "", wholeNumber)
    .addOption(new Option("--status <status>").choices(STATUSES))
    .addOption(groupByOption())
    .option("--json")
    .action(async ({ json, ...query }) => {
      const listed = await (await toolsAs("admin"))("list_self_directed_delivery_runs", query);
      requireSliced(query, listed);
      const row = (run: RunListing) => [
        run.runId,
        labelOf(run),
        run.level,
        run.checkout,
        run.repo,
        ago(run.createdAt),
        clip(run.goal, 60),
      ];
      show(
        { json },
        listed,
        ({ runs, groups }) =>
          table(
            ["RUN", "STATUS", "PROOF", "CHECKOUT", "REPO", "STARTED", "GOAL"],
            runs.map(row),
            query.status || isSliced(query) ? "No run matches." : 'No runs yet. Try `waybill run "check my work"`.',
          ) +
          groupTable(query.groupBy, groups, {
            RUNS: ({ total }) => total,
            VERIFIED: ({ verified }) => verified,
            FAILED: ({ failed }) => failed,
            "NEED ATTENTION": ({ needsAttention }) => needsAttention,
          }),
      );
    });

  program
    .command("show <run>")
    .description("a run's stages, its change with what the proof found, and its outcome")
    .option("--json")
    .action(async (runId: string, options: Json) => {
      const run = await (await toolsAs("admin"))("get_self_directed_delivery_run", { runId });
      const review = options.json ? "" : await describeReview(runId);
      show(options, run, () => describeRun(run, review));
    });

  program
    .command("logs <run> [command-id]")
    .description("what a run's commands printed")
    .option("--json")
    .action(async (runId: string, commandId: string | undefined, options: Json) => {
      const chunks: OutputPage["chunks"] = [];
      const onChunk = options.json ? (chunk: (typeof chunks)[number]) => chunks.push(chunk) : outputPrinter();
      const { status } = await readOutput(await toolsAs("admin"), { runId, commandId, cursor: 0 }, onChunk);
      if (options.json) printJson({ runId, status, chunks });
    });

  program
    .command("resume <run>")
    .description("start another attempt of a stopped run, and watch it")
    .option("-c, --command <command>", "a command to run; may be repeated", repeated)
    .option("--json")
    .action(async (runId: string, options) => {
      const call = await toolsAs("agent", THROUGH_A_RESTART);
      const run = await call("get_self_directed_delivery_run", { runId });
      const { attempt, status, next } = run;
      const runner = await runnerToResume(run);
      const seen = options.json ? undefined : await readOutput(call, { runId, cursor: 0 }, () => {});
      const commands = asCommands(options.command);
      const lackedRunner = runner && !commands && (status === "running" || next?.party === "runner");
      await withRunner(runner, async () => {
        const resumed = lackedRunner
          ? run
          : await call("resume_delivery_run", { runId, attempt, commands, waitSeconds: 0 });
        await finish(call, resumed, options, seen?.cursor);
      });
    });

  program
    .command("cancel <run>")
    .description("stop a run and kill its commands")
    .option("--reason <TEXT>")
    .option("--json")
    .action(async (runId: string, options) => {
      const run = await (await toolsAs("admin"))("cancel_delivery_run", { runId, reason: options.reason });
      show(options, run, describeOutcome);
    });
}
