import type { Pattern } from "./count.ts";
import type { Counts } from "./counts.ts";

/** A context is trusted once it has been seen this often. */
const LEAST_SEEN = 30;

export interface Forecast {
  /** The calls whose history was used, ending with the tool itself. */
  sequence: string[];
  afterError: boolean | null;
  errors: number;
  seen: number;
}

/**
 * How often `tool` has failed in the narrowest well-seen context like this one: after the same one or two tools, and
 * with or without an error in the last two calls. `afterError` is null where that is not known.
 */
export function forecast(counts: Counts, recent: string[], afterError: boolean | null, tool: string): Forecast | null {
  const part = ({ occurrences, errors, shaky, shakyErrors }: Pattern, after: boolean | null) => {
    if (after === null) return { errors, seen: occurrences };
    return after ? { errors: shakyErrors, seen: shaky } : { errors: errors - shakyErrors, seen: occurrences - shaky };
  };
  const contexts = [
    ["trigram", 2, afterError],
    ["bigram", 1, afterError],
    ["tool", 0, afterError],
    ["tool", 0, null],
  ] as const;
  const seen = contexts.flatMap(([kind, length, after]) => {
    const sequence = [...recent.slice(recent.length - length), tool];
    const pattern = recent.length >= length ? counts.find(kind, ...sequence) : undefined;
    return pattern?.occurrences ? [{ sequence, afterError: after, ...part(pattern, after) }] : [];
  });
  // With little data, what followed the last tool still says more than the tool's rate everywhere.
  const sparse =
    counts.all.occurrences < 50 * LEAST_SEEN
      ? seen.find((context) => context.sequence.length === 2 && context.seen >= 2)
      : undefined;
  return sparse ?? seen.find((context) => context.seen >= LEAST_SEEN) ?? seen.at(-1) ?? null;
}
