import type { JobOf } from "../../protocol/jobs.ts";
import type { ProofEvidence } from "../../protocol/proof.ts";
import { sampleOf } from "../../protocol/sample.ts";
import { keepTree } from "../git/store.ts";
import { changesBetween } from "../git/trees.ts";
import type { ProbeContext } from "../probes/context.ts";
import { snapshotFolder } from "../probes/delivered.ts";
import { treeChange } from "../probes/difference.ts";
import { baseTestsOf, type TreeChange } from "../protection/index.ts";
import { changedCode } from "./changed-code.ts";
import { measure } from "./measure.ts";
import { productPaths } from "./product.ts";
import { sitesIn } from "./sites.ts";
import { Examples } from "./suspects/examples.ts";
import { suspectsIn } from "./suspects/index.ts";

/** The prove job: whether the tests need a change, and which of its lines they notice. */

const MOST_SUSPECTS = 20;

/** Analyses a change without running anything: its product files, changed code, suspects and mutation sites. */
export async function readChange(change: TreeChange) {
  const baseTests = await baseTestsOf(change);
  const product = await productPaths(change, baseTests);
  const code = await changedCode(change, product);
  const suspects = await suspectsIn(code.files, new Examples(change, code.paths));
  return { baseTests, product, code, suspects, sites: sitesIn(code.files) };
}

export async function prove(ctx: ProbeContext, job: JobOf<"prove">): Promise<ProofEvidence> {
  const { repository, pinned, execution } = ctx;
  const began = performance.now();
  keepTree(repository, execution.jobId, job.tree);
  const changes = await changesBetween(repository.git, pinned.baseTree, job.tree);
  const change = await treeChange(ctx, pinned.baseTree, job.tree, changes);
  const { suspects, ...reading } = await readChange(change);
  const { code, sites } = reading;
  return {
    tree: job.tree,
    code: sampleOf(code.paths),
    unparsed: sampleOf(code.unparsed),
    suspects: suspects.slice(0, MOST_SUSPECTS),
    possible: sites.length,
    reversal: null,
    mutants: [],
    ...(code.paths.length > 0 && !job.quick && (await measure(ctx, job, { ...reading, change, changes }))),
    superseded: !job.branch && (await snapshotFolder(ctx)).tree !== job.tree,
    durationMs: Math.round(performance.now() - began),
  };
}
