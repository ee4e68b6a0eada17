import { z } from "zod";
import {
  Acceptance,
  ClearedTree,
  CommandResult,
  DogfoodResult,
  Evidence,
  objectId,
  Pinned,
  Research,
} from "./evidence.ts";
import { ProofEvidence } from "./proof.ts";
import { upgradeEvidence } from "./versions.ts";
import { AgentAccount, AgentResult, agentSessionId, Command } from "./work.ts";

/** Every job's fields. `id` is `<run id>.<number>`. With a `branch` it has its own worktree, else the run's folder. */
const job = {
  id: z.string().regex(/^\w+\.\d+$/),
  branch: z
    .string()
    .regex(/^waybill\/\w+$/)
    .nullable(),
};
const pinned = { ...job, pinned: Pinned };
const callerCommands = { commands: z.array(Command), stopOnFailure: z.boolean() };

export const Job = z.discriminatedUnion("kind", [
  z.object({
    ...job,
    kind: z.literal("research"),
    /** The worktree to check. Without it, the runner's own. */
    folder: z.string().optional(),
    /** The ref that the caller chose as the base. */
    base: z.string().optional(),
    cleared: z.array(ClearedTree).optional(),
    withStartTree: z.boolean().optional(),
  }),
  z.object({ ...pinned, ...callerCommands, kind: z.literal("commands") }),
  z.object({
    ...pinned,
    kind: z.literal("agent"),
    brief: z.string(),
    commitMessage: z.string(),
    /** The agent's own session of the attempt before. */
    resume: agentSessionId.optional(),
    /** What is left of the preset's `maxCostUsd`. */
    budgetUsd: z.number().optional(),
  }),
  z.object({ ...pinned, kind: z.literal("dogfood") }),
  z.object({
    ...pinned,
    ...callerCommands,
    kind: z.literal("verify"),
    criteria: z.array(Command),
    /** The tree of the last failed attempt, to say what has changed since. */
    failedTree: objectId.nullable(),
    /** Whether a model judge wants the diff. */
    withDiff: z.boolean(),
    /** The branch that was checked out when the run began. */
    startBranch: z.string().nullable().optional(),
    dogfoodTree: z.string().optional(),
    /** Trees that a person accepted in earlier runs, newest first. */
    acceptances: z.array(Acceptance).optional(),
  }),
  z.object({
    ...pinned,
    kind: z.literal("prove"),
    tree: objectId,
    /** Tests that failed on this tree before they passed. */
    flaky: z.array(z.string()),
    /** Only read the change, and run nothing. */
    quick: z.boolean().optional(),
    /** Test every mutant again, ignoring cached results. */
    fresh: z.boolean().optional(),
  }),
  z.object({ ...pinned, kind: z.literal("cleanup") }),
]);
export type Job = z.infer<typeof Job>;
export type JobOf<Kind extends Job["kind"]> = Extract<Job, { kind: Kind }>;

export const runIdOf = (jobId: string) => jobId.slice(0, jobId.indexOf("."));

/** The worktree that a job is for. Undefined means the runner's own. */
export const folderOf = (job: Job) => (job.kind === "research" ? job.folder : job.pinned.folder);

/** The lowest protocol version that can run a job correctly. An older runner would ignore its folder and its base. */
export function protocolOf(job: Job): number {
  if (job.kind === "prove") return 3;
  return folderOf(job) || (job.kind === "research" && job.base) ? 2 : 1;
}

const CurrentResult = z.discriminatedUnion("kind", [
  Research.extend({ kind: z.literal("research") }),
  z.object({ kind: z.literal("commands"), commands: z.array(CommandResult) }),
  z.object({
    kind: z.literal("agent"),
    agent: CommandResult,
    tree: z.string(),
    changed: z.boolean(),
    account: AgentAccount,
    /** Absent for an agent that is a plain command. */
    result: AgentResult.optional(),
  }),
  DogfoodResult.extend({ kind: z.literal("dogfood") }),
  Evidence.omit({ proof: true, proofError: true }).extend({ kind: z.literal("verify") }),
  ProofEvidence.extend({ kind: z.literal("prove") }),
  z.object({ kind: z.literal("cleanup") }),
  /** The job could not be carried out. `commands` are those of the caller's that had ended by then. */
  z.object({ kind: z.literal("error"), message: z.string(), commands: z.array(CommandResult).optional() }),
]);

/** A job's result from a runner of any protocol version, upgraded to the current format. */
export const JobResult = z.preprocess(upgradeEvidence, CurrentResult);
export type JobResult = z.infer<typeof CurrentResult>;
export type ResultOf<Kind extends JobResult["kind"]> = Extract<JobResult, { kind: Kind }>;
