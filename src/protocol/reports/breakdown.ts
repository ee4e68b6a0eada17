/** Schemas for filters, and for where failures, time and tokens go. */

import { z } from "zod";
import { name } from "../../platform/limits.ts";
import { FAILURE_KINDS, perTokenType } from "../calls/record.ts";

/** What calls, runs and dogfood sessions can be filtered and grouped by, the most selective first. */
export const FACETS = ["repo", "grant", "model", "agent"] as const;
export type Facet = (typeof FACETS)[number];

export const Filter = z.object({
  repo: name.optional(),
  grant: name.optional(),
  model: name.optional(),
  agent: name.optional(),
});
export type Filter = z.infer<typeof Filter>;

export const Slice = Filter.extend({ groupBy: z.enum(FACETS).optional() });
export type Slice = z.infer<typeof Slice>;

const [string, number] = [z.string(), z.number()];

export const Failures = z.object({
  kind: z.enum(FAILURE_KINDS),
  calls: number,
  /** How many of them were logged as successes. */
  hidden: number,
  tools: z.array(z.object({ tool: string, calls: number })),
});
export type Failures = z.infer<typeof Failures>;

/** Each is null if no call has it. */
const Time = z.object({ ms: number.nullable(), waitedMs: number.nullable() });

export const TimeSpent = Time.extend({ tools: z.array(Time.extend({ tool: string, calls: number })) });

/** `costUsd` is that of the models that have a price, and null if none has. */
const Cost = z.object({ tokens: z.object(perTokenType(() => number)).nullable(), costUsd: number.nullable() });
export type Cost = z.infer<typeof Cost>;

export const Spend = Cost.extend({
  pricesDate: string,
  models: z.array(Cost.extend({ model: string.nullable() })),
  sessions: z.array(Cost.extend({ session: string })),
});
export type Spend = z.infer<typeof Spend>;

/** The calls that share a facet's value. `value` is null for those that have none. */
export const Group = z.object({
  value: string.nullable(),
  sessions: number,
  calls: number,
  errors: number,
  refused: number,
  ...Time.shape,
  ...Cost.shape,
});
export type Group = z.infer<typeof Group>;

/** The schema of a result's `groups`, which is null unless they were asked for. */
export const groupsWith = <Shape extends z.ZodRawShape>(shape: Shape) =>
  z.array(z.object({ value: string.nullable(), ...shape })).nullable();

export const RunTotals = z.object({ total: number, verified: number, failed: number, needsAttention: number });
export type RunTotals = z.infer<typeof RunTotals>;

export const RunGroups = groupsWith(RunTotals.shape);
export type RunGroup = NonNullable<z.infer<typeof RunGroups>>[number];

export const MeanScore = z.object({ loop: string, judge: string, sessions: number, score: number });
export type MeanScore = z.infer<typeof MeanScore>;

export const SessionGroups = groupsWith({ sessions: number, scores: z.array(MeanScore) });
export type SessionGroup = NonNullable<z.infer<typeof SessionGroups>>[number];
