import { type Pattern, partsOf } from "../patterns/count.ts";
import type { Counts } from "../patterns/counts.ts";
import { mostErrors, outcomeLinks, recoveryOf, riskySequences, stuckLoops } from "../patterns/findings.ts";
import { isTelling } from "../patterns/signature.ts";
import { chanceOfAtLeast } from "../platform/statistics.ts";
import type { Report } from "../protocol/reports/report.ts";

const SHOWN = { errors: 6, others: 3 };
const BY_CHANCE = 0.05;

const volumeOf = ({ all }: Counts) => ({ calls: all.occurrences, errors: all.errors, sessions: all.sessions });

/** Whether an error's share of its tool's calls is higher in `high` than in `low`, by more than chance. */
function higherIn(high: Counts, low: Counts, error: Pattern): boolean {
  const parts = partsOf(error.key);
  const [calls, otherCalls] = [high, low].map(
    (counts) => counts.find("tool", parts[0] as string)?.occurrences ?? 0,
  ) as [number, number];
  return (
    chanceOfAtLeast(
      error.errors,
      calls,
      error.errors + (low.find("error", ...parts)?.errors ?? 0),
      calls + otherCalls,
    ) < BY_CHANCE
  );
}

/** What is new, worse and resolved between two spans' counts. Pure. */
export function compare(now: Counts, then: Counts) {
  const comparable = then.all.occurrences > 0;
  const trended = now
    .of("error")
    .filter(({ errors }) => errors >= 2)
    .sort(mostErrors)
    .map((error) => {
      const before = comparable ? (then.find("error", ...partsOf(error.key))?.errors ?? 0) : null;
      const trend: Report["errors"][number]["trend"] =
        before === null ? null : before === 0 ? "new" : higherIn(now, then, error) ? "worse" : "steady";
      // An error seen in many agent sessions outranks a burst in one, and a new or worse error outranks a steady one.
      const weight =
        Math.sqrt(error.errors * error.sessions) *
        (trend === "steady" ? 1 : 3) *
        (isTelling(partsOf(error.key)[1] ?? "") ? 1 : 0.1);
      return { error, before, trend, weight };
    })
    .sort((a, b) => b.weight - a.weight);
  const gone = then
    .of("error")
    .filter((error) => !now.find("error", ...partsOf(error.key)) && higherIn(then, now, error));
  const known = new Set(riskySequences(then, Infinity).map(({ sequence }) => sequence.join()));
  const risky = riskySequences(now, Infinity);
  return {
    volume: volumeOf(now),
    previous: comparable ? volumeOf(then) : null,
    errors: trended
      .slice(0, SHOWN.errors)
      .map(({ error, before, trend }) => ({ ...recoveryOf(now, error), trend, before })),
    resolved: gone
      .sort(mostErrors)
      .slice(0, SHOWN.others)
      .map(({ key, errors }) => {
        const [tool = "", error = ""] = partsOf(key);
        return { tool, error, before: errors };
      }),
    riskyCount: risky.length,
    riskySequences: risky.slice(0, SHOWN.others).map((one) => ({
      ...one,
      isNew: comparable ? !known.has(one.sequence.join()) : null,
    })),
    stuckLoops: stuckLoops(now, SHOWN.others),
    outcomes: outcomeLinks(now, SHOWN.others),
  };
}
