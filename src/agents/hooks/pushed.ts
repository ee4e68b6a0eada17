import type { Repository } from "../../runner/git/repository.ts";
import { commitBefore, commitsOf, containedIn, movedOnlyBy, type Stretch } from "./commits.ts";

/** The base of an agent's checks. What it has pushed to the default branch is still its change. */

/** The repository's usual base and its configuration. A stop on an unchanged tree does not load what finds them. */
export async function pinnedIn(repository: Repository) {
  const [{ pin }, { clearedByChecks }] = await Promise.all([
    import("../../runner/git/base.ts"),
    import("../../runner/check-cache.ts"),
  ]);
  return (await pin(repository, { cleared: clearedByChecks(repository) })).pinned;
}

/** What a check has to know of a session's push to the default branch. */
export interface Push {
  /** The commit before the push, unless the folder has left that line of history. */
  base?: string;
  /** Whether others' commits have come in since, which cannot be told apart from the session's. */
  isShared: boolean;
  /** Said with a verdict on `tree`, if that is not what the default branch holds. */
  caveat?: string;
}

export async function pushOf(repository: Repository, stretch: Stretch, tree: string): Promise<Push | undefined> {
  const { userGit: git } = repository;
  const own = await commitsOf(repository, stretch);
  const pinned = own.length > 0 ? await pinnedIn(repository) : undefined;
  if (pinned?.baseSource !== "remote") return undefined;
  const { defaultBranch } = pinned;
  if ((await containedIn(git, own, defaultBranch)).length === 0) return undefined;
  const base = await commitBefore(git, own, pinned.base);
  const isChecked = tree === (await git.text(["rev-parse", `${defaultBranch}^{tree}`]));
  return {
    base,
    isShared: base !== undefined && !(await movedOnlyBy(git, own, base, pinned.base)),
    caveat: isChecked ? undefined : `This does not cover ${defaultBranch}, to which this session pushed other work.`,
  };
}
