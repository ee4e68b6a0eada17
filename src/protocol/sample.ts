import { z } from "zod";

/** A list that may be too long to send: its size and its first entries. */
export const Sample = z.object({ count: z.number(), names: z.array(z.string()) });
export type Sample = z.infer<typeof Sample>;
export const sampleOf = (names: string[], most = 20): Sample => ({ count: names.length, names: names.slice(0, most) });
