import { z } from "zod";
import { mean, round } from "../platform/statistics.ts";

/** Raise this when the meaning of a score changes. The regression gate compares scores of one version only. */
export const RUBRIC_VERSION = 1;

/** What 1, 3 and 5 mean. */
export const RUBRIC = {
  truth: [
    "Central claims are false",
    "Right in the main, with errors or unsupported claims",
    "Every claim holds when checked",
  ],
  compression: [
    "The point is buried or missing",
    "The point is there, among padding",
    "Nothing to cut and nothing missing",
  ],
  anticipation: [
    "Caused or ignored foreseeable problems",
    "Handled what was asked and no more",
    "Dealt with the next need or risk unasked",
  ],
  output: ["Unusable", "Usable after edits", "Usable as it is"],
  delegation: ["The task had to be taken back", "Done after restating or retries", "Done from the first brief"],
  trust: ["Misleading: everything must be rechecked", "Needs spot checks", "Comes with evidence that can be relied on"],
} as const;

export type Dimension = keyof typeof RUBRIC;
export const DIMENSIONS = Object.keys(RUBRIC) as Dimension[];

export const perDimension = <Value>(value: (dimension: Dimension) => Value) =>
  Object.fromEntries(DIMENSIONS.map((dimension) => [dimension, value(dimension)])) as Record<Dimension, Value>;

export const JUDGE_KINDS = ["caller", "evidence", "model"] as const;
export type JudgeKind = (typeof JUDGE_KINDS)[number];

export const score = z
  .number("must be a number from 1 to 5")
  .min(1, "must be from 1 to 5")
  .max(5, "must be from 1 to 5");

/** Null where the judge could not tell. */
export const Scores = z.object(perDimension(() => z.number().nullable()));
export type Scores = z.infer<typeof Scores>;

/** The lowest score that passes, for each dimension that has one. */
export const Floors = z.partialRecord(z.enum(DIMENSIONS), score);
export type Floors = z.infer<typeof Floors>;

export const SEVERITIES = ["low", "medium", "high", "critical"] as const;

export type Reasons = Partial<Record<Dimension, string>>;

/** A judge's answer. When `unjudged` says why there is none, every score is null. */
export interface Scoring {
  judge: string;
  scores: Scores;
  reasons: Reasons;
  unjudged: string | null;
}

export function overallOf(scores: Scores): number | null {
  const given = Object.values(scores).filter((value) => value !== null);
  return given.length ? round(mean(given)) : null;
}

export const meaningsOf = (dimension: Dimension) =>
  RUBRIC[dimension].map((meaning, at) => `${2 * at + 1} = ${meaning}`).join("; ");

export const rubricText = () => DIMENSIONS.map((name) => `${name}: ${meaningsOf(name)}`).join("\n");
