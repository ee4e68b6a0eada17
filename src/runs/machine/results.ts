import { sha256 } from "../../platform/crypto.ts";
import { clip, clipMiddle, plural } from "../../platform/text.ts";
import { CONFIG_FILE } from "../../protocol/config.ts";
import { type DogfoodResult, type Evidence, type Research, succeeded } from "../../protocol/evidence.ts";
import type { JobResult, ResultOf } from "../../protocol/jobs.ts";
import { explainRunnerError } from "../../protocol/versions.ts";
import { passFor } from "../../verdict/passes.ts";
import { unverifiedVerdict } from "../../verdict/verdict.ts";
import { describeCommand, describePass } from "../../verdict/wording.ts";
import { agentExited } from "./agent.ts";
import { type Draft, seenBy } from "./draft.ts";
import { conclude } from "./ending.ts";
import { recordOfAttempt } from "./evidence-judge.ts";
import { failureOf } from "./failure.ts";
import { beginProof } from "./proving.ts";
import { afterCommands, beginPlan, beginVerify, dispatchTool, settleAttempt } from "./stages.ts";
import type { EventOf, Run } from "./state.ts";

/** How each stage ends, given what a runner or a tool call showed. */

export const researchSummary = ({ pinned, baseline, baselineCached }: Research, findings: number) =>
  `Base ${pinned.base.slice(0, 12)} of ${pinned.defaultBranch}${baselineCached ? " (cached)" : ""}: ` +
  `${describePass(baseline)}.${findings ? ` ${plural(findings, "finding")}.` : ""}`;

export function finishResearch(draft: Draft, research: Research, by: string): void {
  const { findings, request, runners } = draft.run;
  const { baseline, baselineCached, pinned, branch } = research;
  const { configSource, defaultBranch, head, folder, baseSource } = pinned;
  const where = { folder, machine: research.machine, baseSource, defaultBranch, head, branch };
  draft.finish("completed", researchSummary(research, findings.length), {
    ...seenBy(draft, runners.at(-1) as string, { ...where, configSource, baseline, baselineCached }),
    claimed: { by, goal: request.goal, findings },
  });
  beginPlan(draft);
}

function fail(draft: Draft, runner: string, message: string): void {
  draft.finish("failed", message, seenBy(draft, runner, {}));
  conclude(draft, unverifiedVerdict("failed", message));
}

function researched(draft: Draft, runner: string, { kind: _, ...research }: ResultOf<"research">): void {
  const { run } = draft;
  if (run.request.mode === "autonomous" && !research.pinned.config.agent) {
    fail(
      draft,
      runner,
      `An autonomous run needs "agent" in ${CONFIG_FILE} on the default branch, such as {"use": "codex"}.`,
    );
    return;
  }
  run.research = research;
  if (run.request.mode === "guided" && !run.request.research?.findings) {
    draft.await({ kind: "caller", stage: "research" }, "Waiting for the caller's findings.");
  } else {
    finishResearch(draft, research, run.grant.name);
  }
}

function commandsRan(draft: Draft, runner: string, { commands }: ResultOf<"commands">): void {
  draft.run.work.commands = commands;
  const failed = commands.find((result) => !succeeded(result));
  const summary = failed ? describeCommand(failed) : `${plural(commands.length, "command")} passed.`;
  draft.finish(failed ? "failed" : "completed", summary, seenBy(draft, runner, { commands }));
  afterCommands(draft, { passed: !failed });
}

function dogfoodRan(draft: Draft, runner: string, { tree, command, output }: ResultOf<"dogfood">): void {
  const { work, request } = draft.run;
  const passed = succeeded(command);
  work.tree = tree;
  work.dogfood = { evidence: "observed", passed, output, command, tree };
  if (passed && request.dogfood?.toolName) {
    dispatchTool(draft);
    return;
  }
  draft.finish(
    passed ? "completed" : "failed",
    describeCommand(command),
    seenBy(draft, runner, { commands: [command] }),
  );
  beginVerify(draft);
}

