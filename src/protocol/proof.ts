import { z } from "zod";
import { Survivor, Suspect } from "../receipts/proof.ts";
import { Sample } from "./sample.ts";

/** What a runner observes of how far the tests notice a change. `verdict/proof.ts` gives it a level. */

export const MutantResult = Survivor.extend({
  /** `undecided`: the nearest tests passed, and the others did not run. */
  outcome: z.enum(["killed", "survived", "unbuilt", "undecided"]),
});
export type MutantResult = z.infer<typeof MutantResult>;

export const ProofEvidence = z.object({
  tree: z.string(),
  /** The product's files whose change is more than comments, types and formatting. */
  code: Sample,
  /** Those of them in a language that the runner cannot parse. */
  unparsed: Sample,
  suspects: z.array(Suspect),
  /** The delivered tests on the base's source. Null if they were not run. */
  reversal: z
    .object({
      /** Tests that fail there and pass with the change. One that did not build there has killed a mutant. */
      failing: Sample,
      /** How many other new or edited tests did not build there. */
      unbuilt: z.number(),
    })
    .nullable(),
  mutants: z.array(MutantResult),
  /** How many changed lines have a mutant. */
  possible: z.number(),
  /** Whether the folder has changed by the end of the proof. */
  superseded: z.boolean().optional(),
  durationMs: z.number(),
  budgetMs: z.number().optional(),
  outOfTime: z.boolean().optional(),
  /** Why nothing could be run. */
  problem: z.string().optional(),
});
export type ProofEvidence = z.infer<typeof ProofEvidence>;
