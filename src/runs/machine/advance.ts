import type { Job } from "../../protocol/jobs.ts";
import type { Fact } from "../../receipts/statement.ts";
import { accept, cancel, reject, resume, submit } from "./decisions.ts";
import { Draft } from "./draft.ts";
import { finishJudging } from "./ending.ts";
import { handOver } from "./handover.ts";
import { jobReported, toolReturned } from "./results.ts";
import { beginImplement, beginResearch, dispatchResearch } from "./stages.ts";
import { branchOf, type EventOf, noWork, pathOf, RUN_FORMAT, type Run, type RunEvent, type Start } from "./state.ts";

/** A run's next state, and the facts to sign with it. */
export interface Transition {
  run: Run;
  facts: Fact[];
}

export function start(given: Start, now: number): Transition {
  const { request } = given;
  const run: Run = {
    ...given,
    format: RUN_FORMAT,
    version: 1,
    status: "running",
    stage: "research",
    attempt: 1,
    createdAt: given.createdAt ?? now,
    updatedAt: now,
    endedAt: null,
    budget: { lastAttempt: request.maxAttempts, spentMs: 0, pauses: 0 },
    task: null,
    cleanup: null,
    tasksIssued: 0,
    receiptsIssued: 0,
    steps: [],
    runners: [],
    research: null,
    findings: request.research?.findings ?? [],
    plan: request.plan ?? { steps: [], criteria: [] },
    commands: request.implementation?.commands ?? [],
    work: noWork(),
    history: [],
    failures: [],
    verdict: null,
    acceptedBy: null,
    rejectedBy: null,
  };
  const draft = new Draft(run, now);
  beginResearch(draft);
  return { run, facts: draft.facts };
}

/** How long a job was worked on. A runner that reconnects gets a new lease, so an agent's own time may be longer. */
const workedMs = ({ workedMs = 0, result }: EventOf<"reported">) =>
  Math.max(workedMs, (result.kind === "agent" && result.agent.durationMs) || 0);

function apply(draft: Draft, event: RunEvent): boolean {
  const { run } = draft;
  const { task } = run;
  switch (event.type) {
    case "assigned":
      if (task?.kind !== "checkout") return false;
      run.checkout = event.checkout;
      run.machine = event.machine;
      run.precedents = event.precedents;
      dispatchResearch(draft);
      return true;
    case "reported":
      if (run.cleanup?.id === event.jobId) {
        run.cleanup = null;
        return true;
      }
      if (task?.kind !== "job" || task.job.id !== event.jobId) return false;
      run.budget.spentMs += workedMs(event);
      jobReported(
        draft,
        event.runner,
        [task.job.kind, "error"].includes(event.result.kind)
          ? event.result
          : {
              kind: "error",
              message: `The runner answered a ${task.job.kind} job with a ${event.result.kind} result.`,
            },
      );
      return true;
    case "stopped":
      if (run.stopped?.jobId !== event.jobId) return false;
      if (run.stopped.hadCommands) run.work.commands = event.commands;
      run.stopped = undefined;
      return true;
    case "toolStarted":
      if (task?.kind !== "tool" || task.id !== event.id) return false;
      task.started = true;
      return true;
    case "toolReturned":
      if (task?.kind !== "tool" || task.id !== event.id) return false;
      toolReturned(draft, event);
      return true;
    case "modelJudged":
      if (task?.kind !== "model" || task.id !== event.id) return false;
      finishJudging(draft, task.verdict, event.scoring);
      return true;
    case "tick":
      if (task?.kind !== "pause" || task.until > draft.now) return false;
      beginImplement(draft);
      return true;
    case "submitted":
      return submit(draft, event);
    case "resumed":
      return resume(draft, event);
    case "handedOver":
      return handOver(draft, event);
    case "cancelled":
      return cancel(draft, event);
    case "accepted":
      return accept(draft, event);
    case "rejected":
      return reject(draft, event);
  }
}

/** The pure transition function. Returns null for a late or repeated event, and throws a Problem for an invalid one. */
export function advance(before: Run, event: RunEvent, now: number): Transition | null {
  const run = structuredClone(before);
  run.updatedAt = now;
  run.version++;
  const draft = new Draft(run, now);
  return apply(draft, event) ? { run, facts: draft.facts } : null;
}

/** The job and lock that a run needs from its checkout. The highest version wins, so it may be resent or reordered. */
export interface DesiredState {
  runId: string;
  version: number;
  job: Job | null;
  /** Whether the run needs exclusive use of its folder. A null `folder` is the standing runner's own. */
  lock: boolean;
  folder: string | null;
  /** Whether the run only checks existing work, so that no command runs in the folder. */
  readOnly: boolean;
  /** Whether the run has taken its snapshot, so that the next run may use the folder. */
  leftFolder?: boolean;
  /** A cancelled job whose runner is to say how far it got. */
  stoppedJob?: string;
}

export const desiredStateOf = (run: Run): DesiredState => ({
  runId: run.id,
  version: run.version,
  job: run.task?.kind === "job" ? run.task.job : run.cleanup,
  lock: run.status === "running" && run.task?.kind !== "model" && !branchOf(run),
  folder: pathOf(run),
  stoppedJob: run.stopped?.jobId,
  leftFolder: run.task?.kind === "job" && run.task.job.kind === "prove",
  readOnly:
    run.request.mode === "commands" && !run.commands.length && !run.plan.criteria.some(({ command }) => command),
});
