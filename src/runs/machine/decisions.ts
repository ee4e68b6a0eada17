import { Problem } from "../../platform/errors.ts";
import { some } from "../../platform/text.ts";
import { succeeded } from "../../protocol/evidence.ts";
import { hasEnded } from "../../protocol/view.ts";
import type { Command } from "../../protocol/work.ts";
import { ACCEPTED, unverifiedVerdict } from "../../verdict/verdict.ts";
import { shortId } from "../../verdict/wording.ts";
import type { Draft } from "./draft.ts";
import { seal } from "./ending.ts";
import { endByHandover } from "./handover.ts";
import { finishResearch } from "./results.ts";
import {
  beginAttempt,
  beginDogfood,
  beginImplement,
  finishPlan,
  MOST_ATTEMPTS,
  refusalOf,
  splitCommands,
} from "./stages.ts";
import { type EventOf, pathOf, type Run, type Start } from "./state.ts";

/** What callers and people decide about a run. Each returns false for a repeat of something already done. */

const conflict = (message: string) => new Problem("conflict", message);

/** Throws if an idempotency key is reused for another goal, base or folder, which must not get this run's verdict. */
export function checkSameRequest(run: Run, { request, folder }: Pick<Start, "request"> & Partial<Start>): void {
  const { goal, base, cwd } = request;
  const sameFolder = !cwd || cwd === run.request.cwd || (folder ?? cwd) === pathOf(run);
  const differs =
    (goal !== run.request.goal && "goal") || (base && base !== run.request.base && "base") || (!sameFolder && "folder");
  if (!differs) return;
  throw new Problem(
    "conflict",
    `That idempotencyKey belongs to ${run.id}, which has another ${differs}. Use a new key.`,
  );
}

export function submit(draft: Draft, { by, stage, attempt, account }: EventOf<"submitted">): boolean {
  const { run } = draft;
  const wanted = run.task?.kind === "caller" ? run.task.stage : null;
  if (wanted !== stage || (attempt ?? run.attempt) !== run.attempt) {
    const earlier = (step: Run["steps"][number]) =>
      step.stage === stage && step.status === "completed" && (attempt ?? step.attempt) === step.attempt;
    if (run.request.mode === "guided" && run.steps.some(earlier)) return false;
    throw conflict(
      wanted
        ? `The run is waiting for stage "${wanted}" of attempt ${run.attempt}.`
        : `The run is ${run.status} and is not waiting for a submission. Read its \`next\` field.`,
    );
  }
  if (account.handover) {
    draft.finish("failed", "The caller handed over.", { claimed: { by, ...account } });
    endByHandover(draft, account.handover);
  } else if (stage === "research" && run.research) {
    run.findings = account.findings ?? [];
    if (account.summary) run.findings.push({ category: "codebase_pattern", summary: account.summary });
    finishResearch(draft, run.research, by);
  } else if (stage === "plan") {
    const { steps = account.summary ? [account.summary] : [], criteria = [] } = account;
    const refusal = criteria.map(({ command }) => refusalOf(run, command)).find(Boolean);
    if (refusal) throw new Problem("invalid", `The plan was not stored. ${refusal}`);
    run.plan = { steps, criteria };
    finishPlan(draft, by);
  } else {
    run.work.account = account;
    draft.finish("completed", account.summary ?? "The caller says it is implemented.", { claimed: { by, ...account } });
    beginDogfood(draft);
  }
  return true;
}

/** The commands for a resume: those given, else those not yet passed. Old tests stay unless new ones are given. */
function commandsToResume(run: Run, given: Command[] | undefined): Command[] {
  const { work, tests } = splitCommands(run.commands);
  if (given) return splitCommands(given).tests.length ? given : [...given, ...tests];
  const done = (at: number) => run.work.commands[at] && succeeded(run.work.commands[at]);
  return [...work.filter((_, at) => !done(at)), ...tests];
}

