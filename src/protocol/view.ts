import { z } from "zod";
import { LEVELS, Proof } from "../receipts/proof.ts";
import { TestCounts } from "./evidence.ts";
import { Scores } from "./rubric.ts";
import { Usage } from "./work.ts";

export const STAGES = ["research", "plan", "implement", "dogfood", "verify", "judge", "learn"] as const;
export type Stage = (typeof STAGES)[number];

const ENDINGS = ["completed", "needs_attention", "failed", "cancelled"] as const;
export type Ending = (typeof ENDINGS)[number];
export const STATUSES = ["running", "waiting", "paused", ...ENDINGS] as const;
export type Status = (typeof STATUSES)[number];
export const hasEnded = (status: Status): status is Ending => (ENDINGS as readonly string[]).includes(status);

export const Step = z.object({
  stepId: z.string(),
  stage: z.enum(STAGES),
  attempt: z.number(),
  status: z.enum(["running", "completed", "failed", "skipped"]),
  summary: z.string(),
  startedAt: z.number(),
  completedAt: z.number().nullable(),
  details: z.object({
    /** The number of the step's receipt. */
    receipt: z.number().nullable(),
    observedBy: z.string().nullable(),
    claimedBy: z.string().nullable(),
  }),
});
export type Step = z.infer<typeof Step>;

const CommandView = z.object({
  id: z.string(),
  label: z.string(),
  command: z.string(),
  cwd: z.string(),
  phase: z.string().nullable(),
  passed: z.boolean(),
  exitCode: z.number().nullable(),
  timedOut: z.boolean(),
  durationMs: z.number().nullable(),
  stdout: z.string(),
  stderr: z.string(),
});
export type CommandView = z.infer<typeof CommandView>;

export const Cause = z.object({
  code: z.enum([
    "protected_edits",
    "config_changed",
    "tests_vanished",
    "tests_skipped",
    "check_altered_files",
    "no_report",
    "no_tests",
    "no_change",
    "tests_weakened",
    "tests_unfinished",
    "not_in_tree",
    "not_checked",
    "branch_switched",
    "wrong_copy",
    "stale_environment",
    "dogfood_stale",
    "red_base",
    "proof_required",
    "handed_over",
  ]),
  message: z.string(),
});
export type Cause = z.infer<typeof Cause>;

const Next = z.object({
  party: z.enum(["caller", "runner", "person", "server"]),
  instruction: z.string(),
  tool: z.string().optional(),
  arguments: z.record(z.string(), z.unknown()).optional(),
});
export type Next = z.infer<typeof Next>;

const Scored = z.object({
  overallScore: z.number().nullable(),
  dimensions: Scores,
  basis: z.record(z.string(), z.string()),
});

