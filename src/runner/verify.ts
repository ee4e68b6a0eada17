import { type Evidence, type Pass, succeeded } from "../protocol/evidence.ts";
import type { JobOf } from "../protocol/jobs.ts";
import { sampleOf } from "../protocol/sample.ts";
import { PROTOCOL } from "../protocol/versions.ts";
import { allPassed, passFor } from "../verdict/passes.ts";
import { findingsOf } from "../verdict/verdict.ts";
import { agentFolder } from "./agent.ts";
import { checkEnvironment } from "./environment/index.ts";
import { changesBetween } from "./git/trees.ts";
import { compareWithAccepted, keepHeldTree } from "./probes/accepted.ts";
import { atTheBase, baselineOf, isReusablePass, keepPass, measureBaseline } from "./probes/baseline.ts";
import { compare } from "./probes/comparison.ts";
import type { ProbeContext } from "./probes/context.ts";
import { deliveryOf, snapshotFolder } from "./probes/delivered.ts";
import { type Difference, differenceOf, treeChange } from "./probes/difference.ts";
import { dogfood } from "./probes/dogfood.ts";
import { type ObservedPass, summarize, summarizeBaseline } from "./probes/pass.ts";
import { runWithRetry } from "./probes/retry.ts";
import { outdatedSurroundings } from "./probes/surroundings.ts";
import { uncopiedFiles } from "./probes/uncopied.ts";
import { unrunFiles } from "./probes/unrun.ts";
import { diffForReview } from "./review.ts";
import { ranNoTest } from "./toolchains/no-tests.ts";

/** The verify job: every probe in turn, and their evidence. */

const DIFF_LENGTH = 30_000;

const testCount = ({ checks }: ObservedPass) => checks.reduce((sum, { cases }) => sum + (cases?.length ?? 0), 0);

/**
 * Picks the baseline that reported more tests. A base that failed, as when a database was down, may have reported only
 * some, and the loss of the others would go unseen. So where the change passes, the base gets a second try, unless both
 * ran the same tests.
 */
async function fullestBaseline(
  ctx: ProbeContext,
  first: ObservedPass,
  delivered: ObservedPass,
  difference: Difference,
) {
  const sameTests = difference.protectedPaths.length === 0 && testCount(delivered) === testCount(first);
  if (isReusablePass(ctx, first) || sameTests || !allPassed(summarize(ctx, delivered, "delivered", first)))
    return first;
  if (!delivered.checks.some(({ cases }) => cases)) return first;
  const second = await measureBaseline(ctx, { ...atTheBase(ctx), key: "base~2", title: "at the base, second try" });
  return testCount(second) > testCount(first) ? second : first;
}

/** Predicts, from this runner's copy of the server's rules, whether the run will be held for a person. */
function willBeHeld(ctx: ProbeContext, baseline: Pass, evidence: Evidence): boolean {
  const research = {
    pinned: ctx.pinned,
    branch: null,
    topLevel: sampleOf([]),
    allowAny: false,
    baseline,
    baselineCached: true,
  };
  const subject = { research, evidence, comparison: evidence, changeExpected: false, givenTrees: [] };
  return findingsOf({ ...subject, dogfoodTree: null }).some(({ actor }) => actor === "person");
}

export async function verify(ctx: ProbeContext, job: JobOf<"verify">): Promise<Evidence> {
  const { execution, repository, pinned, config } = ctx;
  const { git } = repository;
  const dir = job.branch ? agentFolder(repository, job.id) : repository.root;
  // The caller's commands go first, so that whatever they write is part of the tree that is checked.
  const commands = await execution.runCallerCommands("test-", dir, config, job);
  const criteria = (await execution.runCallerCommands("criterion-", dir, config, { commands: job.criteria })).map(
    (result, at) =>
      succeeded(result) && ranNoTest(execution.outputOf(`criterion-${at + 1}`))
        ? { ...result, ranNoTest: true }
        : result,
  );

  const { tree, leftOut, flattened, switchedTo } = await deliveryOf(ctx, job);
  execution.leaveFolder();
  const { pass: firstBaseline } = await baselineOf(ctx, atTheBase(ctx));
  // The difference is computed while the checks run. An error surfaces where it is awaited.
  const differing = differenceOf(ctx, pinned.baseTree, tree);
  differing.catch(() => {});
  const edited = () =>
    differing.then(({ protectedPaths, testCode }) => (protectedPaths.length ? testCode.edited : null));
  const delivered = await runWithRetry(ctx, { key: "check", tree }, { baseline: firstBaseline, edited });
  const last = delivered.at(-1) as ObservedPass;
  const difference = await differing;
  const baseline = await fullestBaseline(ctx, firstBaseline, last, difference);
  const comparison = await compare(
    ctx,
    { baseline, delivered, difference },
    { key: "original", title: "with the base's tests" },
  );
  if (tree !== pinned.baseTree) await keepPass(ctx, last);

  // Null if the failed tree has been garbage-collected, as it may be after some days.
  const sinceFailure = job.failedTree ? await changesBetween(git, job.failedTree, tree).catch(() => null) : null;
  const sharesSource = execution.settings.isLocal || config.shareSource;
  const mask = (text: string, length: number) => ctx.mask(text, length);
  const patch =
    job.withDiff && sharesSource ? await git.text(["diff-tree", "-p", "--stat", pinned.baseTree, tree]) : null;
  const evidence: Evidence = {
    ...comparison,
    tree,
    commands,
    criteria,
    changed: ctx.sample(
      difference.changes.map(({ path }) => path),
      100,
    ),
    changedSinceFailure: sinceFailure && ctx.sample(sinceFailure.map(({ path }) => path)),
    diff: patch === null ? undefined : ctx.mask(patch, DIFF_LENGTH),
    review: sharesSource ? await diffForReview(git, difference.changes, difference.protectedPaths, mask) : undefined,
    objects: repository.objects,
    protocol: PROTOCOL,
    leftOut: ctx.sample(leftOut),
    flattened: ctx.sample(flattened),
    switchedTo,
    unrun: ctx.sample(unrunFiles(difference.testCode.added, last, baseline)),
    conflicted: ctx.sample(difference.conflictedPaths),
    withheld: checkEnvironment(config, execution.settings.env).withheld,
  };
  if (difference.changes.length > 0) {
    const change = await treeChange(ctx, pinned.baseTree, tree, difference.changes);
    Object.assign(evidence, await outdatedSurroundings(ctx, change));
  }
  const atBase = summarizeBaseline(ctx, baseline);
  const counted = passFor(comparison, "delivered");
  if (counted && !allPassed(atBase)) evidence.uncopied = ctx.sample(await uncopiedFiles(ctx, counted));
  if (willBeHeld(ctx, atBase, evidence)) {
    keepHeldTree(ctx, tree);
    evidence.accepted = await compareWithAccepted(ctx, job.acceptances ?? [], { tree, delivered, difference });
  }
  if (config.dogfood && job.dogfoodTree && job.dogfoodTree !== tree) evidence.dogfood = await dogfood(ctx, tree);
  return { ...evidence, superseded: !job.branch && (await snapshotFolder(ctx)).tree !== tree };
}
