import { quote } from "shlex";
import type { Review } from "../protocol/review.ts";
import { reviewFailures } from "../verdict/review.ts";
import { proofIn } from "./machine/proving.ts";
import { pathOf, type Run } from "./machine/state.ts";

/** Null until the attempt's checks have run. */
export function reviewOf(run: Run): Review | null {
  const { research, work } = run;
  const evidence = work.verification;
  if (!research || !evidence) return null;
  const { tree, objects, changed } = evidence;
  const folder = pathOf(run);
  // Uncommitted work is in Waybill's own store of objects.
  const store = objects ? `GIT_ALTERNATE_OBJECT_DIRECTORIES=${quote(objects)} ` : "";
  return {
    tree,
    files: evidence.review ?? null,
    changedCount: changed.count,
    command: `${store}git ${folder ? `-C ${quote(folder)} ` : ""}diff ${research.pinned.base} ${tree}`,
    failures: reviewFailures(evidence.passes),
    proof: proofIn(run),
  };
}

/** A run as it may leave this server: without source, unless its configuration lets that travel. */
export function withoutSource(run: Run): Run {
  const { research, work } = run;
  if (!work.verification || research?.pinned.config.shareSource) return run;
  const { review: _, diff: __, ...verification } = work.verification;
  return { ...run, work: { ...work, verification } };
}
