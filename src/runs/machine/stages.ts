import { clip, plural, some } from "../../platform/text.ts";
import { checkAllowed } from "../../protocol/allow.ts";
import { type Command, TEST_PHASES } from "../../protocol/work.ts";
import { unverifiedVerdict, type Verdict, verdictOn } from "../../verdict/verdict.ts";
import { describeCommand } from "../../verdict/wording.ts";
import { agentBrief, commitMessage } from "./brief.ts";
import type { Draft } from "./draft.ts";
import { conclude } from "./ending.ts";
import { commandsOf, failureOf, onlyChecksFailed } from "./failure.ts";
import { proofIn } from "./proving.ts";
import { type Failure, noWork, type Run } from "./state.ts";
import { costLeft, whyOverBudget } from "./usage.ts";

/** How each stage begins, and which follows. Each function leaves the run with a task, or ended. */

export const MOST_ATTEMPTS = 30;

/** Splits off the trailing test commands, which run in verify. Earlier ones stay in `work`, to keep the order. */
export function splitCommands(commands: Command[]): { work: Command[]; tests: Command[] } {
  const cut = commands.findLastIndex(({ phase }) => !TEST_PHASES.some((test) => test === phase)) + 1;
  return { work: commands.slice(0, cut), tests: commands.slice(cut) };
}

const stopOnFailure = ({ run }: Draft) => run.request.implementation?.stopOnFailure ?? true;

/** Why the runner would refuse a caller's command, known early enough to say so. */
export function refusalOf({ research }: Run, command: string | undefined): string | null {
  if (!command || !research || research.allowAny) return null;
  const allowed = checkAllowed(research.pinned.config.allow, command);
  return "refusal" in allowed ? allowed.refusal : null;
}

export function beginResearch(draft: Draft): void {
  draft.begin("research");
  if (draft.run.checkout === null) draft.await({ kind: "checkout" }, "Waiting for a runner.");
  else dispatchResearch(draft);
}

export function dispatchResearch(draft: Draft): void {
  const { request, folder, precedents } = draft.run;
  const job = {
    kind: "research",
    folder: folder ?? undefined,
    base: request.base,
    cleared: precedents.cleared,
    withStartTree: request.mode !== "commands",
  } as const;
  draft.dispatch(job, "Pinning the base and running its checks.");
}

export function beginPlan(draft: Draft): void {
  const { request, grant } = draft.run;
  if (request.plan) {
    draft.begin("plan");
    finishPlan(draft, grant.name);
  } else if (request.mode === "guided") {
    draft.begin("plan");
    draft.await({ kind: "caller", stage: "plan" }, "Waiting for the caller's plan.");
  } else {
    draft.skip("plan", request.mode === "autonomous" ? "The agent plans as it implements." : "No plan was given.");
    beginImplement(draft);
  }
}

export function finishPlan(draft: Draft, by: string): void {
  const { steps, criteria } = draft.run.plan;
  const checkable = criteria.filter(({ command }) => command).length;
  const summary = `${plural(steps.length, "step")}; acceptance criteria: ${criteria.length}, ${checkable} with a command.`;
  draft.finish("completed", summary, { claimed: { by, steps, criteria } });
  beginImplement(draft);
}

export function beginImplement(draft: Draft): void {
  const { mode } = draft.run.request;
  const { work } = splitCommands(draft.run.commands);
  if (mode === "commands" && work.length === 0) {
    draft.skip("implement", "No commands were given, so the work that is already there is checked.");
    beginDogfood(draft);
    return;
  }
  draft.begin("implement");
  if (mode === "guided") {
    draft.await({ kind: "caller", stage: "implement" }, "Waiting for the caller to implement.");
  } else if (mode === "autonomous") {
    dispatchAgent(draft);
  } else {
    const job = {
      kind: "commands",
      pinned: draft.pinned,
      commands: work,
      stopOnFailure: stopOnFailure(draft),
    } as const;
    draft.dispatch(job, `Running ${plural(work.length, "command")}.`);
  }
}

function dispatchAgent(draft: Draft): void {
  const { run, pinned } = draft;
  const job = { kind: "agent", pinned, brief: agentBrief(run), commitMessage: commitMessage(run) } as const;
  draft.dispatch({ ...job, resume: run.agent?.session, budgetUsd: costLeft(run) }, "The agent is working.");
}

export function afterCommands(draft: Draft, { passed }: { passed: boolean }): void {
  const cutOff = draft.run.work.commands.some(({ outcome }) => outcome === "interrupted");
  if (passed || !(stopOnFailure(draft) || cutOff)) {
    beginDogfood(draft);
    return;
  }
  draft.skip("dogfood", "The implementation did not finish.");
  draft.skip("verify", "The implementation did not finish.");
  settleAttempt(draft);
}

export function beginDogfood(draft: Draft): void {
  const { request, work, grant } = draft.run;
  const claim = work.account?.output ?? request.dogfood?.output;
  draft.begin("dogfood");
  if (draft.pinned.config.dogfood) {
    draft.dispatch({ kind: "dogfood", pinned: draft.pinned }, "Running the project's dogfood command.");
  } else if (request.dogfood?.toolName) {
    dispatchTool(draft);
  } else if (claim !== undefined) {
    work.dogfood = { evidence: "claimed", passed: null, output: claim, command: null, tree: null };
    const by = work.account?.output ? (draft.run.steps.at(-2)?.details.claimedBy ?? grant.name) : grant.name;
    draft.finish("completed", "Output was supplied, not observed: a claim.", { claimed: { by, output: claim } });
    beginVerify(draft);
  } else {
    draft.finish("skipped", 'The project has no "dogfood" command, and the call gave no tool or output.');
    beginVerify(draft);
  }
}

