/** Schemas for a report's findings, each of which says what to change, and for following them up. */

import { z } from "zod";

const [string, number] = [z.string(), z.number()];

export const CAUSES = [
  "edits_wait",
  "commands_wait",
  "rerun",
  "lint_rules",
  "refused",
  "environment",
  "error",
] as const;

export const Change = z.object({
  type: z.enum(["agents_md", "allow_rule", "install", "policy_rule"]),
  /** What to do with `text`, as in "Add to AGENTS.md". */
  action: string,
  text: string,
});
export type Change = z.infer<typeof Change>;

export const Finding = z.object({
  /** The same in every report. */
  id: string,
  cause: z.enum(CAUSES),
  title: string,
  tools: z.array(string),
  /** The repositories that have a fifth or more of its calls. */
  repos: z.array(string),
  calls: number,
  sessions: number,
  /** When it last happened. */
  lastAt: number.nullable().default(null),
  /** Null where the calls carry no times. */
  timeLostMs: number.nullable(),
  /** The calls at their sessions' mean cost of a call. Null for a wait, or where there is no price. */
  costLostUsd: number.nullable(),
  /** The calls that lost most, each from another agent session. */
  examples: z.array(z.object({ session: string, at: number })),
  change: Change,
});
export type Finding = z.infer<typeof Finding>;

/** How many of some calls had a finding's cause. Calls of one session are alike, which `designEffect` allows for. */
export const Incidence = z.object({ hits: number, calls: number, designEffect: number });
export type Incidence = z.infer<typeof Incidence>;

/** What is kept of a finding that was marked fixed, since its calls will expire. */
export const FixedFinding = Finding.pick({ cause: true, title: true, tools: true }).extend({
  /** The repositories and agents that had most of it, each as JSON. Only their calls are compared. */
  places: z.array(string),
  before: Incidence,
});
export type FixedFinding = z.infer<typeof FixedFinding>;

/** Per thousand calls, with a 95% interval. */
const Rate = z.object({ perThousand: number, low: number, high: number });
export type Rate = z.infer<typeof Rate>;

export const FollowUp = z.object({
  id: string,
  title: string,
  fixedAt: number,
  before: Rate.extend({ hits: number, calls: number }),
  /** Null, like `difference`, until the report has calls from after the fix. */
  after: Rate.extend({ hits: number, calls: number }).nullable(),
  difference: Rate.nullable(),
  verdict: z.enum(["better", "worse", "unclear"]),
});
export type FollowUp = z.infer<typeof FollowUp>;
