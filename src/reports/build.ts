import { sql } from "drizzle-orm";
import type { Judgement } from "../dogfood/sessions.ts";
import { standingOf } from "../dogfood/standing.ts";
import { failuresByKind, groupsOf, spendOf, timeSpent } from "../patterns/breakdown.ts";
import { isFiltered } from "../patterns/facets.ts";
import { retainedCalls, retainedCounts } from "../patterns/retained.ts";
import { groupBy } from "../platform/collections.ts";
import { mean, round } from "../platform/statistics.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Slice } from "../protocol/reports/breakdown.ts";
import type { Report } from "../protocol/reports/report.ts";
import { compare } from "./compare.ts";
import { findingsOf } from "./findings.ts";
import { fixedBefore, followUps, unfixed } from "./follow-ups.ts";
import { lossesIn } from "./losses.ts";

const MOST_FINDINGS = 5;

type Scored = Pick<Judgement, "sessionId" | "loopType" | "kind" | "judge" | "selfJudged" | "byPerson" | "overall"> & {
  startedAt: number;
};

/** Each loop's mean score by each kind of judge, in a span and in the one from `before` up to it. */
async function dogfoodScores(
  { db, workspace }: Scope,
  before: number,
  since: number,
  until: number,
): Promise<Report["dogfood"]> {
  const all =
    await db.all<Scored>(sql`SELECT j.sessionId, s.loopType, s.startedAt, j.kind, j.judge, j.selfJudged, j.byPerson, j.overall
    FROM dogfood_sessions s CROSS JOIN judgements j ON j.workspace = s.workspace AND j.sessionId = s.id
    WHERE s.workspace = ${workspace} AND s.startedAt >= ${before} AND s.startedAt < ${until} AND (s.status != 'abandoned' OR NOT j.selfJudged)
    ORDER BY j.judgedAt, j.rowid`);
  const standing = [...groupBy(all, ({ sessionId, kind }) => `${kind} ${sessionId}`).values()].flatMap(
    (own) => standingOf(own) ?? [],
  );
  const meanOf = (scored: Scored[]) => round(mean(scored.map(({ overall }) => Number(overall))));
  return [...groupBy(standing, ({ loopType, kind }) => `${kind} ${loopType}`).values()]
    .flatMap((own) => {
      const [now, then] = [
        own.filter(({ startedAt }) => startedAt >= since),
        own.filter(({ startedAt }) => startedAt < since),
      ];
      if (!now[0]) return [];
      return {
        loop: now[0].loopType,
        judge: now[0].kind,
        sessions: now.length,
        score: meanOf(now),
        before: then.length ? meanOf(then) : null,
      };
    })
    .sort((a, b) => a.score - b.score);
}

const countRuns = ({ db, workspace }: Scope, since: number, until: number) =>
  db.get<Report["runs"]>(sql`
    SELECT count(*) AS total, total(verified) AS verified, total(status = 'failed') AS failed, total(status = 'needs_attention') AS needsAttention
    FROM runs WHERE workspace = ${workspace} AND createdAt >= ${since} AND createdAt < ${until}`);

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
    findings: findingsOf(unfixed(losses, fixed), retained).slice(0, MOST_FINDINGS),
    followUps: followUps(fixed, losses, sessions),
    failures: failuresByKind(counts),
    time: timeSpent(retained),
    spend: spendOf(retained),
    groups: await groupsOf(scope, retained, slice.groupBy),
    ...compare(counts, earlier),
    // Dogfood sessions and runs have no repository, agent or model to be filtered by.
    dogfood: isFiltered(slice) ? [] : await dogfoodScores(scope, before, since, until),
    runs: await countRuns(scope, since, isFiltered(slice) ? since : until),
  };
}
