import { waitForLock } from "../../local/lock.ts";
import { Problem } from "../../platform/errors.ts";
import { some } from "../../platform/text.ts";
import { type Git, GitFailure } from "./git.ts";
import { withIndex } from "./index-file.ts";
import type { Repository } from "./repository.ts";
import { dirtyRepositories } from "./snapshot/nested.ts";
import { respelledTree } from "./snapshot/spelling.ts";
import { WorktreeCache } from "./snapshot/state.ts";
import { survey } from "./snapshot/survey.ts";
import { update } from "./snapshot/update.ts";
import { keepBriefly } from "./store.ts";
import { type Change, changesBetween, SUBMODULE_MODE } from "./trees.ts";

export interface Snapshot {
  tree: string;
  /** What the folder holds and the tree does not, each as "path (reason and what to do)". */
  leftOut: string[];
  /** Untracked repositories without a commit, whose files were taken as plain ones. */
  flattened: string[];
}

export interface SnapshotOptions {
  /** Test reports, which are left out unless they are tracked. */
  isReport?: (path: string) => boolean;
  /** Puts the tree's objects in the user's store, so that it can be committed there. */
  keep?: boolean;
}

/** Builds the tree that `git add -A` would make if it read every file. The user's index is never written. */
export async function snapshot(repository: Repository, options: SnapshotOptions = {}): Promise<Snapshot> {
  repository.ensureStore();
  const cache = WorktreeCache.of(repository);
  const lock = await waitForLock(cache.lockFile, repository.git.settings.signal);
  try {
    const last = cache.read();
    if (last) keepBriefly(repository, last.tree);
    return await take(repository, cache, options).catch((error) => {
      // A damaged index, or an object that the user's gc has removed, is mended by reading every file again.
      if (!last || !(error instanceof GitFailure || error instanceof MissingObjects)) throw error;
      cache.forget();
      return take(repository, cache, options);
    });
  } finally {
    lock.release();
  }
}

async function take(repository: Repository, cache: WorktreeCache, options: SnapshotOptions): Promise<Snapshot> {
  const { git, userGit } = repository;
  const last = cache.read();
  const [found, head] = await Promise.all([survey(repository, cache, last, options.isReport), headTree(git)]);
  const { state, leftOut } = await update(repository, cache, last, found);
  const tree = await respelledTree(git, state, found);
  const [changes, dirty] = await Promise.all([
    // Points git at an index that does not exist, or it would load the user's for nothing.
    changesBetween(withIndex(git, cache.path("none")), head, tree),
    dirtyRepositories(userGit, state.repositories),
  ]);
  await assertPresent(git, changes);
  if (options.keep && tree !== head) {
    const pack = await git.bytes(["pack-objects", "--revs", "--local", "--stdout", "--window=0", "-q"], {
      input: `${tree}\n^${head}\n`,
    });
    await userGit.bytes(["unpack-objects", "-q"], { input: pack });
  }
  const all = new Set([...found.leftOut, ...leftOut, ...dirty]);
  return { tree, leftOut: [...all].sort(), flattened: found.flattened };
}

/** HEAD's tree, or the empty tree before the first commit. */
async function headTree(git: Git): Promise<string> {
  const { exitCode, stdout } = await git.run(["rev-parse", "--quiet", "--verify", "HEAD^{tree}"]);
  return exitCode === 0 ? stdout.toString().trim() : git.text(["hash-object", "-t", "tree", "--stdin"]);
}

class MissingObjects extends Problem {}

/**
 * Throws if a changed file's blob is missing. git does not copy an object that the user's store already has, and the
 * user's gc removes it once their history no longer needs it.
 */
async function assertPresent(git: Git, changes: Change[]): Promise<void> {
  const files = changes.filter(({ after }) => after && after.mode !== SUBMODULE_MODE);
  if (files.length === 0) return;
  const input = files.map(({ after }) => `${after?.id}\n`).join("");
  const answers = (await git.text(["cat-file", "--batch-check=%(objectname)"], { input })).split("\n");
  const missing = files.filter((_, at) => answers[at]?.endsWith(" missing")).map(({ path }) => path);
  if (missing.length)
    throw new MissingObjects("invalid", `git has lost the contents of ${some(missing)}. Run \`git fsck\`.`);
}
