import { z } from "zod";

/** How far the tests show that a change works, as a run's seal states it. */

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
  /** Mutants that were killed or survived, and changed lines that have one. Null where none were looked for. */
  tried: z.number(),
  possible: z.number().nullable(),
  /** What was not measured, and why. */
  reason: z.string().nullable(),
});
export type Proof = z.infer<typeof Proof>;

/** A requirement is a condition for changes to code alone. */
export const meets = (level: Level, required: Requirement) =>
  ["proven", "no_code", "unchanged", required].includes(level);
