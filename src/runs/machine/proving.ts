import type { Evidence } from "../../protocol/evidence.ts";
import { meets, type Proof } from "../../receipts/proof.ts";
import { flakyTests } from "../../verdict/passes.ts";
import { isGreen, proofOf } from "../../verdict/proof.ts";
import type { Draft } from "./draft.ts";
import type { Run } from "./state.ts";

/** The proof, the verify stage's second half. It is a separate job, so it cannot alter the checks' evidence. */

/** The proof of the current attempt. Null before its checks have run, and while it is being measured. */
export function proofIn({ work, request, task }: Run): Proof | null {
  const isPending = task?.kind === "job" && task.job.kind === "prove";
  return work.verification && !isPending ? proofOf(work.verification, request) : null;
}

/** Starts the prove job if one is needed, and returns whether it did. For a quick run it only finds if code changed. */
export function beginProof(draft: Draft, evidence: Evidence): boolean {
  const { run, pinned } = draft;
  const { quick } = run.request;
  const isWanted = evidence.changed.count > 0 && isGreen(evidence) && (!quick || !!pinned.config.require);
  if (!isWanted || (evidence.protocol ?? 1) < 3) return false;
  const job = {
    kind: "prove",
    pinned,
    tree: evidence.tree,
    flaky: flakyTests(evidence),
    quick,
    fresh: run.fresh,
  } as const;
  draft.dispatch(job, "The checks pass. Finding out whether the tests need the change.");
  return true;
}

/** The proof, if it was measured and is less than the configuration requires. */
export function shortfallOf(run: Run): Proof | null {
  const [proof, required] = [proofIn(run), run.research?.pinned.config.require];
  return proof && required && proof.level !== "unknown" && !meets(proof.level, required) ? proof : null;
}
