import type { Comparison } from "../../protocol/evidence.ts";
import { newFailures, passFor } from "../../verdict/passes.ts";
import { keepTree } from "../git/store.ts";
import { isReusablePass } from "./baseline.ts";
import type { ProbeContext } from "./context.ts";
import type { Difference } from "./difference.ts";
import { type ObservedPass, summarize, summarizeBaseline } from "./pass.ts";
import { runWithRetry } from "./retry.ts";

interface Sides {
  baseline: ObservedPass;
  /** Every try on the delivered tree. */
  delivered: ObservedPass[];
  difference: Difference;
}

/** Compares the delivered tree with an earlier one. Where tests differ, runs the earlier tests on the new source. */
export async function compare(
  ctx: ProbeContext,
  { baseline, delivered, difference }: Sides,
  { key, title }: { key: string; title: string },
): Promise<Comparison> {
  const { configChanged, protectedPaths, unlistedPaths, uncheckedPaths, trees, testCode } = difference;
  const passes = delivered.map((pass) => summarize(ctx, pass, "delivered", baseline));
  const counted = passFor({ passes }, "delivered");
  const isBroken = !counted || !!newFailures(counted, summarizeBaseline(ctx, baseline))?.length;

  for (const [purpose, tree] of isBroken ? [] : Object.entries(trees)) {
    keepTree(ctx.repository, ctx.execution.jobId, tree);
    const options = purpose === "base_tests" ? { key, title } : { key: `${key}~files`, title: `${title}, files only` };
    // If only tests changed, undoing them gives the earlier tree, so its pass is reused.
    const tries =
      tree === baseline.tree && isReusablePass(ctx, baseline)
        ? [{ ...baseline }]
        : await runWithRetry(ctx, { ...options, tree }, { baseline, edited: async () => null });
    passes.push(...tries.map((pass) => summarize(ctx, pass, purpose, baseline)));
  }
  return {
    passes,
    protectedChanged: ctx.sample(protectedPaths),
    unlisted: ctx.sample(unlistedPaths),
    configChanged,
    weakened: ctx.sample(testCode.weakened),
    removed: ctx.sample(testCode.removed),
    unchecked: ctx.sample(uncheckedPaths),
    unparsed: ctx.sample(testCode.unparsed),
  };
}
