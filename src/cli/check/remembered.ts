import { join } from "node:path";
import { FileCache } from "../../local/file-cache.ts";
import type { Target } from "../../local/http.ts";
import { sha256 } from "../../platform/crypto.ts";
import type { RunView } from "../../protocol/view.ts";
import { surroundingsOf } from "../../runner/environment/index.ts";
import { pin } from "../../runner/git/base.ts";
import { gitTimeoutFor } from "../../runner/git/git.ts";
import type { Repository } from "../../runner/git/repository.ts";
import { snapshot } from "../../runner/git/snapshot.ts";
import { reportMatcher } from "../../runner/reports/index.ts";

/** Passes that `waybill check` has seen, so that asking again about the same thing runs nothing. */

const VERSION = 2;
const MOST_KEPT = 20;

const cacheOf = ({ cache }: Repository) => new FileCache<RunView>(join(cache, "passes"), MOST_KEPT);

/** The verified trees that could move a local base, as far as they are known without the server. */
export const clearedByChecks = (repository: Repository) =>
  cacheOf(repository)
    .values()
    .flatMap(({ verification: { base, tree, baseSource } }) =>
      base && tree && baseSource === "local" ? [{ base, tree }] : [],
    );

/** Everything that a verdict depends on, as it is now. */
export async function questionOf(repository: Repository, { token }: Target, base: string | undefined) {
  const { pinned } = await pin(repository, { base, cleared: clearedByChecks(repository), record: false });
  const { config } = pinned;
  const [folder, surroundings] = await Promise.all([
    snapshot(repository.with({ timeoutMs: gitTimeoutFor(config.timeoutMs) }), {
      isReport: reportMatcher(config),
    }),
    surroundingsOf(repository, config),
  ]);
  // A commit of the same tree on the same base changes nothing.
  const { head, ...measuredAgainst } = pinned;
  return { version: VERSION, server: sha256(token), ...measuredAgainst, ...folder, surroundings };
}

type Question = Awaited<ReturnType<typeof questionOf>>;

/** A pass with no proof answers only a quick check. */
export function rememberedPass(repository: Repository, question: Question, { quick }: { quick?: boolean }) {
  const run = cacheOf(repository).get(question);
  return quick || run?.verification.proof?.level !== "unknown" ? run : null;
}

/** Keeps a pass if it answers exactly this question. Any other outcome makes an earlier pass doubtful. */
export async function remember(repository: Repository, question: Question, run: RunView): Promise<void> {
  const { verified, tree, base } = run.verification;
  const cache = cacheOf(repository);
  const unmoved = async () =>
    JSON.stringify(await surroundingsOf(repository, question.config)) === JSON.stringify(question.surroundings);
  if (verified && tree === question.tree && base === question.base && (await unmoved())) cache.set(question, run);
  else cache.delete(question);
}
