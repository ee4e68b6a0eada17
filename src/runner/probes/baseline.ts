import { join } from "node:path";
import { FileCache } from "../../local/file-cache.ts";
import { runIdOf } from "../../protocol/jobs.ts";
import { allPassed } from "../../verdict/passes.ts";
import type { ProbeContext } from "./context.ts";
import { type ObservedPass, type PassOptions, runPass, summarizeBaseline } from "./pass.ts";

/**
 * Measures and caches the baseline: the pass that others are compared with. One that passed with complete reports is
 * kept for later runs. Any other may reflect a temporary fault, not the tree, so only its own run reuses it.
 */

const VERSION = 2;
const MOST_KEPT = 30;

const cacheOf = ({ repository }: ProbeContext) =>
  new FileCache<ObservedPass>(join(repository.cache, "baselines"), MOST_KEPT);

const keyOf = async (ctx: ProbeContext, tree: string) => [VERSION, tree, ctx.config, await ctx.environmentDigests()];

const runKeyOf = ({ execution }: ProbeContext, tree: string) => [VERSION, tree, runIdOf(execution.jobId)];

export const isReusablePass = (ctx: ProbeContext, pass: ObservedPass) =>
  allPassed(summarizeBaseline(ctx, pass)) &&
  !pass.foreignCode &&
  pass.checks.every(({ report, incomplete }) => ["none", "fresh"].includes(report) && !incomplete);

/** Caches a pass. That of a delivered tree is used by its run's proof, and as the baseline once it is committed. */
export async function keepPass(ctx: ProbeContext, pass: ObservedPass): Promise<void> {
  cacheOf(ctx).set(isReusablePass(ctx, pass) ? await keyOf(ctx, pass.tree) : runKeyOf(ctx, pass.tree), pass);
}

export async function measureBaseline(ctx: ProbeContext, options: PassOptions): Promise<ObservedPass> {
  const pass = await runPass(ctx, options);
  await keepPass(ctx, pass);
  return pass;
}

export function baselineOf(ctx: ProbeContext, options: PassOptions): Promise<{ pass: ObservedPass; cached: boolean }> {
  return ctx.execution.journal.once(`${options.key} baseline`, async () => {
    const cache = cacheOf(ctx);
    const stored = cache.get(await keyOf(ctx, options.tree)) ?? cache.get(runKeyOf(ctx, options.tree));
    return { pass: stored ?? (await measureBaseline(ctx, options)), cached: !!stored };
  });
}

export const atTheBase = ({ pinned }: ProbeContext): PassOptions => ({
  key: "base",
  title: "at the base",
  tree: pinned.baseTree,
});
