import { join } from "node:path";
import { type CommandResult, type Pinned, succeeded } from "../protocol/jobs.ts";
import type { Execution } from "./execution.ts";
import { commitTree, git } from "./git/git.ts";
import { pathMatcher } from "./git/trees.ts";
import { WHOLE_TREE, Worktree } from "./worktree.ts";

export const SLOT_KEY = "scratch slot";

/** Scratch worktrees are reused, for what `setup` installed. A job keeps its own across a restart of the runner. */
export class ScratchPool {
  readonly #holders = new Map<number, string>();

  reserve(slot: number, jobId: string): void {
    this.#holders.set(slot, jobId);
  }

  release(jobId: string): void {
    for (const [slot, holder] of this.#holders) if (holder === jobId) this.#holders.delete(slot);
  }

  async take({ journal, jobId, settings }: Execution): Promise<Worktree> {
    const slot = await journal.once(SLOT_KEY, () => {
      let free = 1;
      while (this.#holders.has(free)) free++;
      this.reserve(free, jobId);
      return free;
    });
    return new Worktree(settings.root, join(settings.home, "scratch", `check-${slot}`));
  }
}

const literally = (path: string) => `/${path.replace(/[\\*?[ ]/g, "\\$&")}`;

export interface Contents {
  /** The tree that the worktree is to hold. */
  tree: string;
  /** The tree that `setup` installs for, where that is another. */
  setupTree?: string;
}

/**
 * Makes the scratch worktree hold exactly `tree`, with nothing beside it but what `setup` made and what the
 * configuration asks to copy. Gives the result of `setup`, or null if it had no need to run.
 */
export function prepareScratch(
  execution: Execution,
  key: string,
  scratch: Worktree,
  { config, base }: Pinned,
  { tree, setupTree = tree }: Contents,
): Promise<CommandResult | null> {
  const { journal, settings } = execution;
  const isProtected = pathMatcher(config.protect);
  const hold = async (wanted: string, kept: string[]) => {
    const commit = await commitTree(settings.root, wanted, base, "Tree under check");
    await git(scratch.dir, [...WHOLE_TREE, "reset", "--quiet", "--hard", commit]);
    // What `setup` adds under protected paths would be an addition to the tests that no diff shows.
    const spared = kept.filter((path) => !isProtected(path.replace(/\/$/, "")));
    await git(scratch.dir, ["clean", "-qffdx", ...spared.flatMap((path) => ["-e", literally(path)])]);
    scratch.copyIn(config);
  };
  return journal.once(`${key} prepared`, async () => {
    await scratch.ensure(base);
    const setupKey = await scratch.setupKey(setupTree, config);
    const commandKey = `${key}-setup`;
    let setup = journal.get<CommandResult>(commandKey) ?? null;
    if (!scratch.installed(setupKey)) {
      scratch.forgetSetup();
      if (setupKey) {
        if (!setup) await hold(setupTree, []);
        setup = await scratch.runSetup(execution, commandKey, setupKey, config);
        if (!succeeded(setup)) return setup;
      }
    }
    await hold(tree, scratch.installed(setupKey) ?? []);
    return setup;
  });
}
