import { z } from "zod";

/** The levels of proof: how well the tests show that a change works. A run's seal states one. */

export const LEVELS = ["proven", "covered", "untested", "suspect", "no_code", "unchanged", "unknown"] as const;
export type Level = (typeof LEVELS)[number];

export const REQUIREMENTS = ["covered", "proven"] as const;
export type Requirement = (typeof REQUIREMENTS)[number];

const Place = z.object({ path: z.string(), line: z.number() });

export const Survivor = Place.extend({ change: z.string() });
export type Survivor = z.infer<typeof Survivor>;

export const Suspect = Place.extend({ why: z.string() });
export type Suspect = z.infer<typeof Suspect>;

export const Proof = z.object({
  level: z.enum(LEVELS),
  /** The first of the tests that fail without the change, and how many there are. */
  tests: z.array(z.string()),
  testCount: z.number(),
  survivors: z.array(Survivor),
  suspects: z.array(Suspect),
  /** `tried`: mutants killed or survived. `possible`: changed lines that have a mutant, or null if none were sought. */
  tried: z.number(),
  possible: z.number().nullable(),
  /** What was not measured, and why. */
  reason: z.string().nullable(),
});
export type Proof = z.infer<typeof Proof>;

/** Whether a level of proof meets a requirement. A change that touches no code always does. */
export const meets = (level: Level, required: Requirement) =>
  ["proven", "no_code", "unchanged", required].includes(level);
