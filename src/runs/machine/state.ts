import type { Lesson } from "../../learnings/store.ts";
import type { CommandResult, Job, JobResult, Research, Verification } from "../../protocol/jobs.ts";
import type { RunRequest } from "../../protocol/request.ts";
import type { Scoring } from "../../protocol/rubric.ts";
import type { Cause, Ending, Stage, Status, Step } from "../../protocol/view.ts";
import type { Account, Command, Finding, Plan } from "../../protocol/work.ts";

export type CallerStage = "research" | "plan" | "implement";

/** The one thing a run is waiting for. The shell reads it, makes it happen, and answers with an event. */
export type Task =
  | { kind: "checkout" }
  | { kind: "job"; job: Job }
  | { kind: "caller"; stage: CallerStage }
  | { kind: "tool"; id: number; started: boolean }
  | { kind: "model"; id: number; verdict: Verdict }
  | { kind: "pause"; until: number; reason: string };

export interface DogfoodEvidence {
  evidence: "observed" | "claimed";
  /** Null for a claim. */
  passed: boolean | null;
  output: string;
  command: CommandResult | null;
}

/** The evidence of the current attempt. Earlier attempts live on in their receipts. */
export interface Work {
  commands: CommandResult[];
  account: Account | null;
  dogfood: DogfoodEvidence | null;
  verification: Verification | null;
  tree: string | null;
  scorings: { evidence: Scoring; model: Scoring | null } | null;
  lessons: Lesson[];
}

/** What the evidence judge needs to know of an attempt that reached verify. */
export interface AttemptRecord {
  receipt: number;
  /** For each claim that verify could test, whether it held. */
  claims: boolean[];
  /** Whether something that passed at the base failed. Null where nothing passed there. */
  broke: boolean | null;
}

export interface Failure {
  attempt: number;
  tree: string | null;
  /** What failed, without timings or messages: equal signatures are the same failure. */
  signature: string;
  headline: string;
  /** Failing tests and output, for whoever makes the next attempt. */
  detail: string;
}

export interface Verdict {
  status: Ending;
  verified: boolean;
  reasons: string[];
  causes: Cause[];
  notes: string[];
}

export interface Run {
  id: string;
  workspace: string;
  grant: { id: string; name: string };
  /** The session of the call log in which it was started. */
  callSession: string;
  idempotencyKey: string;
  request: RunRequest;
  /** What the workspace knew about such goals when the run began. */
  recalled: { learnings: string[]; risks: string[] };
  modelJudge: boolean;
  checkout: string | null;
  /** Rises with every change. */
  version: number;
  status: Status;
  stage: Stage;
  attempt: number;
  createdAt: number;
  updatedAt: number;
  endedAt: number | null;
  /** Time counts while the run is running, not while it waits or is paused. */
  budget: { lastAttempt: number; spentMs: number; pauses: number };
  task: Task | null;
  /** Removes an ended run's worktree. The run does not wait for it. */
  cleanup: Job | null;
  tasksIssued: number;
  receiptsIssued: number;
  steps: Step[];
  runners: string[];
  research: Research | null;
  findings: Finding[];
  plan: Plan;
  /** The caller's commands for the current attempt. */
  commands: Command[];
  work: Work;
  history: AttemptRecord[];
  failures: Failure[];
  verdict: Verdict | null;
  acceptedBy: string | null;
  /** On a read-only copy of a run that ended elsewhere: the grant that synced or restored it. */
  copiedBy?: string;
}

export type Start = Pick<
  Run,
  "id" | "workspace" | "grant" | "callSession" | "idempotencyKey" | "request" | "recalled" | "modelJudge" | "checkout"
>;

export type RunEvent =
  | { type: "assigned"; checkout: string }
  | { type: "reported"; jobId: string; runner: string; result: JobResult }
  | { type: "submitted"; by: string; stage: CallerStage; attempt?: number; account: Account }
  | { type: "toolStarted"; id: number }
  /** `passed` is null when the call was cut off and may have had its effect. */
  | { type: "toolReturned"; id: number; passed: boolean | null; output: string }
  | { type: "modelJudged"; id: number; scoring: Scoring }
  | { type: "tick" }
  | { type: "resumed"; by: string; attempt?: number; commands?: Command[] }
  | { type: "cancelled"; by: string; reason?: string }
  | { type: "accepted"; by: string; tree: string; reason?: string };

export type EventOf<Type extends RunEvent["type"]> = Extract<RunEvent, { type: Type }>;

export const noWork = (): Work => ({
  commands: [],
  account: null,
  dogfood: null,
  verification: null,
  tree: null,
  scorings: null,
  lessons: [],
});

export const branchOf = (run: Run) => (run.request.mode === "autonomous" ? `waybill/${run.id}` : null);
