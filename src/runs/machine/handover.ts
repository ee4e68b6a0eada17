import { Problem } from "../../platform/errors.ts";
import { clip } from "../../platform/text.ts";
import { unverifiedVerdict } from "../../verdict/verdict.ts";
import type { Draft } from "./draft.ts";
import { conclude, seal } from "./ending.ts";
import type { EventOf } from "./state.ts";

/** An agent's honest way to stop: the run ends as needing a person, with the agent's reason. */

/** The reason is quoted, since it is the agent's claim and must not read as Waybill's own words. */
const describe = (reason: string) => `The agent handed over: ${JSON.stringify(clip(reason, 300))}.`;

/** Ends a guided or autonomous run whose agent gave up in the stage that it has just finished. */
export function endByHandover(draft: Draft, reason: string): void {
  draft.run.work.handover = reason;
  conclude(draft, unverifiedVerdict("needs_attention", describe(reason)));
}

/** Hands over a run that has ended. A person can accept it if they could before, or if its checks passed. */
export function handOver(draft: Draft, { reason }: EventOf<"handedOver">): boolean {
  const { run } = draft;
  const { verdict } = run;
  if (run.work.handover) return false;
  if (!verdict || run.status === "cancelled") throw new Problem("conflict", `The run is ${run.status}. Check again.`);
  const person = run.acceptedBy ?? run.rejectedBy;
  if (person) throw new Problem("conflict", `${person} has already decided on this work.`);
  run.work.handover = reason;
  const message = describe(reason);
  const causes = run.status === "completed" ? [{ code: "handed_over" as const, message }] : verdict.causes;
  seal(draft, { ...unverifiedVerdict("needs_attention", message, ...verdict.reasons), causes, notes: verdict.notes });
  return true;
}
