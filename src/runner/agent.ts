import { existsSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { maskSecrets } from "../platform/secrets.ts";
import { type JobOf, type Pinned, type ResultOf, runIdOf, succeeded } from "../protocol/jobs.ts";
import { MOST_INPUT_BYTES } from "../protocol/request.ts";
import { Account } from "../protocol/work.ts";
import type { Execution } from "./execution.ts";
import { commitTree, git } from "./git/git.ts";
import { snapshot } from "./git/trees.ts";
import { Worktree } from "./worktree.ts";

/** An autonomous run's own worktree and branch. */

export const agentWorktree = ({ settings, jobId }: Execution) =>
  new Worktree(settings.root, join(settings.home, "agents", runIdOf(jobId)));

const tipOf = (root: string, branch: string) =>
  git(root, ["for-each-ref", "--format=%(objectname)", `refs/heads/${branch}`]);

/** Commits what is in the worktree, and lets go of the branch so that a person can check it out. */
async function commitWork(root: string, dir: string, branch: string, pinned: Pinned, message: string): Promise<string> {
  const tree = await snapshot(dir, pinned.config);
  const [head = "", headTree] = (await git(dir, ["rev-parse", "HEAD", "HEAD^{tree}"])).split("\n");
  const commit = tree === headTree ? head : await commitTree(dir, tree, head, message);
  await git(dir, ["update-ref", "--no-deref", "HEAD", commit]);
  await git(root, ["update-ref", `refs/heads/${branch}`, commit]);
  await git(dir, ["reset", "--quiet"]);
  return tree;
}

function readAccount(file: string, secrets: string[]): Account {
  try {
    if (statSync(file).size > MOST_INPUT_BYTES) return {};
    const source = new TextDecoder().decode(readFileSync(file));
    return Account.parse(
      JSON.parse(source, (_, value) => (typeof value === "string" ? maskSecrets(value, secrets) : value)),
    );
  } catch {
    // An account is optional, and only ever a claim.
    return {};
  }
}

export async function runAgent(execution: Execution, job: JobOf<"agent">): Promise<ResultOf<"agent">> {
  const { journal, settings } = execution;
  const { root } = settings;
  const { pinned } = job;
  const { config } = pinned;
  const branch = job.branch as string;
  const worktree = agentWorktree(execution);
  const { dir } = worktree;
  const accountFile = `${dir}.account.json`;

  const tip = (await tipOf(root, branch)) || pinned.head;
  await worktree.ensure(tip);
  const before = await journal.once("tree before", async () => {
    await git(dir, ["checkout", "--quiet", "--ignore-other-worktrees", "-B", branch, tip]);
    worktree.copyIn(config);
    rmSync(accountFile, { force: true });
    return git(dir, ["rev-parse", "HEAD^{tree}"]);
  });
  // If this fails, the agent may be the one to mend it; verify will say whether it did.
  const setupKey = await worktree.setupKey(before, config);
  if (setupKey && !worktree.installed(setupKey)) await worktree.runSetup(execution, "setup", setupKey, config);

  const agent = await execution.project("agent", dir, {
    label: "agent",
    command: config.agent as string,
    phase: "implement",
    timeoutMs: config.agentTimeoutMs,
    stdin: job.brief,
    env: { WAYBILL_ACCOUNT: accountFile },
  });
  const tree = await commitWork(root, dir, branch, pinned, job.commitMessage);
  const account = succeeded(agent) ? readAccount(accountFile, settings.secrets) : {};
  return { kind: "agent", agent, tree, changed: tree !== before, account };
}

/** The branch stays. Work that a cancelled agent left is committed to it first. */
export async function removeAgentWorktree(execution: Execution, { branch, pinned }: JobOf<"cleanup">): Promise<void> {
  const worktree = agentWorktree(execution);
  const { dir } = worktree;
  if (!existsSync(dir)) return;
  await worktree.ensure(pinned.head);
  if (branch && (await git(dir, ["branch", "--show-current"])) === branch) {
    await commitWork(execution.settings.root, dir, branch, pinned, "Unfinished work of a cancelled run\n");
  }
  rmSync(`${dir}.account.json`, { force: true });
  await worktree.remove();
}
