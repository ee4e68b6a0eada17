import { sum } from "../platform/statistics.ts";
import { failureMask, keyOf, type Pattern } from "./count.ts";
import type { Counts } from "./counts.ts";

/** The prior's weight, in calls: a narrower context outweighs the wider one once it has been seen this often. */
const PRIOR_CALLS = 30;
/** How often a context must have been seen to be preferred as evidence. The narrowest such context is quoted. */
const LEAST_QUOTED = 5;
const MASKS = ["01", "10", "11"];

export interface RecentCalls {
  /** The last one or two tools, oldest first. */
  tools: string[];
  /** Whether each failed, if that is known. */
  failed: boolean[] | null;
}

interface Seen {
  errors: number;
  occurrences: number;
}

/** The key prefixes of the stored patterns that `forecast` needs, besides each tool's own counts. */
export const prefixesFor = ({ tools }: RecentCalls) => [
  keyOf("again"),
  ...(["bigram", "after1"] as const).map((kind) => keyOf(kind, ...tools.slice(-1))),
  ...(tools.length === 2 ? (["trigram", "after2"] as const).map((kind) => keyOf(kind, ...tools)) : []),
];

/**
 * The chance that `tool` fails next. It starts from the tool's own rate and narrows three times: by whether the tool
 * has just failed, by the last call, and by the last two. `measured` is the plain count behind it.
 */
export function forecast(counts: Counts, { tools, failed }: RecentCalls, tool: string) {
  const own = counts.find("tool", tool);
  if (!own?.occurrences) return null;
  /**
   * The counts of context `erring[which]`, or for -1 of the context with no recent error. Only contexts with an error
   * are stored, so that one is what remains of `whole`.
   */
  const within = (whole: Pattern | undefined, erring: (Pattern | undefined)[], which: number): Seen => {
    const part = (field: keyof Seen) =>
      which >= 0
        ? (erring[which]?.[field] ?? 0)
        : (whole?.[field] ?? 0) - (failed ? sum(erring.map((one) => one?.[field] ?? 0)) : 0);
    return { errors: part("errors"), occurrences: part("occurrences") };
  };
  const [pair, triple] = [
    [...tools.slice(-1), tool],
    [...tools, tool],
  ];
  const justFailed = tools.some((recent, at) => recent === tool && failed?.[at]);
  const contexts = [
    { sequence: [tool], ...within(own, [counts.find("again", tool)], justFailed ? 0 : -1) },
    {
      sequence: pair,
      ...within(counts.find("bigram", ...pair), [counts.find("after1", ...pair)], failed?.at(-1) ? 0 : -1),
    },
    {
      sequence: triple,
      ...within(
        counts.find("trigram", ...triple),
        MASKS.map((mask) => counts.find("after2", ...triple, mask)),
        MASKS.indexOf(failureMask(failed ?? [])),
      ),
    },
  ].slice(0, tools.length + 1);
  const probability = contexts.reduce(
    (wider, { errors, occurrences }) => (errors + PRIOR_CALLS * wider) / (occurrences + PRIOR_CALLS),
    own.errors / own.occurrences,
  );
  const quoted = (least: number) => contexts.slice(1).findLast(({ occurrences }) => occurrences >= least);
  return {
    probability,
    measured: quoted(LEAST_QUOTED) ??
      quoted(1) ?? { sequence: [tool], errors: own.errors, occurrences: own.occurrences },
  };
}
