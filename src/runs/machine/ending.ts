import { plural } from "../../platform/text.ts";
import type { Scoring } from "../../protocol/rubric.ts";
import type { Verdict } from "../../verdict/verdict.ts";
import type { Draft } from "./draft.ts";
import { judgeByEvidence } from "./evidence-judge.ts";
import { lessonsOf } from "./lessons.ts";
import { proofIn } from "./proving.ts";
import { acceptedTreeOf, branchOf, machineOf, noPrecedents, pathOf } from "./state.ts";

/** The judge and learn stages, and the end of the run. The verdict is settled before any judge sees it. */

export function conclude(draft: Draft, verdict: Verdict): void {
  const { run } = draft;
  draft.begin("judge");
  if (run.modelJudge && run.work.verification) {
    draft.await({ kind: "model", id: ++run.tasksIssued, verdict }, "Asking the model for scores.");
  } else {
    finishJudging(draft, verdict, null);
  }
}

export function finishJudging(draft: Draft, verdict: Verdict, model: Scoring | null): void {
  const { run } = draft;
  const evidence = judgeByEvidence(run, verdict);
  run.verdict = verdict;
  run.acceptedBy = verdict.carried?.by ?? null;
  run.work.scorings = { evidence, model };
  draft.finish(verdict.status === "completed" ? "completed" : "failed", verdict.reasons.join(" "), {
    observed: { by: "server", scores: evidence.scores, reasons: evidence.reasons },
    ...(model && { claimed: { by: model.judge, scores: model.scores, unjudged: model.unjudged } }),
  });
  learn(draft);
  seal(draft, verdict);
}

function learn(draft: Draft): void {
  const { run } = draft;
  const { autoRecordLearning } = run.request;
  run.work.lessons = autoRecordLearning ? lessonsOf(run) : [];
  if (run.work.lessons.length === 0) {
    draft.skip(
      "learn",
      autoRecordLearning ? "No learnings were given, and no failure was fixed." : "autoRecordLearning is off.",
    );
    return;
  }
  draft.begin("learn");
  const claimed = { by: run.grant.name, keys: run.work.lessons.map(({ key }) => key) };
  draft.finish("completed", `${plural(run.work.lessons.length, "lesson")} kept.`, { claimed });
}

export function seal(draft: Draft, verdict: Verdict): void {
  const { run } = draft;
  const { status, verified, reasons } = verdict;
  const { acceptedBy, rejectedBy, runners } = run;
  run.verdict = verdict;
  run.status = status;
  run.task = null;
  run.precedents = noPrecedents();
  // A later acceptance or rejection keeps the original end time.
  run.endedAt ??= draft.now;
  if (branchOf(run) && run.research) run.cleanup = draft.job({ kind: "cleanup", pinned: draft.pinned });
  draft.record({
    kind: "seal",
    goal: run.request.goal,
    status,
    verified,
    acceptedBy,
    runners: [...runners],
    reasons,
    folder: pathOf(run),
    machine: machineOf(run),
    baseSource: run.research?.pinned.baseSource ?? null,
    acceptedTree: acceptedTreeOf(run),
    rejectedBy,
    proof: proofIn(run),
  });
}
