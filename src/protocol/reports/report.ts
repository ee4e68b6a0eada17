import { z } from "zod";
import { Finding, FollowUp } from "./advice.ts";
import {
  Failures,
  Group,
  MeanScore,
  RunGroups,
  RunTotals,
  SessionGroups,
  Slice,
  Spend,
  TimeSpent,
} from "./breakdown.ts";
import { Coverage, OutcomeLink, Recovery, RiskySequence, StuckLoop } from "./findings.ts";

const DAY = 86_400_000;
/** Periods are UTC. Weeks begin on Monday, as 1970-01-05 did. */
export const PERIODS = { daily: { length: DAY, origin: 0 }, weekly: { length: 7 * DAY, origin: 4 * DAY } };
export type Period = keyof typeof PERIODS;

export function periodStart(period: Period, time: number): number {
  const { length, origin } = PERIODS[period];
  return Math.floor((time - origin) / length) * length + origin;
}

const number = z.number();
const Volume = z.object({ calls: number, errors: number, sessions: number });

export const Report = z.object({
  period: z.enum(["daily", "weekly", "span"]),
  since: number,
  until: number,
  coverage: Coverage,
  // A report that a release before 0.3.0 stored has none of the fields with a default.
  filter: Slice.default({}),
  findings: z.array(Finding).default([]),
  followUps: z.array(FollowUp).default([]),
  failures: z.array(Failures).default([]),
  time: TimeSpent.nullable().default(null),
  spend: Spend.nullable().default(null),
  groups: z.array(Group).nullable().default(null),
  dogfoodGroups: SessionGroups.default(null),
  runGroups: RunGroups.default(null),
  /** When the retained calls begin, if the span was chosen by default and leaves some out. */
  earliest: number.nullable().default(null),
  /** How many risky sequences there are. `riskySequences` has the worst. */
  riskyCount: number.nullable().default(null),
  volume: Volume,
  /** The volume of the preceding span of equal length. Null if that had no calls; then nothing is marked as new. */
  previous: Volume.nullable(),
  errors: z.array(Recovery.extend({ trend: z.enum(["new", "worse", "steady"]).nullable(), before: number.nullable() })),
  resolved: z.array(z.object({ tool: z.string(), error: z.string(), before: number })),
  riskySequences: z.array(RiskySequence.extend({ isNew: z.boolean().nullable() })),
  stuckLoops: z.array(StuckLoop),
  outcomes: z.array(OutcomeLink),
  dogfood: z.array(MeanScore.extend({ before: number.nullable() })),
  runs: RunTotals,
});
export type Report = z.infer<typeof Report>;

export const isEmpty = ({ volume, dogfood, runs, spend }: Report) =>
  volume.calls + dogfood.length + runs.total === 0 && !spend?.tokens;
