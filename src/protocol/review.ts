import { z } from "zod";
import type { Proof } from "../receipts/proof.ts";

/** What a person reads to decide about a change. */

export const FileDiff = z.object({
  path: z.string(),
  /** Where the file was, if it moved. */
  from: z.string().optional(),
  status: z.enum(["added", "edited", "deleted"]),
  /** Whether it is, or holds, a test or something else that the base's version guards. */
  protected: z.boolean(),
  /** Each line begins with "+", "-" or a space. */
  hunks: z.array(z.object({ oldStart: z.number(), newStart: z.number(), lines: z.array(z.string()) })),
  /** What the hunks do not show. */
  note: z.string().optional(),
});
export type FileDiff = z.infer<typeof FileDiff>;

export interface Review {
  tree: string;
  /** Null where the source is not at hand. */
  files: FileDiff[] | null;
  changedCount: number;
  /** Prints the whole diff, where the run was made. */
  command: string;
  /** What fails when the change's source is run under the base's tests. */
  failures: { name: string; message: string }[];
  proof: Proof | null;
}