export function dispatchTool(draft: Draft): void {
  const { run } = draft;
  draft.await({ kind: "tool", id: ++run.tasksIssued, started: false }, `Calling ${run.request.dogfood?.toolName}.`);
}

export function beginVerify(draft: Draft): void {
  const { run, pinned } = draft;
  const criteria = run.plan.criteria.flatMap(({ description, command }) =>
    command ? [{ label: clip(description, 200), command, retry: true }] : [],
  );
  const { tests } = splitCommands(run.commands);
  draft.begin("verify");
  const wanted = {
    failedTree: run.failures.at(-1)?.tree ?? null,
    withDiff: run.modelJudge,
    startBranch: run.research?.branch,
    dogfoodTree: run.work.dogfood?.tree ?? undefined,
    acceptances: run.precedents.acceptances.map(({ runId, base, tree }) => ({ runId, base, tree })),
  };
  const job = {
    kind: "verify",
    pinned,
    commands: tests,
    criteria,
    stopOnFailure: stopOnFailure(draft),
    ...wanted,
  } as const;
  draft.dispatch(job, "Running the project's checks.");
}

export function beginAttempt(draft: Draft): void {
  draft.run.attempt++;
  draft.run.attemptStarts = [...(draft.run.attemptStarts ?? []), draft.run.tasksIssued];
  draft.run.work = noWork();
  if (draft.run.research) beginImplement(draft);
  else beginResearch(draft);
}

function whyNoMoreAttempts(draft: Draft, failure: Failure): string | null {
  const { request, failures, budget, attempt } = draft.run;
  const before = failures.at(-2);
  if (commandsOf(draft.run).some(({ outcome }) => outcome === "refused"))
    return "Another attempt would be refused too.";
  if (before?.tree === failure.tree && before.signature === failure.signature) {
    return "The same failure repeated on an unchanged tree.";
  }
  if (attempt >= budget.lastAttempt) return `All ${plural(request.maxAttempts, "attempt")} are spent.`;
  return budget.spentMs >= request.timeBudgetSeconds * 1000 ? "The time budget is spent." : whyOverBudget(draft.run);
}

/** Applies the verdict rules to the current attempt. Null if it did not get as far as its checks. */
function verdictOf(run: Run): Verdict | null {
  const { research, work, request, failures, precedents } = run;
  if (!research || !work.verification) return null;
  // A guided run may start on finished work, so assume otherwise only after a failed attempt or if the agent says so.
  const startedUndone = request.mode === "autonomous" || failures.length > 0 || work.account?.checksPass === false;
  const { startTree, headTree } = research;
  const givenTrees: string[] = [];
  if (startTree && startedUndone) givenTrees.push(startTree);
  if (headTree && headTree !== startTree) givenTrees.push(headTree);
  const subject = {
    research,
    evidence: work.verification,
    changeExpected: request.mode !== "commands",
    givenTrees,
    dogfoodTree: work.dogfood?.tree ?? null,
    proof: proofIn(run) ?? undefined,
  };
  return verdictOn(subject, precedents.acceptances);
}

/**
 * The verdict of a failed run. If only the proof fell short, or the checks fail as at the base, it keeps the causes
 * that let a person accept it.
 */
function failedVerdict(run: Run, failure: Failure, ...why: string[]): Verdict {
  const ruled = verdictOf(run);
  const causes = ruled?.status === "failed" && onlyChecksFailed(run) ? ruled.causes : [];
  const reasons = [`${failure.headline.replace(/\.$/, "")}.`, ...causes.map(({ message }) => message), ...why];
  return { ...unverifiedVerdict("failed", ...reasons), causes, notes: ruled?.notes ?? [] };
}

/** Says what the agent was not permitted to do. Another attempt would be refused too, so a person has to act. */
function refusedPermission({ work: { refused } }: Run): string | null {
  const advice =
    'Permit that in its own settings and resume, or in "allow" or "args" in waybill.json and start a new run.';
  return refused?.length ? `The agent was refused permission for ${clip(some(refused, 3), 250)}. ${advice}` : null;
}

/** Once an attempt's evidence is complete, starts another attempt or ends the run. */
export function settleAttempt(draft: Draft): void {
  const { run } = draft;
  const cutOff = commandsOf(run).find(({ outcome }) => outcome === "interrupted");
  if (cutOff) {
    const reason = `${describeCommand(cutOff)} and is not marked retry: true. See what it left behind, then resume.`;
    conclude(draft, unverifiedVerdict("needs_attention", reason));
    return;
  }
  const [failure, refusal] = [failureOf(run), refusedPermission(run)];
  if (!failure) {
    const verdict = verdictOf(run);
    if (!verdict) throw new Error("An attempt ended with neither failure nor checks.");
    const isHeld = verdict.status === "needs_attention";
    conclude(draft, refusal && isHeld ? { ...verdict, reasons: [refusal, ...verdict.reasons] } : verdict);
    return;
  }
  run.failures = [...run.failures.map((earlier) => ({ ...earlier, detail: "" })), failure];
  if (refusal) {
    conclude(draft, unverifiedVerdict("needs_attention", refusal, failure.headline));
    return;
  }
  if (run.request.mode === "commands") {
    const why = run.commands.length ? ["A run in commands mode makes one attempt. Fix the cause, then resume it."] : [];
    conclude(draft, failedVerdict(run, failure, ...why));
    return;
  }
  const why = whyNoMoreAttempts(draft, failure);
  if (why) conclude(draft, failedVerdict(run, failure, why));
  else beginAttempt(draft);
}