export function toolReturned(draft: Draft, { passed, output }: EventOf<"toolReturned">): void {
  const { work, request, runners } = draft.run;
  const name = request.dogfood?.toolName;
  const { command = null, tree = null } = work.dogfood ?? {};
  const tool = { name, passed, outputSha256: passed === null ? null : sha256(output) };
  const evidence = command
    ? seenBy(draft, runners.at(-1) as string, { commands: [command], tool })
    : { observed: { by: "server", tool } };
  work.dogfood = { evidence: "observed", passed, output: clipMiddle(output, 8000), command, tree };
  if (passed === null) {
    const reason = `The call to ${name} was cut off and may have had its effect. Check that, then resume.`;
    draft.finish("failed", reason, evidence);
    conclude(draft, unverifiedVerdict("needs_attention", reason));
    return;
  }
  const summary = passed ? `${name} answered.` : `${name} failed: ${clip(output, 200)}`;
  draft.finish(passed ? "completed" : "failed", summary, evidence);
  beginVerify(draft);
}

/** Stores a rerun of the dogfood command on the checked tree. The earlier dogfood tool call still counts. */
function replaceDogfood({ work, request }: Run, { tree, command, output }: DogfoodResult): void {
  const called = request.dogfood?.toolName ? work.dogfood : null;
  if (called && !called.passed) return;
  const passed = succeeded(command);
  work.dogfood = { evidence: "observed", passed, output: passed && called ? called.output : output, command, tree };
}

/** Converts evidence to the receipts' fixed format: a field for each pass that counts, and no source code or output. */
function forReceipt(evidence: Evidence) {
  const { passes, diff: _, review: __, objects: ___, dogfood, ...rest } = evidence;
  const [delivered = null, original = null] = [passFor(evidence, "delivered"), passFor(evidence, "base_tests")];
  const otherPasses = passes.filter((pass) => pass !== delivered && pass !== original);
  return {
    ...rest,
    delivered,
    original,
    otherPasses,
    dogfood: dogfood && { tree: dogfood.tree, command: dogfood.command },
  };
}

function verified(draft: Draft, runner: string, { kind: _, ...evidence }: ResultOf<"verify">): void {
  const { run } = draft;
  run.work.verification = evidence;
  run.work.tree = evidence.tree;
  if (evidence.dogfood) replaceDogfood(run, evidence.dogfood);
  if (failureOf(run) || !beginProof(draft, evidence)) finishVerify(draft, runner, evidence);
}

/** Stores the prove job's result. If the job failed, the proof is unknown and the checks' verdict is unchanged. */
function proved(draft: Draft, runner: string, evidence: Evidence, result: JobResult): void {
  if (result.kind === "error") evidence.proofError = `It could not be measured: ${clip(result.message, 300)}`;
  if (result.kind === "prove") {
    const { kind: _, ...proof } = result;
    evidence.proof = proof;
    evidence.superseded = proof.superseded ?? evidence.superseded;
  }
  draft.run.task = null;
  finishVerify(draft, runner, evidence);
}

function finishVerify(draft: Draft, runner: string, evidence: Evidence): void {
  const { run } = draft;
  const failure = failureOf(run);
  const delivered = passFor(evidence, "delivered");
  const summary = failure?.headline ?? (delivered ? describePass(delivered) : "The runner reported no checks.");
  run.history.push(recordOfAttempt(run, run.receiptsIssued));
  draft.finish(failure || !delivered ? "failed" : "completed", summary, seenBy(draft, runner, forReceipt(evidence)));
  settleAttempt(draft);
}

export function jobReported(draft: Draft, runner: string, result: JobResult): void {
  draft.run.runners = [...draft.run.runners.filter((name) => name !== runner), runner];
  const { task, work } = draft.run;
  if (task?.kind === "job" && task.job.kind === "commands" && result.kind === "error")
    work.commands = result.commands ?? [];
  if (task?.kind === "job" && task.job.kind === "prove" && work.verification)
    proved(draft, runner, work.verification, result);
  else if (result.kind === "research") researched(draft, runner, result);
  else if (result.kind === "commands") commandsRan(draft, runner, result);
  else if (result.kind === "agent") agentExited(draft, runner, result);
  else if (result.kind === "dogfood") dogfoodRan(draft, runner, result);
  else if (result.kind === "verify") verified(draft, runner, result);
  else if (result.kind === "error") fail(draft, runner, explainRunnerError(result.message));
}
