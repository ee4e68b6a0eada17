import type { Draft } from "./draft.ts";
import { branchOf, type Verdict } from "./state.ts";

/** The judge stage, and the end of the run. */
export function conclude(draft: Draft, verdict: Verdict): void {
  draft.run.verdict = verdict;
  draft.begin("judge");
  draft.finish(verdict.status === "completed" ? "completed" : "failed", verdict.reasons.join(" "));
  seal(draft, verdict);
}

export function seal(draft: Draft, verdict: Verdict): void {
  const { run } = draft;
  const { status, verified, reasons } = verdict;
  const { acceptedBy, runners } = run;
  run.verdict = verdict;
  run.status = status;
  run.task = null;
  run.endedAt = draft.now;
  if (branchOf(run) && run.research) run.cleanup = draft.job({ kind: "cleanup", pinned: draft.pinned });
  draft.record({ kind: "seal", goal: run.request.goal, status, verified, acceptedBy, runners: [...runners], reasons });
}
