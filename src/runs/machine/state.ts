import type { Lesson } from "../../learnings/store.ts";
import { loggedOrigin, type Origin } from "../../protocol/calls/record.ts";
import type { ClearedTree, CommandResult, Evidence, Research } from "../../protocol/evidence.ts";
import type { Job, JobResult } from "../../protocol/jobs.ts";
import type { RunRequest } from "../../protocol/request.ts";
import type { Scoring } from "../../protocol/rubric.ts";
import type { Stage, Status, Step } from "../../protocol/view.ts";
import type { AgentAccount, Command, Plan, ResearchFinding, Usage } from "../../protocol/work.ts";
import type { AcceptedRun, Verdict } from "../../verdict/verdict.ts";

export type CallerStage = "research" | "plan" | "implement";

/** The one thing a run is waiting for. `RunHost` reads it, makes it happen, and answers with an event. */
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
  /** The tree on which the command ran. */
  tree: string | null;
}

/** The evidence of the current attempt. Earlier attempts live on in their receipts. */
export interface Work {
  commands: CommandResult[];
  account: AgentAccount | null;
  dogfood: DogfoodEvidence | null;
  verification: Evidence | null;
  tree: string | null;
  scorings: { evidence: Scoring; model: Scoring | null } | null;
  lessons: Lesson[];
  /** The calls for which the agent was refused permission. */
  refused?: string[];
  /** Why the agent gave the run to a person. */
  handover?: string;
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

/** Where a run works. */
export interface Placement {
  checkout: string | null;
  /** The worktree that the caller asked for. Null means the runner's own. */
  folder: string | null;
  machine: string | null;
}

/** Trees that earlier runs on the machine had verified or accepted when this one started or resumed, newest first. */
export interface Precedents {
  cleared: ClearedTree[];
  acceptances: AcceptedRun[];
}

/** The form in which a run is stored. `upgrade.ts` reads the earlier ones. */
export const RUN_FORMAT = 2;

export interface Run extends Placement {
  format: number;
  id: string;
  workspace: string;
  grant: { id: string; name: string };
  /** The agent session of the call log in which it was started. Null for `waybill check`, which makes no tool call. */
  callSession: string | null;
  /** What its caller is known to be. `originOf` adds what the runner found. */
  origin?: Origin;
  idempotencyKey: string;
  request: RunRequest;
  /** The learnings and risks that were relevant to the goal when the run began. */
  recalled: { learnings: string[]; risks: string[] };
  modelJudge: boolean;
  /** Whether its proof must ignore cached mutant results. */
  fresh?: boolean;
  precedents: Precedents;
  /** Rises with every change. */
  version: number;
  status: Status;
  stage: Stage;
  attempt: number;
  createdAt: number;
  updatedAt: number;
  endedAt: number | null;
  /** The last attempt allowed, the time that runners have worked, and the agent's pauses in a row. */
  budget: { lastAttempt: number; spentMs: number; pauses: number; usage?: Usage };
  /** What a preset agent has used in all, where `budget.usage` starts again at a resume, and its session. */
  agent?: { usage: Usage; session?: string; sessionUsage?: Usage };
  task: Task | null;
  /** Removes an ended run's worktree. The run does not wait for it. */
  cleanup: Job | null;
  /** The job that a cancel stopped, until its runner has said how far it got. */
  stopped?: { jobId: string; hadCommands: boolean };
  tasksIssued: number;
  /** For each attempt after the first, how many tasks had been issued before it. Absent in runs of older releases. */
  attemptStarts?: number[];
  receiptsIssued: number;
  steps: Step[];
  runners: string[];
  research: Research | null;
  findings: ResearchFinding[];
  plan: Plan;
  /** The caller's commands for the current attempt. */
  commands: Command[];
  work: Work;
  history: AttemptRecord[];
  failures: Failure[];
  verdict: Verdict | null;
  /** Who accepted this run, or the earlier one whose acceptance carried over. */
  acceptedBy: string | null;
  rejectedBy: string | null;
  /** On a read-only copy of a run that ended elsewhere: the grant that synced or restored it. */
  copiedBy?: string;
  /** The same, if that grant is no admin, and so sent the run as its own. */
  sentBy?: string;
}

export type Start = Placement &
  Pick<
    Run,
    | "id"
    | "workspace"
    | "grant"
    | "callSession"
    | "origin"
    | "idempotencyKey"
    | "request"
    | "recalled"
    | "modelJudge"
    | "fresh"
    | "precedents"
  > &
  Partial<Pick<Run, "createdAt">>;

export type RunEvent =
  | { type: "assigned"; checkout: string; machine: string | null; precedents: Precedents }
  /** `workedMs` is the time since the job was leased, which leaves out its time in the queue. */
  | { type: "reported"; jobId: string; runner: string; result: JobResult; workedMs?: number }
  /** `commands` are those of a cancelled job's that ended. */
  | { type: "stopped"; jobId: string; commands: CommandResult[] }
  | { type: "submitted"; by: string; stage: CallerStage; attempt?: number; account: AgentAccount }
  | { type: "toolStarted"; id: number }
  /** `passed` is null when the call was cut off and may have had its effect. */
  | { type: "toolReturned"; id: number; passed: boolean | null; output: string }
  | { type: "modelJudged"; id: number; scoring: Scoring }
  | { type: "tick" }
  | { type: "resumed"; by: string; attempt?: number; commands?: Command[]; precedents?: Precedents }
  | { type: "handedOver"; reason: string }
  | { type: "cancelled"; by: string; reason?: string }
  | { type: "accepted"; by: string; tree: string; reason?: string }
  | { type: "rejected"; by: string; tree: string | null; attempt: number; reason?: string };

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

export const noPrecedents = (): Precedents => ({ cleared: [], acceptances: [] });

/** The folder under check and its machine: as the runner found them, else as they were asked for. */
export const pathOf = (run: Run) => run.research?.pinned.folder ?? run.folder;
export const machineOf = (run: Run) => run.research?.machine ?? run.machine;

/** A run's repository, and the agent and model that do its work: the repository's own in an autonomous run. */
export function originOf({ research, request, origin = {} }: Run): Origin {
  const preset = research?.pinned.config.agent;
  const own = typeof preset === "object" ? { agent: preset.use, model: preset.model } : {};
  return loggedOrigin({ ...(request.mode === "autonomous" ? own : origin), repo: research?.repo ?? origin.repo });
}

/** The tree that the accepting person reviewed, perhaps in an earlier run. Null if the run is not accepted. */
export const acceptedTreeOf = ({ acceptedBy, verdict, work }: Run) =>
  acceptedBy ? (verdict?.carried?.seenTree ?? work.tree) : null;

/** The attempt in which a command ran, by the task number that begins its id. Null without `attemptStarts`. */
export function attemptOf({ attempt, attemptStarts = [] }: Run, commandId: string): number | null {
  if (attemptStarts.length !== attempt - 1) return null;
  return 1 + attemptStarts.filter((issued) => issued < Number.parseInt(commandId, 10)).length;
}

export const branchOf = (run: Run) => (run.request.mode === "autonomous" ? `waybill/${run.id}` : null);
