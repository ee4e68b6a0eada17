import { switchedTo } from "../git/base.ts";
import { snapshot } from "../git/snapshot.ts";
import { keepTree } from "../git/store.ts";
import { reportMatcher } from "../reports/index.ts";
import type { ProbeContext } from "./context.ts";

interface Delivery {
  tree: string;
  leftOut: string[];
  flattened: string[];
  switchedTo?: string;
}

export const snapshotFolder = ({ repository, config }: ProbeContext) =>
  snapshot(repository, { isReport: reportMatcher(config) });

/** The tree that a run delivers: an autonomous run's branch, or for any other run a snapshot of the folder. */
export function deliveryOf(
  ctx: ProbeContext,
  { branch, startBranch }: { branch: string | null; startBranch?: string | null },
): Promise<Delivery> {
  const { execution, repository, pinned } = ctx;
  return execution.journal.once("delivery", async () => {
    if (branch) {
      return {
        tree: await repository.git.text(["rev-parse", `refs/heads/${branch}^{tree}`]),
        leftOut: [],
        flattened: [],
      };
    }
    const taken = await snapshotFolder(ctx);
    keepTree(repository, execution.jobId, taken.tree);
    // Asked after the snapshot, so that a switch just before it cannot be missed.
    return {
      ...taken,
      switchedTo: startBranch === undefined ? undefined : await switchedTo(repository, pinned, startBranch),
    };
  });
}
