import { sha256 } from "../../platform/crypto.ts";
import { clip } from "../../platform/text.ts";
import type { Pinned } from "../../protocol/evidence.ts";
import type { Job } from "../../protocol/jobs.ts";
import type { Stage, Step } from "../../protocol/view.ts";
import type { Fact, StageFact } from "../../receipts/statement.ts";
import { branchOf, type Run, type Task } from "./state.ts";

type Without<Union, Keys extends PropertyKey> = Union extends unknown ? Omit<Union, Keys> : never;

export type Sources = Pick<StageFact, "observed" | "claimed">;

/**
 * The configuration's digest, never null, since a released merge gate treats two nulls as equal. A runner of protocol 1
 * gives none if the base has no waybill.json.
 */
const digestOf = ({ configDigest, configSource, config }: Pinned) =>
  configDigest ?? `${configSource === "detected" ? "detected" : "uncommitted"}:${sha256(JSON.stringify(config))}`;

/** A mutable run during one transition, and the facts that the transition will sign as receipts. */
export class Draft {
  readonly facts: Fact[] = [];

  constructor(
    readonly run: Run,
    readonly now: number,
  ) {}

  /** The run's pinned base and configuration. Throws until the research job has pinned them. */
  get pinned(): Pinned {
    if (!this.run.research) throw new Error("The run has no base yet.");
    return this.run.research.pinned;
  }

  get openStep(): Step | undefined {
    const step = this.run.steps.at(-1);
    return step?.status === "running" ? step : undefined;
  }

  record(fact: Without<Fact, "at" | "attempt" | "base" | "configDigest" | "tree">): number {
    const { attempt, research, work } = this.run;
    const [base, configDigest] = research ? [research.pinned.base, digestOf(research.pinned)] : [null, null];
    this.facts.push({ ...fact, at: this.now, attempt, base, configDigest, tree: work.tree });
    return this.run.receiptsIssued++;
  }

  begin(stage: Stage, summary = ""): void {
    const { run } = this;
    run.stage = stage;
    run.steps.push({
      stepId: `step_${run.steps.length + 1}`,
      stage,
      attempt: run.attempt,
      status: "running",
      summary,
      startedAt: this.now,
      completedAt: null,
      details: { receipt: null, observedBy: null, claimedBy: null },
    });
  }

  /** Closes the open step with its receipt. */
  finish(status: StageFact["status"], summary: string, evidence: Sources = {}): void {
    const step = this.openStep;
    if (!step) throw new Error("No step is open.");
    const { stage, startedAt } = step;
    const receipt = this.record({ kind: "stage", stage, status, summary, startedAt, ...evidence });
    step.status = status;
    step.summary = clip(summary, 300);
    step.completedAt = this.now;
    step.details = { receipt, observedBy: evidence.observed?.by ?? null, claimedBy: evidence.claimed?.by ?? null };
  }

  skip(stage: Stage, why: string): void {
    this.begin(stage);
    this.finish("skipped", why);
  }

  await(task: Task, doing: string): void {
    const { run, openStep } = this;
    run.task = task;
    run.status = task.kind === "pause" ? "paused" : ["caller", "checkout"].includes(task.kind) ? "waiting" : "running";
    if (openStep) openStep.summary = doing;
  }

  job(job: Without<Job, "id" | "branch">): Job {
    return { ...job, id: `${this.run.id}.${++this.run.tasksIssued}`, branch: branchOf(this.run) };
  }

  dispatch(job: Without<Job, "id" | "branch">, doing: string): void {
    this.await({ kind: "job", job: this.job(job) }, doing);
  }
}

/** The evidence of a stage that a runner observed. */
export const seenBy = (draft: Draft, runner: string, seen: object): Sources => ({
  observed: { by: runner, checkout: draft.run.checkout, ...seen },
});