export function resume(draft: Draft, { by, attempt, commands, precedents }: EventOf<"resumed">): boolean {
  const { run } = draft;
  if (attempt !== undefined && attempt < run.attempt) return false;
  if (commands && run.request.mode !== "commands" && splitCommands(commands).work.length) {
    throw new Problem("invalid", `A ${run.request.mode} run takes only test commands: its agent does the rest.`);
  }
  run.precedents = precedents ?? run.precedents;
  if (run.status === "paused") {
    beginImplement(draft);
    return true;
  }
  if (!hasEnded(run.status)) {
    const same = JSON.stringify(commands) === JSON.stringify(run.commands.slice(0, commands?.length));
    if (commands && !same) throw conflict(`The run is still ${run.status}. Wait for it to end, or cancel it first.`);
    return false;
  }
  if (run.status === "completed") throw conflict("The run is completed. Start a new one for further work.");
  if (run.attempt >= MOST_ATTEMPTS) throw conflict(`A run has at most ${MOST_ATTEMPTS} attempts. Start a new one.`);
  const doubted = splitCommands(run.commands).work.filter(({ retry }) => run.stopped?.hadCommands && !retry);
  if (!commands && doubted.length > 0) {
    const names = some(doubted.map(({ label }) => JSON.stringify(label)));
    throw conflict(
      `The runner has not said which of ${names} ran before the cancel. Resume once it is connected again. ` +
        "Or see what they left behind, and resume with the `commands` that are still to run.",
    );
  }
  run.stopped = undefined;
  draft.record({ kind: "resume", by });
  run.commands = commandsToResume(run, commands);
  run.budget = { lastAttempt: Math.min(run.attempt + run.request.maxAttempts, MOST_ATTEMPTS), spentMs: 0, pauses: 0 };
  run.verdict = run.endedAt = run.cleanup = run.rejectedBy = null;
  beginAttempt(draft);
  return true;
}

export function cancel(draft: Draft, { by, reason }: EventOf<"cancelled">): boolean {
  if (hasEnded(draft.run.status)) return false;
  const message = `Cancelled by ${by}${reason ? `: ${reason}` : "."}`;
  const { task } = draft.run;
  if (task?.kind === "job") draft.run.stopped = { jobId: task.job.id, hadCommands: task.job.kind === "commands" };
  if (draft.openStep) draft.finish("failed", message);
  draft.record({ kind: "cancel", by, reason });
  seal(draft, unverifiedVerdict("cancelled", message));
  return true;
}

const movedOn = ({ work }: Run, tree: string | null) =>
  conflict(`The run now covers tree ${work.tree ?? "(none)"}, not ${tree ?? "(none)"}. Look at it again.`);

export function accept(draft: Draft, { by, tree, reason }: EventOf<"accepted">): boolean {
  const { run } = draft;
  const { verdict } = run;
  if (run.acceptedBy && run.work.tree === tree) return false;
  if (run.rejectedBy) throw conflict(`${run.rejectedBy} has rejected this run. Resume it, or start a new one.`);
  if (!verdict?.causes.length) {
    throw conflict("Only a run that is held for a cause, or that fails only as its base does, can be accepted.");
  }
  if (run.work.tree !== tree) throw movedOn(run, tree);
  run.acceptedBy = by;
  draft.record({ kind: "accept", by, reason });
  const accepted = `Accepted by ${by}${reason ? ` (${reason})` : ""} at tree ${shortId(tree)}, in spite of this:`;
  seal(draft, { ...verdict, status: "completed", headline: ACCEPTED, reasons: [accepted, ...verdict.reasons] });
  return true;
}

/** Fails a run on a person's decision. An earlier acceptance that had carried over to it is withdrawn. */
export function reject(draft: Draft, { by, tree, attempt, reason }: EventOf<"rejected">): boolean {
  const { run } = draft;
  const { verdict } = run;
  if (attempt !== run.attempt)
    throw conflict(`The run is at attempt ${run.attempt}, not ${attempt}. Look at it again.`);
  if (run.work.tree !== tree) throw movedOn(run, tree);
  if (run.rejectedBy) return false;
  if (run.acceptedBy && !verdict?.carried) throw conflict(`${run.acceptedBy} has already accepted this run.`);
  if (!verdict || !(verdict.causes.length || verdict.status === "needs_attention")) {
    throw conflict(`The run is ${run.status}. Only one that needs attention, or could be accepted, can be rejected.`);
  }
  run.acceptedBy = null;
  run.rejectedBy = by;
  draft.record({ kind: "cancel", by, reason, rejected: true });
  const held = verdict.causes.length ? verdict.causes.map(({ message }) => message) : verdict.reasons;
  const rejected = `Rejected by ${by}${reason ? ` (${reason})` : ""}.`;
  const withdrawn = verdict.carried?.seenIn;
  const withdrawal = withdrawn ? [`The acceptance of ${withdrawn} no longer carries over.`] : [];
  seal(draft, { ...unverifiedVerdict("failed", rejected, ...withdrawal, ...held), notes: verdict.notes, withdrawn });
  return true;
}
