import { join } from "node:path";
import { FileCache } from "../../local/file-cache.ts";
import { runIdOf } from "../../protocol/jobs.ts";
import { allPassed } from "../../verdict/passes.ts";
import { type ObservedPass, type PassOptions, runPass, summarizeBaseline } from "./pass.ts";
import type { Workbench } from "./workbench.ts";

/**
 * The pass that others are compared with. One that passed, with whole reports, is kept for later runs. Any other may
 * say more about that day than about the tree, and serves its own run alone.
 */

const VERSION = 2;
const MOST_KEPT = 30;

const cacheOf = ({ repository }: Workbench) =>
  new FileCache<ObservedPass>(join(repository.cache, "baselines"), MOST_KEPT);

const keyOf = async (bench: Workbench, tree: string) => [VERSION, tree, bench.config, await bench.surroundings()];

const runKeyOf = ({ execution }: Workbench, tree: string) => [VERSION, tree, runIdOf(execution.jobId)];

export const isSound = (bench: Workbench, pass: ObservedPass) =>
  allPassed(summarizeBaseline(bench, pass)) &&
  !pass.foreignCode &&
  pass.checks.every(({ report, incomplete }) => ["none", "fresh"].includes(report) && !incomplete);

/** A delivered tree's pass serves its run's proof, and is the baseline once the tree is committed. */
export async function keepPass(bench: Workbench, pass: ObservedPass): Promise<void> {
  cacheOf(bench).set(isSound(bench, pass) ? await keyOf(bench, pass.tree) : runKeyOf(bench, pass.tree), pass);
}

export async function measureBaseline(bench: Workbench, options: PassOptions): Promise<ObservedPass> {
  const pass = await runPass(bench, options);
  await keepPass(bench, pass);
  return pass;
}

export function baselineOf(bench: Workbench, options: PassOptions): Promise<{ pass: ObservedPass; cached: boolean }> {
  return bench.execution.journal.once(`${options.key} baseline`, async () => {
    const cache = cacheOf(bench);
    const stored = cache.get(await keyOf(bench, options.tree)) ?? cache.get(runKeyOf(bench, options.tree));
    return { pass: stored ?? (await measureBaseline(bench, options)), cached: !!stored };
  });
}

export const atTheBase = ({ pinned }: Workbench): PassOptions => ({
  key: "base",
  title: "at the base",
  tree: pinned.baseTree,
});
