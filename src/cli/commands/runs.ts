import { type Command, Option } from "commander";
import { api } from "../../local/client.ts";
import { confirmAsPerson, findServer, toolsAs } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import type { CallTool } from "../../local/mcp.ts";
import { newId } from "../../platform/crypto.ts";
import { Problem } from "../../platform/errors.ts";
import { clip } from "../../platform/text.ts";
import { type OutputPage, type RunListing, type RunView, STATUSES } from "../../protocol/view.ts";
import { checkoutName, repositoryRoot } from "../../runner/git/git.ts";
import { describeOutcome, describeRun, exitCodeOf } from "../runs/describe.ts";
import { follow, outputPrinter, patiently, readOutput } from "../runs/follow.ts";
import { ago, printJson, repeated, show, table, warn, wholeNumber } from "../terminal.ts";
import type { CheckoutRow } from "./runner.ts";

interface Json {
  json?: boolean;
}

const asCommands = (commands?: string[]) => commands?.map((command) => ({ label: clip(command, 60), command }));

/** The checkout that the user is standing in. A run must never land in another repository unasked. */
async function checkoutHere(): Promise<string | undefined> {
  const name = await repositoryRoot(userPath()).then(checkoutName, () => undefined);
  const { checkouts } = await api<{ checkouts: CheckoutRow[] }>(await findServer("agent"), "GET", "/api/checkouts");
  if (checkouts.some((checkout) => checkout.name === name)) return name;
  if (name && checkouts.length === 1) warn(`No runner serves this folder. Using checkout "${checkouts[0]?.name}".`);
  return undefined;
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
    .option("--checkout <NAME>", "where to run (default: this repository)")
    .option("--max-attempts <N>", "", wholeNumber)
    .option("--key <KEY>", "an idempotency key: the same key reattaches to the same run")
    .option("--json")
    .action(async (goal: string, options) => {
      const call = patiently(await toolsAs("agent"));
      const started = await call<RunView>("run_self_directed_delivery_loop", {
        goal,
        mode: options.mode,
        checkout: options.checkout ?? (await checkoutHere()),
        maxAttempts: options.maxAttempts,
        implementation: options.command && { commands: asCommands(options.command) },
        idempotencyKey: options.key ?? newId("key"),
        waitSeconds: 0,
      });
      await finish(call, started, options);
    });

  program
    .command("runs")
    .description("list runs, newest first")
    .option("--limit <N>", "", wholeNumber)
    .addOption(new Option("--status <status>").choices(STATUSES))
    .option("--json")
    .action(async ({ json, ...query }) => {
      const listed = await (await toolsAs("admin"))<{ runs: RunListing[] }>("list_self_directed_delivery_runs", query);
      const row = (run: RunListing) => [
        run.runId,
        run.verified ? "verified" : run.status,
        run.checkout,
        ago(run.createdAt),
        clip(run.goal, 60),
      ];
      show({ json }, listed, ({ runs }) =>
        table(
          ["RUN", "STATUS", "CHECKOUT", "STARTED", "GOAL"],
          runs.map(row),
          'No runs yet. Try `waybill run "check my work"`.',
        ),
      );
    });

  program
    .command("show <run>")
    .description("a run's stages and outcome")
    .option("--json")
    .action(async (runId: string, options: Json) => {
      show(options, await (await toolsAs("admin"))<RunView>("get_self_directed_delivery_run", { runId }), describeRun);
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
      const call = patiently(await toolsAs("agent"));
      const { attempt } = await call<RunView>("get_self_directed_delivery_run", { runId });
      const seen = options.json ? undefined : await readOutput(call, { runId, cursor: 0 }, () => {});
      const commands = asCommands(options.command);
      const resumed = await call<RunView>("resume_delivery_run", { runId, attempt, commands, waitSeconds: 0 });
      await finish(call, resumed, options, seen?.cursor);
    });

  program
    .command("cancel <run>")
    .description("stop a run and kill its commands")
    .option("--reason <TEXT>")
    .option("--json")
    .action(async (runId: string, options) => {
      const run = await (await toolsAs("admin"))<RunView>("cancel_delivery_run", { runId, reason: options.reason });
      show(options, run, describeOutcome);
    });

  program
    .command("accept <run>")
    .description("as a person, accept a run that needs attention; it stays unverified")
    .option("--reason <TEXT>")
    .option("--json")
    .action(async (runId: string, options) => {
      const { verification } = await (await toolsAs("admin"))<RunView>("get_self_directed_delivery_run", { runId });
      const { tree, causes } = verification;
      if (!tree || causes.length === 0) throw new Problem("conflict", "This run has nothing that could be accepted.");
      warn(causes.map(({ message }) => message).join("\n"));
      await confirmAsPerson(`Accept tree ${tree.slice(0, 12)} in spite of this?`);
      const path = `/api/runs/${encodeURIComponent(runId)}/accept`;
      show(
        options,
        await api<RunView>(await findServer("admin"), "POST", path, { tree, reason: options.reason }),
        describeOutcome,
      );
    });
}
