import { Buffer } from "node:buffer";
import { sessionOfRun } from "../dogfood/judging.ts";
import { clip, clipMiddle } from "../platform/text.ts";
import { type CheckResult, type CommandResult, type Pass, succeeded } from "../protocol/evidence.ts";
import { overallOf, type Scoring } from "../protocol/rubric.ts";
import type { CommandView, RunListing, RunView } from "../protocol/view.ts";
import { checkPassed, flakyTests, newFailures, passFor, setupFailed } from "../verdict/passes.ts";
import { failingLines } from "./machine/failure.ts";
import { proofIn } from "./machine/proving.ts";
import { researchSummary } from "./machine/results.ts";
import { acceptedTreeOf, branchOf, machineOf, originOf, pathOf, type Run } from "./machine/state.ts";
import { nextOf, recommendationsOf, summaryOf } from "./next.ts";
import type { Output } from "./output.ts";

const COMMANDS_PER_PAGE = 50;
const STEPS_SHOWN = 30;
/** The most bytes of JSON that a run's view spends on command output: in total, and on one stream. */
const OUTPUT_BYTES = 3600;
const STREAM_BYTES = 1500;
/** The most bytes of JSON for the details of all failing checks together. */
const DETAIL_BYTES = 1600;

const jsonBytes = (text: string) => Buffer.byteLength(JSON.stringify(text));

function fit(text: string, bytes: number): string {
  let fitted = clipMiddle(text, bytes);
  while (jsonBytes(fitted) > bytes + 20) fitted = clipMiddle(text, Math.floor(fitted.length * 0.7) - 5);
  return fitted;
}

/** The views of commands, with excerpts of their output. Failed commands get their share of `OUTPUT_BYTES` first. */
function commandViews(results: CommandResult[], output: Output): CommandView[] {
  let room = OUTPUT_BYTES;
  const excerpt = (result: CommandResult, stream: "stdout" | "stderr") => {
    if (stream === "stderr" && result.stderr === null) return clip(result.excerpt ?? "", 600);
    if (!result[stream]?.bytes) return "";
    if (room < 100) return "[see get_delivery_run_output]";
    const text = fit(output.text(result.id, stream), Math.min(room, STREAM_BYTES));
    room -= jsonBytes(text);
    return text;
  };
  const views = new Map<CommandResult, CommandView>();
  for (const result of results.toSorted((a, b) => Number(succeeded(a)) - Number(succeeded(b)))) {
    const { id, label, command, cwd, phase, exitCode, durationMs } = result;
    const [passed, timedOut] = [succeeded(result), result.outcome === "timed_out"];
    const [stdout, stderr] = [excerpt(result, "stdout"), excerpt(result, "stderr")];
    views.set(result, { id, label, command, cwd, phase, passed, exitCode, timedOut, durationMs, stdout, stderr });
  }
  return results.map((result) => views.get(result) as CommandView);
}

function planView({ plan, work }: Run): RunView["plan"] {
  const results = [...(work.verification?.criteria ?? [])];
  const criteria = plan.criteria.map(({ description, command }) => {
    if (!command) return { description, command: null, status: "claim" as const };
    const result = results.shift();
    return { description, command, status: !result ? "pending" : succeeded(result) ? "passed" : "failed" } as const;
  });
  return { steps: plan.steps, criteria };
}

/** A check's failure messages or, if its failures have none, the end of its output. */
function detailOf(check: CheckResult): string {
  const explained = check.failing.some(({ message }) => message);
  return [...failingLines(check), explained ? "" : (check.excerpt ?? "")].join("\n").trim();
}

const testNames = (names: string[]) => names.slice(0, 20).map((name) => clip(name, 150));

