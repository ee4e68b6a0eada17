import { existsSync, mkdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, resolve } from "node:path";
import { sha256 } from "../platform/crypto.ts";
import { maskSecrets } from "../platform/secrets.ts";
import type { Config } from "../protocol/config.ts";
import { succeeded } from "../protocol/evidence.ts";
import { type JobOf, type ResultOf, runIdOf } from "../protocol/jobs.ts";
import { MOST_INPUT_BYTES } from "../protocol/request.ts";
import { AgentAccount } from "../protocol/work.ts";
import { copiedFiles } from "./environment/copied.ts";
import { contentsOf, linkedWorktrees } from "./environment/worktrees.ts";
import type { Execution } from "./execution.ts";
import { Repository } from "./git/repository.ts";
import { snapshot } from "./git/snapshot.ts";
import { entriesOf } from "./git/trees.ts";
import { presetCommand, presetResult } from "./headless/index.ts";
import { reportMatcher } from "./reports/index.ts";
import { copyInto } from "./scratch/copies.ts";
import { remove, textOf } from "./scratch/files.ts";
import { lockfilesOf } from "./scratch/setup-inputs.ts";

/** Runs the agent of an autonomous run in a worktree and on a branch of its own. */

/** Turns off the user's sparse checkout, so that the agent's worktree has every file. */
const WHOLE_TREE = ["-c", "core.sparseCheckout=false"];

/** Where a run's worktree is. Release 0.1.0 made it in the runner's own folder, and one that is there is still used. */
export function agentFolder(repository: Repository, jobId: string): string {
  const name = join("agents", runIdOf(jobId));
  const registered = linkedWorktrees(repository).find((dir) => dir.endsWith(`/${name}`) && existsSync(dir));
  return registered ?? join(repository.cache, name);
}

function deleteFolder(dir: string): void {
  for (const file of ["setup", "output", "account", "account.json"])
    rmSync(`${dir}.${file}`, { force: true, recursive: true });
  remove(dir);
}

/** Creates the worktree, or reuses an intact one after clearing any lock that a killed git left in it. */
async function openWorktree({ userGit }: Repository, dir: string, commit: string): Promise<Repository> {
  const link = contentsOf(join(dir, ".git")).replace("gitdir:", "").trim();
  const admin = resolve(dir, link);
  if (link && existsSync(join(admin, "index")) && !existsSync(join(admin, "locked"))) {
    for (const lock of ["index.lock", "HEAD.lock"]) rmSync(join(admin, lock), { force: true });
  } else {
    deleteFolder(dir);
    mkdirSync(dirname(dir), { recursive: true });
    await userGit.bytes([...WHOLE_TREE, "worktree", "add", "--force", "--force", "--detach", dir, commit]);
  }
  return Repository.open(dir, userGit.settings);
}

/** Commits the worktree's files to `branch`, and detaches HEAD so that a person can check the branch out. */
async function commitWork(worktree: Repository, branch: string, config: Config, message: string): Promise<string> {
  const git = worktree.userGit;
  const [head = "", headTree] = (await git.text(["rev-parse", "HEAD", "HEAD^{tree}"])).split("\n");
  const { tree } = await snapshot(worktree, { isReport: reportMatcher(config), keep: true });
  const commit = tree === headTree ? head : await git.commitTree(tree, head, message);
  await git.bytes(["update-ref", "--no-deref", "HEAD", commit]);
  await git.bytes(["update-ref", `refs/heads/${branch}`, commit]);
  await git.bytes([...WHOLE_TREE, "reset", "--quiet"]);
  return tree;
}

