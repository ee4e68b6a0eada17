import { and, eq, gte, lt } from "drizzle-orm";
import { matchesFilter, resolveFilter } from "../calls/facets.ts";
import { meanScores, sessionGroups } from "../dogfood/scores.ts";
import { failuresByKind, groupsOf, spendOf, timeSpent } from "../patterns/breakdown.ts";
import { retainedCalls, retainedCounts } from "../patterns/retained.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { RunTotals, Slice } from "../protocol/reports/breakdown.ts";
import type { Report } from "../protocol/reports/report.ts";
import { runs } from "../runs/tables.ts";
import { RUN_TOTALS, runGroups } from "../runs/totals.ts";
import { compare } from "./compare.ts";
import { findingsOf, withSharedPolicies } from "./findings.ts";
import { fixedBefore, followUps, unfixed } from "./follow-ups.ts";
import { lossesIn } from "./losses.ts";

const MOST_FINDINGS = 5;

/** A span's dogfood scores, beside those from `before` up to it, and its runs. */
async function scoresAndRuns(scope: Scope, slice: Slice, before: number, since: number, until: number) {
  const filter = await resolveFilter(scope, slice);
  const inSpan = { filter, span: { since, until } };
  const started = and(
    eq(runs.workspace, scope.workspace),
    gte(runs.createdAt, since),
    lt(runs.createdAt, until),
    matchesFilter(runs, filter),
  );
  const earlier = await meanScores(scope, { filter, span: { since: before, until: since } });
  return {
    dogfood: (await meanScores(scope, inSpan)).map((now) => ({
      ...now,
      before: earlier.find(({ loop, judge }) => loop === now.loop && judge === now.judge)?.score ?? null,
    })),
    dogfoodGroups: await sessionGroups(scope, inSpan, slice.groupBy),
    runs: (await scope.db.select(RUN_TOTALS).from(runs).where(started).get()) as RunTotals,
    runGroups: await runGroups(scope, started, slice.groupBy),
  };
}

export async function buildReport(
  scope: Scope,
  period: Report["period"],
  since: number,
  until: number,
  slice: Slice = {},
): Promise<Report> {
  const before = since - (until - since);
  const { counts: earlier } = await retainedCalls(scope, { ...slice, since: before, until: since });
  const retained = await retainedCounts(scope, { ...slice, since, until });
  const { counts, coverage, sessions } = retained;
  const [losses, fixed] = [sessions.flatMap(lossesIn), await fixedBefore(scope, until, slice)];
  return {
    period,
    since,
    until,
    coverage,
    filter: slice,
    earliest: null,
    findings: withSharedPolicies(findingsOf(unfixed(losses, fixed), retained).slice(0, MOST_FINDINGS)),
    followUps: followUps(fixed, losses, sessions),
    failures: failuresByKind(counts),
    time: timeSpent(retained),
    spend: spendOf(retained),
    groups: await groupsOf(scope, retained, slice.groupBy),
    ...compare(counts, earlier),
    ...(await scoresAndRuns(scope, slice, before, since, until)),
  };
}
