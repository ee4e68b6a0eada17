import { duration, some } from "../../platform/text.ts";
import type { RunView, Status, Step } from "../../protocol/view.ts";

const MARKS = { running: "…", completed: "✓", failed: "✗", skipped: "–" };

export function describeStep({ status, stage, attempt, summary, startedAt, completedAt }: Step): string {
  const took = completedAt && completedAt - startedAt >= 1000 ? ` (${duration(completedAt - startedAt)})` : "";
  return `${MARKS[status]} ${`${stage}${attempt > 1 ? ` #${attempt}` : ""}`.padEnd(13)}${summary.replace(/\s+/g, " ")}${took}`;
}

export function describeOutcome({ runId, status, summary, verification, recommendations, next }: RunView): string {
  const { changedFiles, changedFileCount, notes, causes } = verification;
  const advice: Partial<Record<Status, string>> = {
    failed: `See the output with \`waybill logs ${runId}\`. After a fix, \`waybill resume ${runId}\`.${causes.length ? ` Or \`waybill accept ${runId}\`.` : ""}`,
    needs_attention: causes.length
      ? `Undo that and \`waybill resume ${runId}\`; or, if it is meant, \`waybill accept ${runId}\`.`
      : `When that is dealt with, \`waybill resume ${runId}\`.`,
  };
  return [
    `${runId} ${status}`,
    summary,
    changedFileCount ? `Changed: ${some(changedFiles, 10, changedFileCount)}` : "",
    ...notes.filter((note) => !summary.includes(note)),
    ...recommendations,
    advice[status] ?? (next?.instruction === summary ? "" : next?.instruction),
  ]
    .filter(Boolean)
    .join("\n");
}

export const describeRun = (run: RunView) =>
  [`${run.goal}\n`, ...run.steps.map(describeStep), "", describeOutcome(run)].join("\n");

/** 0 only for a verified run. 2 is for usage errors and refusals. */
export function exitCodeOf({ status, verification }: RunView): number {
  if (status === "completed") return verification.verified ? 0 : 3;
  return { failed: 1, needs_attention: 3, cancelled: 4, running: 5, waiting: 5, paused: 5 }[status];
}
