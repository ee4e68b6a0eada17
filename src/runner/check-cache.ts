import { join } from "node:path";
import { FileCache } from "../local/file-cache.ts";
import type { Target } from "../local/http.ts";
import { sha256 } from "../platform/crypto.ts";
import type { RunView } from "../protocol/view.ts";
import { environmentDigests } from "./environment/index.ts";
import { pin } from "./git/base.ts";
import { gitTimeoutFor } from "./git/git.ts";
import type { Repository } from "./git/repository.ts";
import { snapshot } from "./git/snapshot.ts";
import { reportMatcher } from "./reports/index.ts";

/** A cache of verified `waybill check` runs, so that checking the same thing again runs nothing. */

const VERSION = 2;
const MOST_KEPT = 20;

const cacheOf = ({ cache }: Repository) => new FileCache<RunView>(join(cache, "passes"), MOST_KEPT);

/** The cached verified trees to which a local base could advance. It does not ask the server. */
export const clearedByChecks = (repository: Repository) =>
  cacheOf(repository)
    .values()
    .flatMap(({ verification: { base, tree, baseSource } }) =>
      base && tree && baseSource === "local" ? [{ base, tree }] : [],
    );

/** The cache key: the current state of everything that a verdict depends on. */
export async function cacheKeyOf(repository: Repository, { token }: Target, base: string | undefined) {
  const { pinned } = await pin(repository, { base, cleared: clearedByChecks(repository), record: false });
  const { config } = pinned;
  const [folder, surroundings] = await Promise.all([
    snapshot(repository.with({ timeoutMs: gitTimeoutFor(config.timeoutMs) }), {
      isReport: reportMatcher(config),
    }),
    environmentDigests(repository, config),
  ]);
  // Leave out HEAD, since committing the same tree on the same base does not change the verdict.
  const { head, ...measuredAgainst } = pinned;
  return { version: VERSION, server: sha256(token), ...measuredAgainst, ...folder, surroundings };
}

type CacheKey = Awaited<ReturnType<typeof cacheKeyOf>>;

/** The cached verified run, if any. One whose proof is unknown is reused only for a quick check. */
export function cachedRun(repository: Repository, key: CacheKey, { quick }: { quick?: boolean }) {
  const run = cacheOf(repository).get(key);
  return quick || run?.verification.proof?.level !== "unknown" ? run : null;
}

/** Caches a verified run if it matches the key exactly. Any other result evicts the earlier run as doubtful. */
export async function cacheRun(repository: Repository, key: CacheKey, run: RunView): Promise<void> {
  const { verified, tree, base } = run.verification;
  const cache = cacheOf(repository);
  const unmoved = async () =>
    JSON.stringify(await environmentDigests(repository, key.config)) === JSON.stringify(key.surroundings);
  if (verified && tree === key.tree && base === key.base && (await unmoved())) cache.set(key, run);
  else cache.delete(key);
}

export const forgetRun = (repository: Repository, runId: string) =>
  cacheOf(repository).deleteWhere((run) => run.runId === runId);

/** The tree that a check of the folder would cover now. */
export async function currentTree(repository: Repository): Promise<string> {
  const { pinned } = await pin(repository, { cleared: clearedByChecks(repository), record: false });
  return (await snapshot(repository, { isReport: reportMatcher(pinned.config) })).tree;
}
