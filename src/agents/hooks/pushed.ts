import { join } from "node:path";
import { readJson, writeJson } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import { sha256 } from "../../platform/crypto.ts";
import type { Repository } from "../../runner/git/repository.ts";
import { commitBefore, commitsSince, movedOnlyBy } from "./commits.ts";

/** The base of an agent's checks. What it has pushed to the default branch is still its change. */

/** The repository's usual base and its configuration. A stop on an unchanged tree does not load what finds them. */
export async function pinnedIn(repository: Repository) {
  const [{ pin }, { clearedByChecks }] = await Promise.all([
    import("../../runner/git/base.ts"),
    import("../../runner/check-cache.ts"),
  ]);
  return (await pin(repository, { cleared: clearedByChecks(repository) })).pinned;
}

/**
 * The commit before those that were made here since a time and are in the usual base, if any are. `isShared` says that
 * others' commits have come in after it, which cannot be told apart from the agent's.
 */
export async function baseBeforePush(repository: Repository, since: number) {
  const { userGit: git } = repository;
  const own = await commitsSince(git, since);
  const pinned = own.length > 0 ? await pinnedIn(repository) : undefined;
  if (pinned?.baseSource !== "remote") return undefined;
  const base = await commitBefore(git, own, pinned.base);
  return base === undefined ? undefined : { base, isShared: !(await movedOnlyBy(git, own, base, pinned.base)) };
}

const windowFile = ({ root }: Repository) => join(stateHome(), "hooks", "folders", `${sha256(root).slice(0, 16)}.json`);

/** Keeps the time from which commits are the folder's latest session's, for tools and commands, which have no session. */
export const notePushWindow = (repository: Repository, since: number) => writeJson(windowFile(repository), since);

/** The base that the folder's latest session would be checked against at a stop, if not the usual one. */
export async function sessionBase(repository: Repository): Promise<string | undefined> {
  const since = readJson<number>(windowFile(repository));
  return since ? (await baseBeforePush(repository, since))?.base : undefined;
}
