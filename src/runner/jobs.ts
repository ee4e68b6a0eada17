import { Problem } from "../platform/errors.ts";
import { maskSecrets } from "../platform/secrets.ts";
import { clip, clipMiddle } from "../platform/text.ts";
import { CONFIG_FILE } from "../protocol/config.ts";
import {
  type Job,
  type JobOf,
  type JobResult,
  type Pinned,
  passPassed,
  type ResultOf,
  sampleOf,
  succeeded,
} from "../protocol/jobs.ts";
import { agentWorktree, removeAgentWorktree, runAgent } from "./agent.ts";
import { baselineOf, runChecks } from "./checks.ts";
import type { Execution, Settings } from "./execution.ts";
import { configAt, locate, parseConfig, pin } from "./git/base.ts";
import { git, gitList } from "./git/git.ts";
import { changesBetween, pathMatcher, reportPaths, revert, snapshot } from "./git/trees.ts";
import { prepareScratch, ScratchPool } from "./scratch.ts";

const DIFF_LENGTH = 30_000;

/** Carries out jobs. Each is written to be run again from its journal after a crash. */
export class Jobs {
  readonly scratch = new ScratchPool();
  /** What was learned from commits, which cannot change. */
  #lastSeen: { at: string; pinned: Pinned; topLevel: string[] } | undefined;
  readonly #ownConfigs = new Set<string>();

  constructor(private readonly settings: Settings) {}

  async carryOut(execution: Execution, job: Job): Promise<JobResult> {
    if (job.kind === "research") return this.#research(execution);
    await this.#checkConfig(job.pinned);
    switch (job.kind) {
      case "commands": {
        const { pinned, commands, stopOnFailure } = job;
        const results = await execution.caller("command-", this.settings.root, pinned.config, commands, stopOnFailure);
        return { kind: "commands", commands: results };
      }
      case "agent":
        return runAgent(execution, job);
      case "dogfood":
        return this.#dogfood(execution, job);
      case "verify":
        return this.#verify(execution, job);
      case "cleanup":
        await removeAgentWorktree(execution, job);
        return { kind: "cleanup" };
    }
  }

  /** The server hands back the configuration it was told. It runs only if this repository really says so. */
  async #checkConfig({ base, config, configSource }: Pinned): Promise<void> {
    const given = JSON.stringify(config);
    if (this.#ownConfigs.has(given)) return;
    const { root } = this.settings;
    const committed = configSource === "base" ? await configAt(root, base) : null;
    const own = committed ? parseConfig(committed, "in the base") : (await pin(root, await locate(root))).config;
    if (JSON.stringify(own) !== given) {
      throw new Problem(
        "conflict",
        `The run's configuration is not this repository's ${CONFIG_FILE}. Start a new run.`,
      );
    }
    this.#ownConfigs.add(given);
  }

  async #research(execution: Execution): Promise<ResultOf<"research">> {
    const { root, allowAny } = this.settings;
    const facts = await execution.journal.once("facts", async () => {
      const position = await locate(root);
      const at = JSON.stringify(position);
      let seen = this.#lastSeen;
      if (seen?.at !== at || seen.pinned.configSource !== "base") {
        const names = gitList(root, ["ls-tree", "--name-only", "-z", position.head]);
        const [pinned, topLevel] = await Promise.all([pin(root, position), names]);
        seen = this.#lastSeen = { at, pinned, topLevel };
        this.#ownConfigs.add(JSON.stringify(pinned.config));
      }
      return { pinned: seen.pinned, branch: position.branch, topLevel: sampleOf(seen.topLevel) };
    });
    const { pass, cached } = await baselineOf(execution, this.scratch, facts.pinned, true);
    return { kind: "research", ...facts, allowAny, baseline: pass, baselineCached: cached };
  }

  /** An autonomous run delivers its branch; any other, the checkout's working tree. */
  #deliveredTree(execution: Execution, { branch, pinned }: JobOf<"dogfood" | "verify">): Promise<string> {
    const { root } = this.settings;
    return execution.journal.once("delivered tree", () =>
      branch ? git(root, ["rev-parse", `refs/heads/${branch}^{tree}`]) : snapshot(root, pinned.config),
    );
  }

  async #dogfood(execution: Execution, job: JobOf<"dogfood">): Promise<ResultOf<"dogfood">> {
    const { dogfood, timeoutMs } = job.pinned.config;
    const tree = await this.#deliveredTree(execution, job);
    const scratch = await this.scratch.take(execution);
    const setup = await prepareScratch(execution, "dogfood", scratch, job.pinned, { tree });
    if (setup && !succeeded(setup)) return { kind: "dogfood", tree, command: setup, output: setup.excerpt ?? "" };
    const command = await execution.project("dogfood", scratch.dir, {
      label: "dogfood",
      command: dogfood as string,
      timeoutMs,
    });
    return { kind: "dogfood", tree, command, output: clipMiddle(execution.outputOf("dogfood"), 8000) };
  }

  async #verify(execution: Execution, job: JobOf<"verify">): Promise<ResultOf<"verify">> {
    const { root } = this.settings;
    const { pinned } = job;
    const { config } = pinned;
    const dir = job.branch ? agentWorktree(execution).dir : root;
    // The caller's commands go first, so that whatever they write is part of the tree that is checked.
    const commands = await execution.caller("test-", dir, config, job.commands, job.stopOnFailure);
    const criteria = await execution.caller("criterion-", dir, config, job.criteria, false);

    const tree = await this.#deliveredTree(execution, job);
    const isReport = pathMatcher(reportPaths(config));
    const changes = (await changesBetween(root, pinned.baseTree, tree)).filter(({ path }) => !isReport(path));
    const isProtected = pathMatcher(config.protect);
    const guarded = changes.filter(({ path }) => isProtected(path));

    const baseline = await baselineOf(execution, this.scratch, pinned, false);
    const { pass: delivered } = await runChecks(execution, this.scratch, pinned, { key: "check", tree, baseline });
    const original =
      guarded.length > 0 && passPassed(delivered)
        ? await runChecks(execution, this.scratch, pinned, {
            key: "original",
            title: "protected paths as in the base",
            tree: await revert(root, tree, guarded),
            setupTree: tree,
            baseline,
          })
        : null;
    // git may have collected the failed tree since, if days have passed.
    const sinceFailure = job.failedTree ? await changesBetween(root, job.failedTree, tree).catch(() => null) : null;
    const patch = job.withDiff ? await git(root, ["diff-tree", "-p", "--stat", pinned.baseTree, tree]) : null;
    return {
      kind: "verify",
      changedSinceFailure: sinceFailure && sampleOf(sinceFailure.map(({ path }) => path)),
      diff: patch === null ? undefined : maskSecrets(clip(patch, DIFF_LENGTH), this.settings.secrets),
      commands,
      criteria,
      changed: sampleOf(
        changes.map(({ path }) => path),
        100,
      ),
      protectedChanged: sampleOf(guarded.map(({ path }) => path)),
      configChanged: changes.some(({ path }) => path === CONFIG_FILE),
      delivered,
      original: original?.pass ?? null,
    };
  }
}