export const RunView = z.object({
  runId: z.string(),
  idempotencyKey: z.string(),
  goal: z.string(),
  mode: z.string(),
  status: z.enum(STATUSES),
  /** Set while a run's job is not being worked on: it has no runner, or other runs are ahead of it. */
  waitingFor: z.enum(["runner", "turn"]).nullable(),
  stage: z.enum(STAGES),
  attempt: z.number(),
  checkout: z.string().nullable(),
  repo: z.string().nullable(),
  agent: z.string().nullable(),
  model: z.string().nullable(),
  /** The folder under check, and its machine. Null until they are known, and with a runner of protocol 1. */
  path: z.string().nullable(),
  machine: z.string().nullable(),
  branch: z.string().nullable(),
  summary: z.string(),
  /** Why the agent gave the run to a person. */
  handover: z.string().nullable(),
  /** What an autonomous run's agent has used, over all attempts. */
  usage: Usage.nullable(),
  next: Next.nullable(),
  researchSummary: z.string().nullable(),
  plan: z.object({
    steps: z.array(z.string()),
    criteria: z.array(
      z.object({
        description: z.string(),
        command: z.string().nullable(),
        status: z.enum(["claim", "pending", "passed", "failed"]),
      }),
    ),
  }),
  implementation: z.object({
    commandCount: z.number(),
    failedCount: z.number(),
    commands: z.array(CommandView),
    nextCommandOffset: z.number().nullable(),
  }),
  dogfood: z
    .object({
      sessionId: z.string(),
      scenarioId: z.string().nullable(),
      passed: z.boolean().nullable(),
      evidence: z.enum(["observed", "claimed"]),
      output: z.string(),
    })
    .nullable(),
  verification: z.object({
    verified: z.boolean(),
    /** Whether the tests need the change. Null until the checks have run, and while it is being measured. */
    proof: Proof.nullable(),
    acceptedBy: z.string().nullable(),
    /** The tree that `acceptedBy` reviewed: this run's, or that of the run whose acceptance carried over. */
    acceptedTree: z.string().nullable(),
    rejectedBy: z.string().nullable(),
    base: z.string().nullable(),
    baseSource: z.string().nullable(),
    tree: z.string().nullable(),
    changedFiles: z.array(z.string()),
    changedFileCount: z.number().nullable(),
    checks: z.array(
      z.object({
        id: z.string(),
        name: z.string(),
        passed: z.boolean(),
        exitCode: z.number().nullable(),
        tests: TestCounts.nullable(),
        baseline: z.object({ passed: z.boolean(), tests: TestCounts.nullable() }).nullable(),
        /** The same check on the change's source under the base's tests. Null if that pass did not run. */
        withBaseTests: z.object({ passed: z.boolean(), tests: TestCounts.nullable() }).nullable(),
        failingTests: z.array(z.string()),
        /** The first failures' messages, or the end of the output. Empty for a check that passed. */
        detail: z.string(),
      }),
    ),
    /** The command and the end of its output, if `setup` failed. */
    setupFailure: z.string().nullable(),
    /** Failing tests, or checks, that do not fail at the base. Null where that could not be told. */
    newFailures: z.array(z.string()).nullable(),
    flaky: z.array(z.string()),
    causes: z.array(Cause),
    notes: z.array(z.string()),
  }),
  judge: z
    .object({
      verdict: z.enum(["pass", "unverified", "fail"]),
      reasons: z.array(z.string()),
      sessionId: z.string(),
      ...Scored.shape,
      model: Scored.extend({ name: z.string(), unjudged: z.string().nullable() }).nullable(),
    })
    .nullable(),
  learning: z.object({ recalled: z.array(z.string()), risks: z.array(z.string()), recorded: z.array(z.string()) }),
  recommendations: z.array(z.string()),
  createdAt: z.number(),
  endedAt: z.number().nullable(),
  steps: z.array(Step),
});
export type RunView = z.infer<typeof RunView>;

/** What a person has said of a run. */
export const DECISIONS = ["accepted", "rejected"] as const;

export const RunListing = RunView.pick({
  runId: true,
  goal: true,
  mode: true,
  status: true,
  waitingFor: true,
  stage: true,
  attempt: true,
  checkout: true,
  repo: true,
  agent: true,
  model: true,
  summary: true,
  createdAt: true,
  endedAt: true,
}).extend({ verified: z.boolean(), decision: z.enum(DECISIONS).nullable(), level: z.enum(LEVELS).nullable() });
export type RunListing = z.infer<typeof RunListing>;

export const OutputPage = z.object({
  runId: z.string(),
  status: z.enum(STATUSES),
  chunks: z.array(
    z.object({
      commandId: z.string(),
      label: z.string(),
      attempt: z.number().nullable(),
      stream: z.enum(["stdout", "stderr"]),
      text: z.string(),
    }),
  ),
  cursor: z.number(),
  more: z.boolean(),
});
export type OutputPage = z.infer<typeof OutputPage>;

/** A run's summary without the folder at its end, for a reader who is in that folder. */
export const summaryHere = ({ summary, path }: RunView) => summary.replace(` Folder: ${path}`, "");
