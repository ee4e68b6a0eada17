import { z } from "zod";

/** Schemas for what mining the call log finds, as tools and reports return it. */

const [number, strings] = [z.number(), z.array(z.string())];

/** A filtered or windowed query reads at most this many calls, from the most recent agent sessions. */
export const MOST_CALLS_READ = 50_000;

export const Coverage = z.object({
  source: z.enum(["counts", "retained_calls"]),
  from: z.number().nullable(),
  to: z.number().nullable(),
  /** Whether `MOST_CALLS_READ` was reached, so that older agent sessions are left out. */
  truncated: z.boolean(),
});
export type Coverage = z.infer<typeof Coverage>;

export const Sequence = z.object({
  type: z.enum(["bigram", "trigram"]),
  sequence: strings,
  occurrences: number,
  successRate: number,
  failureRate: number,
  uniqueSessions: number,
  context: z.string(),
});

export const FailureProne = z.object({ sequence: strings, errorCount: number, totalCount: number, errorRate: number });

export const RiskySequence = FailureProne.extend({
  errorRateAtLeast: number,
  otherwiseRate: number,
  /** `errorRate` divided by `otherwiseRate`. Null if the tool never fails outside this sequence. */
  lift: number.nullable(),
  exampleSessions: strings,
});
export type RiskySequence = z.infer<typeof RiskySequence>;

export const NextSteps = z.object({ steps: strings, tried: number, succeeded: number, successRate: number });
export type NextSteps = z.infer<typeof NextSteps>;

export const describeWayOut = ({ steps, succeeded, tried }: NextSteps) =>
  `${steps.length === 1 ? "calling it again" : steps.join(" → ")} worked ${succeeded} of ${tried} times`;

export const Recovery = z.object({
  tool: z.string(),
  error: z.string(),
  occurrences: number,
  uniqueSessions: number,
  recovered: number,
  nextSteps: z.array(NextSteps),
  exampleSessions: strings,
});
export type Recovery = z.infer<typeof Recovery>;

export const StuckLoop = z.object({
  tool: z.string(),
  error: z.string(),
  loops: number,
  failedCalls: number,
  /** Null where the calls carry no times. */
  timeLostMs: number.nullable(),
  exampleSessions: strings,
});
export type StuckLoop = z.infer<typeof StuckLoop>;

export const OutcomeLink = z.object({
  sequence: strings,
  sessions: number,
  failedSessions: number,
  failureRate: number,
  otherwiseRate: number,
  note: z.string(),
  exampleSessions: strings,
});
