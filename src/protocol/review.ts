import { z } from "zod";
import type { Proof } from "../receipts/proof.ts";

/** One file's diff, as shown to a person who reviews a change. */

export const FileDiff = z.object({
  path: z.string(),
  /** Where the file was, if it moved. */
  from: z.string().optional(),
  status: z.enum(["added", "edited", "deleted"]),
  /** Whether the file is protected: it is or holds a test, or something else that must also pass as in the base. */
  protected: z.boolean(),
  /** Each line begins with "+", "-" or a space. */
  hunks: z.array(z.object({ oldStart: z.number(), newStart: z.number(), lines: z.array(z.string()) })),
  /** A remark on what the hunks do not show, such as a binary file or omitted lines. */
  note: z.string().optional(),
});
export type FileDiff = z.infer<typeof FileDiff>;

export interface Review {
  tree: string;
  /** Null where the source is not available. */
  files: FileDiff[] | null;
  changedCount: number;
  /** A shell command that prints the whole diff, on the machine where the checks ran. */
  command: string;
  /** What fails when the change's source is run under the base's tests. */
  failures: { name: string; message: string }[];
  proof: Proof | null;
}
