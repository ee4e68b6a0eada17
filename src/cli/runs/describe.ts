import { duration, oneLine, some } from "../../platform/text.ts";
import type { RunView, Status, Step } from "../../protocol/view.ts";
import { describeUsage } from "../../protocol/work.ts";
import { labelOfRun } from "../../verdict/label.ts";
import { describeLevel, linesToTest, RED_CHECK } from "../../verdict/proof.ts";
import { statements } from "../terminal.ts";

const MARKS = { running: "…", completed: "✓", failed: "✗", skipped: "–" };

export function describeStep({ status, stage, attempt, summary, startedAt, completedAt }: Step): string {
  const took = completedAt && completedAt - startedAt >= 1000 ? ` (${duration(completedAt - startedAt)})` : "";
  return `${MARKS[status]} ${`${stage}${attempt > 1 ? ` #${attempt}` : ""}`.padEnd(13)}${oneLine(summary)}${took}`;
}

const MOST_PROOF_LINES = 6;

/** Lines about the proof that the run's summary does not already have. */
export function proofLines({ summary, verification: { proof, causes } }: RunView): string[] {
  if (!proof || proof.level === "unchanged") return [];
  const isSaid = summary.includes(describeLevel(proof).slice(0, 60));
  if (proof.level === "unknown") return isSaid || proof.reason === RED_CHECK ? [] : [describeLevel(proof)];
  // Edited tests put "proven" in doubt: a test edited to expect a bug also fails without the change.
  const isDoubted = proof.level === "proven" && causes.some(({ code }) => code === "protected_edits");
  const level = `${describeLevel(proof)}${isDoubted ? " That holds only if the edits to the tests are right." : ""}`;
  const lines = linesToTest(proof);
  const listed = lines.slice(0, MOST_PROOF_LINES).filter((line) => !summary.includes(line));
  const needing = proof.testCount > 0 ? [`failing without it: ${some(proof.tests, 2, proof.testCount)}`] : [];
  const more = lines.length > MOST_PROOF_LINES ? [`and ${lines.length - MOST_PROOF_LINES} more`] : [];
  return [isSaid ? "" : level, ...[...needing, ...listed, ...more].map((line) => `  ${line}`), proof.reason ?? ""];
}

export function describeOutcome(run: RunView): string {
  const { runId, status, summary, verification, recommendations, next, waitingFor } = run;
  const { changedFiles, changedFileCount, notes, causes } = verification;
  const advice: Partial<Record<Status, string>> = {
    failed: `See the output with \`waybill logs ${runId}\`. After a fix, \`waybill resume ${runId}\`.${causes.length ? ` Or \`waybill accept ${runId}\`.` : ""}`,
    needs_attention: causes.length
      ? `${changedFileCount ? "Undo" : "Deal with"} that and \`waybill resume ${runId}\`; or, if it is meant, \`waybill accept ${runId}\`.`
      : `When that is dealt with, \`waybill resume ${runId}\`.`,
  };
  return statements([
    `${runId} ${verification.acceptedBy || waitingFor ? labelOfRun(run) : status}`,
    summary,
    ...proofLines(run),
    changedFileCount ? `Changed: ${some(changedFiles, 10, changedFileCount)}` : "",
    describeUsage(run.usage) && `The agent used ${describeUsage(run.usage)}.`,
    ...notes.filter((note) => !summary.includes(note)),
    ...recommendations,
    advice[status] ?? (next?.instruction === summary ? "" : next?.instruction),
  ]);
}

export const describeRun = (run: RunView, review: string) =>
  [`Goal: ${oneLine(run.goal)}`, run.steps.map(describeStep).join("\n"), review, describeOutcome(run)]
    .filter(Boolean)
    .join("\n\n");

/** The exit code for a run: 0 only if it is verified. 2 is reserved for usage errors and refusals. */
export function exitCodeOf({ status, verification }: RunView): number {
  if (status === "completed") return verification.verified ? 0 : 3;
  return { failed: 1, needs_attention: 3, cancelled: 4, running: 5, waiting: 5, paused: 5 }[status];
}
