import { quote } from "shlex";
import type { Review } from "../protocol/review.ts";
import { reviewFailures } from "../verdict/review.ts";
import { proofIn } from "./machine/proving.ts";
import { pathOf, type Run } from "./machine/state.ts";

/** What a person needs to review a run's change. Null until the attempt's checks have run. */
export function reviewOf(run: Run): Review | null {
  const { research, work } = run;
  const evidence = work.verification;
  if (!research || !evidence) return null;
  const { tree, objects, changed } = evidence;
  const folder = pathOf(run);
  // Uncommitted work is in Waybill's own git object store, so git must be told to look there too.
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

/** Strips source code from a run before it leaves this server, unless its configuration sets `shareSource`. */
export function withoutSource(run: Run): Run {
  const { research, work } = run;
  if (!work.verification || research?.pinned.config.shareSource) return run;
  const { review: _, diff: __, ...verification } = work.verification;
  return { ...run, work: { ...work, verification } };
}
