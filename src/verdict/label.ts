import type { RunListing, RunView } from "../protocol/view.ts";

type Facts = Pick<RunListing, "status" | "waitingFor" | "verified" | "decision">;

/** A run's status as a short label, such as "verified" or "queued". */
export function labelOf({ status, waitingFor, verified, decision }: Facts): string {
  if (decision) return decision === "accepted" ? "accepted, not verified" : decision;
  if (waitingFor) return waitingFor === "turn" ? "queued" : "waiting for a runner";
  return status === "completed" ? (verified ? "verified" : "unverified") : status;
}

export function labelOfRun({
  status,
  waitingFor,
  verification: { verified, acceptedBy, rejectedBy },
}: RunView): string {
  return labelOf({
    status,
    waitingFor,
    verified,
    decision: acceptedBy ? "accepted" : rejectedBy ? "rejected" : null,
  });
}