/** Runs `setup`, unless it has run for these lockfiles and what it made is still there. */
async function install(execution: Execution, { root, userGit }: Repository, tree: string, config: Config) {
  const { setup: command, timeoutMs } = config;
  if (!command) return;
  const key = sha256(JSON.stringify([command, lockfilesOf(await entriesOf(userGit, tree))]));
  const [stamped, ...made] = contentsOf(`${root}.setup`).split("\0");
  if (stamped === key && made.every((path) => existsSync(join(root, path)))) return;
  // A failed `setup` does not stop the agent, which may fix it. The verify job shows whether it did.
  if (!succeeded(await execution.runProjectCommand("setup", root, { label: "setup", command, timeoutMs }))) return;
  const paths = await userGit.list(["ls-files", "--others", "--directory", "-z"]);
  writeFileSync(`${root}.setup`, [key, ...paths].join("\0"));
}

function readAccount(file: string, secrets: string[]): AgentAccount {
  try {
    if (statSync(file).size > MOST_INPUT_BYTES) return {};
    const source = new TextDecoder().decode(readFileSync(file));
    return AgentAccount.parse(
      JSON.parse(source, (_, value) => (typeof value === "string" ? maskSecrets(value, secrets) : value)),
    );
  } catch {
    // The agent's account of its work is optional and only a claim, so a missing or invalid one is ignored.
    return {};
  }
}

export async function runAgent(
  execution: Execution,
  repository: Repository,
  job: JobOf<"agent">,
  config: Config,
): Promise<ResultOf<"agent">> {
  const { journal, settings } = execution;
  const branch = job.branch as string;
  const dir = agentFolder(repository, job.id);
  // A folder of its own, since a sandbox can be opened only for a whole folder.
  const writable = `${dir}.account`;
  const [accountFile, stdoutFile] = [join(writable, "account.json"), `${dir}.output`];

  const found = await repository.userGit.text(["for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`]);
  const tip = found || job.pinned.head;
  const worktree = await openWorktree(repository, dir, tip);
  const before = await journal.once("tree before", async () => {
    const git = worktree.userGit;
    await git.bytes([...WHOLE_TREE, "checkout", "--quiet", "--ignore-other-worktrees", "-B", branch, tip]);
    const tracked = await entriesOf(git, tip);
    const copies = [...(await copiedFiles(repository, config))].filter(([name]) => !tracked.has(textOf(name)));
    copyInto(repository, dir, copies, { replace: true });
    rmSync(accountFile, { force: true });
    return git.text(["rev-parse", "HEAD^{tree}"]);
  });
  await install(execution, worktree, before, config);
  mkdirSync(writable, { recursive: true });
  const preset = typeof config.agent === "object" ? config.agent : undefined;

  const agent = await execution.runProjectCommand("agent", dir, {
    label: "agent",
    command: preset ? presetCommand(preset, { ...job, config, writable }) : String(config.agent),
    stdoutFile: preset && stdoutFile,
    phase: "implement",
    timeoutMs: config.agentTimeoutMs,
    stdin: job.brief,
    env: { WAYBILL_ACCOUNT: accountFile },
  });
  const tree = await commitWork(worktree, branch, config, job.commitMessage);
  const account = succeeded(agent) ? readAccount(accountFile, settings.secrets) : {};
  const result = preset && presetResult(preset, contentsOf(stdoutFile), (text) => maskSecrets(text, settings.secrets));
  return { kind: "agent", agent, tree, changed: tree !== before, account, result };
}

/** Removes the agent's worktree and keeps its branch, first committing any work that a cancelled agent left. */
export async function removeAgentWorktree(
  execution: Execution,
  repository: Repository,
  { branch, pinned }: JobOf<"cleanup">,
  config: Config,
): Promise<void> {
  const dir = agentFolder(repository, execution.jobId);
  if (!existsSync(dir)) return;
  const worktree = await openWorktree(repository, dir, pinned.head);
  if (branch && (await worktree.userGit.text(["branch", "--show-current"])) === branch) {
    await commitWork(worktree, branch, config, "Unfinished work of a cancelled run\n");
  }
  await repository.userGit.bytes(["worktree", "remove", "--force", "--force", dir]);
  deleteFolder(dir);
}
