import { z } from "zod";
import { Config } from "./config.ts";
import { Account, Command } from "./work.ts";

const objectId = z.string().regex(/^[\da-f]{40,64}$/);

/** What a run is measured against. It is fixed by the research stage and never moves. */
export const Pinned = z.object({
  base: objectId,
  baseTree: objectId,
  defaultBranch: z.string(),
  head: objectId,
  config: Config,
  configSource: z.enum(["base", "working_copy", "detected"]),
  configDigest: z.string().nullable(),
});
export type Pinned = z.infer<typeof Pinned>;

/** A job's id is `<run id>.<number>`. With a `branch` it works in a worktree of its own, else in the checkout. */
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
  z.object({ ...job, kind: z.literal("research") }),
  z.object({ ...pinned, ...callerCommands, kind: z.literal("commands") }),
  z.object({ ...pinned, kind: z.literal("agent"), brief: z.string(), commitMessage: z.string() }),
  z.object({ ...pinned, kind: z.literal("dogfood") }),
  z.object({
    ...pinned,
    ...callerCommands,
    kind: z.literal("verify"),
    criteria: z.array(Command),
    /** The tree of the last failed attempt, to say what has changed since. */
    failedTree: objectId.nullable(),
    /** Source code leaves the machine only for a model judge. */
    withDiff: z.boolean(),
  }),
  z.object({ ...pinned, kind: z.literal("cleanup") }),
]);
export type Job = z.infer<typeof Job>;
export type JobOf<Kind extends Job["kind"]> = Extract<Job, { kind: Kind }>;

export const runIdOf = (jobId: string) => jobId.slice(0, jobId.indexOf("."));

const Digest = z.object({ bytes: z.number(), sha256: z.string() });

export const CommandResult = z.object({
  /** Names the command's output within its run. */
  id: z.string(),
  label: z.string(),
  command: z.string(),
  cwd: z.string(),
  phase: z.string().nullable(),
  /** `interrupted`: it began, or may have, and its end was not seen. `refused`: it never began. */
  outcome: z.enum(["exited", "timed_out", "refused", "interrupted"]),
  exitCode: z.number().nullable(),
  signal: z.string().nullable(),
  durationMs: z.number().nullable(),
  stdout: Digest.nullable(),
  stderr: Digest.nullable(),
  /** Only where it did not pass: the reason, or the end of its output. */
  excerpt: z.string().optional(),
});
export type CommandResult = z.infer<typeof CommandResult>;

export const succeeded = (result: CommandResult) => result.outcome === "exited" && result.exitCode === 0;

/** A list that may be too long to send: its size and its first entries. */
const Sample = z.object({ count: z.number(), names: z.array(z.string()) });
export type Sample = z.infer<typeof Sample>;
export const sampleOf = (names: string[], most = 20): Sample => ({ count: names.length, names: names.slice(0, most) });

export const TestCounts = z.object({ total: z.number(), passed: z.number(), failed: z.number(), skipped: z.number() });
export type TestCounts = z.infer<typeof TestCounts>;

export const CheckResult = CommandResult.extend({
  /** `none`: the check declares no JUnit report. */
  report: z.enum(["none", "fresh", "missing", "unreadable"]),
  tests: TestCounts.nullable(),
  failing: z.array(z.object({ name: z.string(), message: z.string() })),
  /** Tracked files that the check changed. */
  altered: Sample,
  /** Null where the base or this tree gave no report to compare. */
  againstBaseline: z.object({ vanished: Sample, skipped: Sample, broken: Sample, fixed: Sample }).nullable(),
});
export type CheckResult = z.infer<typeof CheckResult>;

/** The project's checks, run once on one tree. A failed `setup` leaves `checks` empty. */
export const Pass = z.object({ tree: z.string(), setup: CommandResult.nullable(), checks: z.array(CheckResult) });
export type Pass = z.infer<typeof Pass>;

export const Research = z.object({
  pinned: Pinned,
  branch: z.string().nullable(),
  topLevel: Sample,
  allowAny: z.boolean(),
  baseline: Pass,
  baselineCached: z.boolean(),
});
export type Research = z.infer<typeof Research>;

export const Verification = z.object({
  commands: z.array(CommandResult),
  criteria: z.array(CommandResult),
  changed: Sample,
  changedSinceFailure: Sample.nullable(),
  diff: z.string().optional(),
  protectedChanged: Sample,
  configChanged: z.boolean(),
  delivered: Pass,
  /** The same tree with the base's protected paths. Null if they are the same, or the first pass failed. */
  original: Pass.nullable(),
});
export type Verification = z.infer<typeof Verification>;

/** What a runner saw. It reports facts; the server draws the conclusions. */
export const JobResult = z.discriminatedUnion("kind", [
  Research.extend({ kind: z.literal("research") }),
  z.object({ kind: z.literal("commands"), commands: z.array(CommandResult) }),
  z.object({
    kind: z.literal("agent"),
    agent: CommandResult,
    tree: z.string(),
    changed: z.boolean(),
    account: Account,
  }),
  z.object({ kind: z.literal("dogfood"), tree: z.string(), command: CommandResult, output: z.string() }),
  Verification.extend({ kind: z.literal("verify") }),
  z.object({ kind: z.literal("cleanup") }),
  /** The job could not be carried out at all. */
  z.object({ kind: z.literal("error"), message: z.string() }),
]);
export type JobResult = z.infer<typeof JobResult>;
export type ResultOf<Kind extends JobResult["kind"]> = Extract<JobResult, { kind: Kind }>;

export const checkPassed = (check: CheckResult) => succeeded(check) && !check.tests?.failed;

export const passPassed = (pass: Pass) => (!pass.setup || succeeded(pass.setup)) && pass.checks.every(checkPassed);
