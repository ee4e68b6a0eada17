import type { Acceptance, Evidence } from "../../protocol/evidence.ts";
import { keepTree } from "../git/store.ts";
import { type Change, changesBetween, editTree, type TreeEntry } from "../git/trees.ts";
import { testMatcher } from "../protection/index.ts";
import { baselineOf } from "./baseline.ts";
import { compare } from "./comparison.ts";
import type { ProbeContext } from "./context.ts";
import { type Difference, differenceOf } from "./difference.ts";
import type { ObservedPass } from "./pass.ts";

/** Carrying an acceptance over: the delivered tree is compared with the base plus the edits that a person accepted. */

export const keepHeldTree = ({ repository }: ProbeContext, tree: string) => keepTree(repository, `held-${tree}`, tree);

const same = (a: TreeEntry | null, b: TreeEntry | null) => a?.id === b?.id && a?.mode === b?.mode;

/** An acceptance's edits, without those to files that have since changed in the base. */
async function editsOf({ repository: { git }, pinned }: ProbeContext, { base, tree }: Acceptance): Promise<Change[]> {
  // An acceptance in another repository, or one whose tree was evicted, cannot be read here.
  const [edits, since] = await Promise.all([
    changesBetween(git, base, tree),
    changesBetween(git, base, pinned.base),
  ]).catch(() => [[], []]);
  const moved = new Set(since?.map(({ path }) => path));
  return (edits ?? []).filter(({ path }) => !moved.has(path));
}

/** The acceptance that has most in common with the delivered change. The newest wins a tie. */
async function closest(ctx: ProbeContext, acceptances: Acceptance[], { changes, protectedPaths }: Difference) {
  const delivered = new Map(changes.map((change) => [change.path, change]));
  const isProtected = new Set(protectedPaths);
  const isTest = testMatcher(ctx.config);
  const weigh = ({ path, after }: Change) => {
    const own = delivered.get(path);
    if (!own) return 0;
    return (isProtected.has(path) ? 1000 : 1) * (same(own.after, after) ? 2 : 1);
  };
  let best: { acceptance: Acceptance; edits: Change[]; weight: number } | undefined;
  for (const acceptance of acceptances) {
    const edits = await editsOf(ctx, acceptance);
    // Skips an acceptance whose test edits have all been undone: that work was abandoned.
    const tests = edits.filter(({ path }) => isTest(path));
    if (tests.length > 0 && !tests.some(({ path }) => delivered.has(path))) continue;
    const weight = edits.reduce((sum, edit) => sum + weigh(edit), 0);
    if (weight > (best?.weight ?? 0)) best = { acceptance, edits, weight };
  }
  return best;
}

export async function compareWithAccepted(
  ctx: ProbeContext,
  acceptances: Acceptance[],
  { tree, delivered, difference }: { tree: string; delivered: ObservedPass[]; difference: Difference },
): Promise<Evidence["accepted"]> {
  const found = await closest(ctx, acceptances, difference);
  if (!found) return undefined;
  const { acceptance, edits } = found;
  keepHeldTree(ctx, acceptance.tree);
  const applied = edits.map(({ name, after }) => ({ name, entry: after }));
  const accepted = await editTree(ctx.repository.git, ctx.pinned.baseTree, applied);
  const last = delivered.at(-1) as ObservedPass;
  const baseline =
    accepted === tree
      ? { ...last }
      : (await baselineOf(ctx, { key: "accepted", title: "as accepted", tree: accepted })).pass;
  const comparison = await compare(
    ctx,
    { baseline, delivered, difference: await differenceOf(ctx, accepted, tree) },
    { key: "accepted~tests", title: "with the accepted tests" },
  );
  return { ...comparison, runId: acceptance.runId };
}
