/** Where failures, time and tokens go. Pure, but for the names of groups. */

import type { z } from "zod";
import { FACET_COLUMNS, namedGroups } from "../calls/facets.ts";
import { groupBy, memoized } from "../platform/collections.ts";
import { round, sum } from "../platform/statistics.ts";
import type { Scope } from "../platform/worker/database.ts";
import { perTokenType } from "../protocol/calls/record.ts";
import type { Cost, Facet, Failures, Group, Spend, TimeSpent } from "../protocol/reports/breakdown.ts";
import { LONGEST_GAP_MS, partsOf } from "./count.ts";
import type { Counts } from "./counts.ts";
import { mostCommon } from "./findings.ts";
import type { Retained, RetainedCall, RetainedSession, Used } from "./retained.ts";

const SHOWN = { failingTools: 4, tools: 8, models: 10, sessions: 3 };

export const failuresByKind = (counts: Counts): Failures[] =>
  counts
    .of("failed")
    .toSorted(mostCommon)
    .map(({ key, occurrences, successes }) => {
      const kind = partsOf(key)[0] as Failures["kind"];
      const tools = counts.extending("failedIn", kind).sort(mostCommon).slice(0, SHOWN.failingTools);
      return {
        kind,
        calls: occurrences,
        hidden: successes,
        tools: tools.map((one) => ({ tool: partsOf(one.key)[1] as string, calls: one.occurrences })),
      };
    });

export type TimedCall = RetainedCall & { ms: number | null };

/**
 * An agent session's calls, each with the time that is its own: parallel calls share theirs, and the first to begin
 * has it. A longer time or wait than `LONGEST_GAP_MS` counts as that, since the person has gone away.
 */
export const timed = memoized(({ calls }: RetainedSession): TimedCall[] => {
  let busyUntil = 0;
  return calls.map((call) => {
    const { at, durationMs } = call;
    const waitedMs = call.waitedMs && Math.min(call.waitedMs, LONGEST_GAP_MS);
    const own = durationMs && Math.max(0, at + durationMs - Math.max(at, busyUntil));
    busyUntil = Math.max(busyUntil, at + (durationMs ?? 0));
    return { ...call, waitedMs, ms: own === null ? waitedMs : Math.max(Math.min(own, LONGEST_GAP_MS), waitedMs ?? 0) };
  });
});

/** The sum of the values that were measured, or null if none was. */
export function measured(values: (number | null)[]): number | null {
  const known = values.filter((value) => value !== null);
  return known.length > 0 ? sum(known) : null;
}

const timeOf = (calls: TimedCall[]) => ({
  ms: measured(calls.map(({ ms }) => ms)),
  waitedMs: measured(calls.map(({ waitedMs }) => waitedMs)),
});

export function timeSpent({ sessions }: Retained): z.infer<typeof TimeSpent> {
  const calls = sessions.flatMap(timed);
  const tools = Array.from(
    groupBy(calls, ({ tool }) => tool),
    ([tool, own]) => ({ tool, calls: own.length, ...timeOf(own) }),
  );
  const slowest = tools.filter(({ ms }) => ms).sort((a, b) => (b.ms ?? 0) - (a.ms ?? 0));
  return { ...timeOf(calls), tools: slowest.slice(0, SHOWN.tools) };
}

function costOf(used: Used[]): Cost {
  const costUsd = measured(used.map((one) => one.costUsd));
  return {
    tokens: used.length > 0 ? perTokenType((type) => sum(used.map(({ tokens }) => tokens[type]))) : null,
    costUsd: costUsd && round(costUsd, 4),
  };
}

const dearest = (a: Cost, b: Cost) =>
  (b.costUsd ?? 0) - (a.costUsd ?? 0) || (b.tokens?.output ?? 0) - (a.tokens?.output ?? 0);

export function spendOf({ used, pricesDate }: Pick<Retained, "used" | "pricesDate">): Spend {
  const models = Array.from(
    groupBy(used, ({ model }) => model ?? ""),
    ([model, own]) => ({ model: model || null, ...costOf(own) }),
  );
  const sessions = Array.from(
    groupBy(used, ({ session }) => session),
    ([session, own]) => ({ session, ...costOf(own) }),
  );
  const [priced, unpriced] = [true, false].map((has) =>
    models
      .filter(({ costUsd }) => (costUsd !== null) === has)
      .sort(dearest)
      .slice(0, SHOWN.models),
  );
  return {
    ...costOf(used),
    pricesDate,
    models: [priced ?? [], unpriced ?? []].flat(),
    sessions: sessions.sort(dearest).slice(0, SHOWN.sessions),
  };
}

/** A window's totals for each value of a facet, the busiest first. Null if no facet is given. */
export async function groupsOf(
  scope: Scope,
  { sessions, used }: Retained,
  facet: Facet | undefined,
): Promise<Group[] | null> {
  if (!facet) return null;
  const column = FACET_COLUMNS[facet];
  const calls = groupBy(sessions.flatMap(timed), (call) => call[column] ?? "");
  const tokens = groupBy(used, (one) => one[column] ?? "");
  const groups = Array.from(new Set([...calls.keys(), ...tokens.keys()]), (value) => {
    const own = calls.get(value) ?? [];
    return {
      value,
      sessions: new Set(own.map(({ session }) => session)).size,
      calls: own.length,
      errors: own.filter(({ status }) => status === "error").length,
      refused: own.filter(({ status }) => status === "refused").length,
      ...timeOf(own),
      ...costOf(tokens.get(value) ?? []),
    };
  });
  return namedGroups<Group>(scope, facet, groups, (group) => group.calls);
}
