import type { Comparison } from "../../protocol/evidence.ts";
import { newFailures, passFor } from "../../verdict/passes.ts";
import { keepTree } from "../git/store.ts";
import { isSound } from "./baseline.ts";
import type { Difference } from "./difference.ts";
import { type ObservedPass, summarize, summarizeBaseline } from "./pass.ts";
import { runWithRetry } from "./retry.ts";
import type { Workbench } from "./workbench.ts";

interface Sides {
  baseline: ObservedPass;
  /** Every try on the delivered tree. */
  delivered: ObservedPass[];
  difference: Difference;
}

/** The delivered tree beside an earlier one. Where tests differ, the earlier tests are run on the delivered source. */
export async function compare(
  bench: Workbench,
  { baseline, delivered, difference }: Sides,
  { key, title }: { key: string; title: string },
): Promise<Comparison> {
  const { configChanged, protectedPaths, unlistedPaths, uncheckedPaths, trees, testCode } = difference;
  const passes = delivered.map((pass) => summarize(bench, pass, "delivered", baseline));
  const counted = passFor({ passes }, "delivered");
  const isBroken = !counted || !!newFailures(counted, summarizeBaseline(bench, baseline))?.length;

  for (const [purpose, tree] of isBroken ? [] : Object.entries(trees)) {
    keepTree(bench.repository, bench.execution.jobId, tree);
    const options = purpose === "base_tests" ? { key, title } : { key: `${key}~files`, title: `${title}, files only` };
    // A change to tests alone leaves the earlier tree, which has been checked.
    const tries =
      tree === baseline.tree && isSound(bench, baseline)
        ? [{ ...baseline }]
        : await runWithRetry(bench, { ...options, tree }, { baseline, edited: async () => null });
    passes.push(...tries.map((pass) => summarize(bench, pass, purpose, baseline)));
  }
  return {
    passes,
    protectedChanged: bench.sample(protectedPaths),
    unlisted: bench.sample(unlistedPaths),
    configChanged,
    weakened: bench.sample(testCode.weakened),
    removed: bench.sample(testCode.removed),
    unchecked: bench.sample(uncheckedPaths),
    unparsed: bench.sample(testCode.unparsed),
  };
}
