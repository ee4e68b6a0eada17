import { existsSync } from "node:fs";
import { type Command, Option } from "commander";
import type { Agent } from "../../agents/agent.ts";
import { AGENTS } from "../../agents/index.ts";
import type { Action, FileEdit } from "../../agents/setup/settings-file.ts";
import { confirmWriting } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import { groupBy } from "../../platform/collections.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { AGENT_NAMES, type AgentName } from "../../protocol/config.ts";
import { Repository } from "../../runner/git/repository.ts";
import { describeCheck } from "../check/describe.ts";
import { setUpWorkflow } from "../github/workflow.ts";
import { print } from "../terminal.ts";
import { checkFolder } from "./check.ts";

interface Options {
  agent?: AgentName[];
  yes?: boolean;
  remove?: boolean;
  github?: string | true;
}

function describeEdit({ file, settings, text }: FileEdit, action: Action): string {
  const what = text === null ? "deleted" : existsSync(file) ? "edited" : "new";
  const own = settings.filter(({ isShared }) => !isShared);
  const entries = [...groupBy(own, ({ value }) => (action === "add" ? JSON.stringify(value) : ""))].map(
    ([value, alike]) => {
      const paths = [...new Set(alike.map(({ path }) => path.join(".")))].join(", ");
      return value ? `    + ${paths}\n        ${value}` : `    - ${paths}`;
    },
  );
  return [`  ${file} (${what})`, ...entries].join("\n");
}

function describePlan({ title, isGlobal }: Agent, edits: FileEdit[], action: Action): string {
  const scope = isGlobal && action === "add" ? ", whose entries act only in repositories that you set up" : "";
  const none = action === "add" ? "  Its settings are as they should be." : "  Its settings stay as they are.";
  return [`${title}${scope}:`, ...(edits.length > 0 ? edits.map((edit) => describeEdit(edit, action)) : [none])].join(
    "\n",
  );
}

/** Runs a first check, and gives what it shows that a person has to do. */
async function firstCheck(root: string): Promise<string[]> {
  print("\nChecking this folder. The first check also installs what the tests need.");
  try {
    const run = await checkFolder(root, {});
    print(describeCheck(run));
    return run.verification.checks.length > 0 || run.verification.setupFailure
      ? []
      : ["No tests were found. Run `waybill init`, add a check to waybill.json, and commit it."];
  } catch (error) {
    process.exitCode = 1;
    return [`The check could not run, so no stop will be checked until this is mended: ${messageOf(error)}`];
  }
}

async function setUpAgents(repository: Repository, options: Options): Promise<void> {
  const { agentsInUse, agentsSetUpIn, applySetup, planSetup } = await import("../../agents/setup/index.ts");
  const action = options.remove ? "remove" : "add";
  const found = options.remove ? agentsSetUpIn(repository) : agentsInUse();
  const agents = options.agent ? [...new Set(options.agent)].map((name) => AGENTS[name]) : found;
  if (agents.length === 0 && options.remove) return print("No agent is set up in this repository.");
  if (agents.length === 0)
    throw new Problem("not_found", `No coding agent was found. Name one with --agent: ${AGENT_NAMES.join(", ")}.`);

  const plans = await Promise.all(agents.map((agent) => planSetup(repository, agent, action)));
  print(agents.map((agent, at) => describePlan(agent, plans[at] ?? [], action)).join("\n"));
  const isDone =
    plans.flat().length === 0 &&
    agents.every((agent) => agentsSetUpIn(repository).includes(agent) === (action === "add"));
  if (!isDone) await confirmWriting(options);
  for (const agent of agents) await applySetup(repository, agent, action);
  if (options.remove) return print("Removed. Restart the agents that are running.");

  const left = [...(await firstCheck(repository.root)), ...agents.map(({ leftToDo }) => leftToDo)];
  print(
    `\nLeft for you:\n${[...left, "`waybill dashboard` signs a browser in, for the links in verdicts."].map((line) => `  - ${line}`).join("\n")}`,
  );
}

export function addSetup(program: Command): void {
  program
    .command("setup")
    .description("have your coding agents' work in this repository checked whenever they stop")
    .addOption(new Option("--agent <NAME...>", "the agents (default: those in use)").choices(AGENT_NAMES))
    .option("--github [ACTION]", "write a workflow for pull requests instead; ACTION is Waybill's OWNER/REPO@REF")
    .option("--remove", "take out what this adds")
    .option("--yes", "ask nothing")
    .action(async (options: Options) => {
      const repository = await Repository.open(userPath());
      if (options.github) await setUpWorkflow(repository, options, () => confirmWriting(options));
      if (!options.github || options.agent) await setUpAgents(repository, options);
    });
}