function verificationView(run: Run): RunView["verification"] {
  const { verdict, acceptedBy, rejectedBy, research, work } = run;
  const delivered = work.verification && passFor(work.verification, "delivered");
  const fresh = delivered && research ? newFailures(delivered, research.baseline) : null;
  const failed = delivered?.checks.filter((check) => !checkPassed(check)) ?? [];
  const baseTests = work.verification ? passFor(work.verification, "base_tests") : undefined;
  const setup = delivered && setupFailed(delivered) ? delivered.setup : null;
  const checks = (delivered?.checks ?? []).map((check) => {
    const resultIn = (pass?: Pass) => {
      const same = pass?.checks.find(({ label }) => label === check.label);
      return same ? { passed: checkPassed(same), tests: same.tests } : null;
    };
    return {
      id: check.id,
      name: check.label,
      passed: checkPassed(check),
      exitCode: check.exitCode,
      tests: check.tests,
      baseline: resultIn(research?.baseline),
      withBaseTests: resultIn(baseTests),
      failingTests: check.failing.slice(0, 10).map(({ name }) => clip(name, 150)),
      detail: failed.includes(check) ? fit(detailOf(check), Math.floor(DETAIL_BYTES / failed.length)) : "",
    };
  });
  return {
    verified: verdict?.verified ?? false,
    proof: proofIn(run),
    acceptedBy,
    acceptedTree: acceptedTreeOf(run),
    rejectedBy,
    base: research?.pinned.base ?? null,
    baseSource: research?.pinned.baseSource ?? null,
    tree: work.tree,
    changedFiles: work.verification?.changed.names.slice(0, 30) ?? [],
    changedFileCount: work.verification?.changed.count ?? null,
    checks,
    setupFailure: setup && fit(`${setup.command}\n${setup.excerpt ?? ""}`, DETAIL_BYTES),
    newFailures: fresh && testNames(fresh),
    flaky: work.verification ? testNames(flakyTests(work.verification)) : [],
    causes: verdict?.causes ?? [],
    notes: verdict?.notes ?? [],
  };
}

const scored = ({ scores, reasons }: Scoring) => ({
  overallScore: overallOf(scores),
  dimensions: scores,
  basis: reasons,
});

function judgeView({ id, verdict, work }: Run): RunView["judge"] {
  if (!verdict || !work.scorings) return null;
  const { evidence, model } = work.scorings;
  return {
    verdict: verdict.verified ? "pass" : verdict.status === "failed" ? "fail" : "unverified",
    reasons: verdict.reasons,
    sessionId: sessionOfRun(id),
    ...scored(evidence),
    model: model && { name: model.judge, unjudged: model.unjudged, ...scored(model) },
  };
}

export function listingOf(run: Run): RunListing {
  const { id: runId, request, status, stage, attempt, checkout, createdAt, endedAt } = run;
  const { goal, mode } = request;
  const verified = run.verdict?.verified ?? false;
  const decision = run.acceptedBy ? "accepted" : run.rejectedBy ? "rejected" : null;
  const level = (run.verdict && proofIn(run)?.level) ?? null;
  const { repo = null, agent = null, model = null } = originOf(run);
  const progress = { status, waitingFor: null, stage, attempt };
  return {
    runId,
    goal,
    mode,
    ...progress,
    checkout,
    summary: summaryOf(run),
    createdAt,
    endedAt,
    verified,
    decision,
    level,
    repo,
    agent,
    model,
  };
}

export function viewOf(run: Run, output: Output, { commandOffset = 0, allCommands = false } = {}): RunView {
  const { work, research, request } = run;
  const { verified: _, decision: __, level: ___, ...listing } = listingOf(run);
  const commands = [...work.commands, ...(work.verification?.commands ?? [])];
  const pageEnd = allCommands ? commands.length : commandOffset + COMMANDS_PER_PAGE;
  return {
    ...listing,
    idempotencyKey: run.idempotencyKey,
    path: pathOf(run),
    machine: machineOf(run),
    branch: branchOf(run),
    handover: work.handover ?? null,
    usage: run.agent?.usage ?? null,
    next: nextOf(run),
    researchSummary: research && clip(researchSummary(research, run.findings.length), 600),
    plan: planView(run),
    implementation: {
      commandCount: commands.length,
      failedCount: commands.filter((result) => !succeeded(result)).length,
      commands: commandViews(commands.slice(commandOffset, pageEnd), output),
      nextCommandOffset: pageEnd < commands.length ? pageEnd : null,
    },
    dogfood: work.dogfood && {
      sessionId: sessionOfRun(run.id),
      scenarioId: request.dogfood?.scenarioId ?? null,
      passed: work.dogfood.passed,
      evidence: work.dogfood.evidence,
      output: fit(work.dogfood.output, 800),
    },
    verification: verificationView(run),
    judge: judgeView(run),
    learning: {
      recalled: run.recalled.learnings,
      risks: run.recalled.risks,
      recorded: work.lessons.map(({ key }) => key),
    },
    recommendations: recommendationsOf(run),
    steps: run.steps.slice(-STEPS_SHOWN),
  };
}
