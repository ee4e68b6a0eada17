import { z } from "zod";
import { Survivor, Suspect } from "../receipts/proof.ts";
import { Sample } from "./sample.ts";

/** A runner's measurements of whether the tests detect a change. `verdict/proof.ts` turns them into a level. */

export const MutantResult = Survivor.extend({
  /** `undecided`: the tests nearest to the change passed, and the others did not run. */
  outcome: z.enum(["killed", "survived", "unbuilt", "undecided"]),
});
export type MutantResult = z.infer<typeof MutantResult>;

export const ProofEvidence = z.object({
  tree: z.string(),
  /** Changed production files, other than those where only comments, types or formatting changed. */
  code: Sample,
  /** Those of them in a language that the runner cannot parse. */
  unparsed: Sample,
  suspects: z.array(Suspect),
  /** The result of running the delivered tests on the base's source. Null if they were not run. */
  reversal: z
    .object({
      /** Tests that fail there and pass with the change. One that did not build counts only if it killed a mutant. */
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
