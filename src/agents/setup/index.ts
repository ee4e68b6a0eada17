import { appendFileSync, existsSync, mkdirSync } from "node:fs";
import { delimiter, dirname, join } from "node:path";
import { writePrivate } from "../../local/files.ts";
import { packageFile } from "../../local/home.ts";
import { groupBy } from "../../platform/collections.ts";
import { Problem } from "../../platform/errors.ts";
import { contentsOf } from "../../runner/environment/worktrees.ts";
import type { Repository } from "../../runner/git/repository.ts";
import type { Agent, Installation, Setting } from "../agent.ts";
import { claudeCode, LOCAL_SETTINGS } from "../claude-code.ts";
import { hookCommand, hookGroup } from "../entries.ts";
import { AGENTS } from "../index.ts";
import { registryFile, repositoriesOf } from "../registry.ts";
import { type Action, applyEdit, type FileEdit, planEdit } from "./settings-file.ts";

/** Installs and removes the agents' hooks and MCP entries for a repository. */

const isOnPath = (program: string) => process.env.PATH?.split(delimiter).some((dir) => existsSync(join(dir, program)));

export const agentsInUse = () =>
  Object.values(AGENTS).filter((agent) => existsSync(agent.home()) || isOnPath(agent.program));

export const agentsSetUpIn = ({ commonDir }: Repository) =>
  Object.values(AGENTS).filter(({ name }) => repositoriesOf(name).includes(commonDir));

async function installationOf({ userGit, root }: Repository): Promise<Installation> {
  const [first = "", second] = await userGit.list(["worktree", "list", "--porcelain", "-z"]);
  const main = first.replace(/^worktree /, "");
  // A bare repository has no main worktree, and git names a submodule's by its git folder.
  const hasMain = second !== "bare" && existsSync(join(main, ".git"));
  return { root: hasMain ? main : root, waybill: waybillCommand() };
}

const otherRepositories = ({ name }: Agent, { commonDir }: Repository) =>
  repositoriesOf(name).filter((dir) => dir !== commonDir && existsSync(dir));

const planAll = (settings: Setting[], action: Action) =>
  [...groupBy(settings, ({ file }) => file)].flatMap(([file, own]) => planEdit(file, own, action) ?? []);

/** The edits that set an agent up, or remove it. Global entries stay while another repository uses them. */
export async function planSetup(repository: Repository, agent: Agent, action: Action): Promise<FileEdit[]> {
  if (action === "remove" && agent.isGlobal && otherRepositories(agent, repository).length > 0) return [];
  if (action === "add" && agent === claudeCode) await refuseTrackedSettings(repository);
  return planAll(agent.settings(await installationOf(repository)), action);
}

async function refuseTrackedSettings({ userGit }: Repository): Promise<void> {
  if (!(await userGit.text(["ls-files", "--", LOCAL_SETTINGS]))) return;
  const advice = `Take it out with \`git rm --cached ${LOCAL_SETTINGS}\`, and run this again.`;
  throw new Problem(
    "conflict",
    `${LOCAL_SETTINGS} is tracked, so this machine's paths would be part of your change. ${advice}`,
  );
}

/** Keeps Claude Code's local settings out of every worktree's tree, without a change to .gitignore. */
function excludeLocalSettings({ commonDir }: Repository): void {
  const [file, line] = [join(commonDir, "info", "exclude"), `/${LOCAL_SETTINGS}`];
  const text = contentsOf(file);
  if (text.split(/\r?\n/).includes(line)) return;
  mkdirSync(dirname(file), { recursive: true });
  appendFileSync(file, `${text && !text.endsWith("\n") ? "\n" : ""}${line}\n`);
}

export async function applySetup(repository: Repository, agent: Agent, action: Action): Promise<void> {
  if (action === "add" && agent === claudeCode) excludeLocalSettings(repository);
  // Planned again, since the agent may have written its settings while the person read the plan.
  for (const edit of await planSetup(repository, agent, action)) applyEdit(edit);
  const dirs = [...otherRepositories(agent, repository), ...(action === "add" ? [repository.commonDir] : [])];
  writePrivate(registryFile(agent.name), dirs.map((dir) => `${JSON.stringify(dir)}\n`).join(""));
}

/** Adds the hooks for Claude Code's tool calls alone. False if there was nothing to change. */
export async function installLoggingHooks(repository: Repository): Promise<boolean> {
  const { root, waybill } = await installationOf(repository);
  const file = join(root, LOCAL_SETTINGS);
  const hook = { command: hookCommand([...waybill, "hook"]), timeout: 5 };
  const settings = ["PostToolUse", "PostToolUseFailure"].map((event) => hookGroup(file, event, hook));
  const edits = agentsSetUpIn(repository).includes(claudeCode) ? [] : planAll(settings, "add");
  excludeLocalSettings(repository);
  for (const edit of edits) applyEdit(edit);
  return edits.length > 0;
}

/** How an agent starts this Waybill, whatever its PATH is. */
export const waybillCommand = (): Installation["waybill"] => [process.execPath, packageFile("dist/cli/main.js")];
