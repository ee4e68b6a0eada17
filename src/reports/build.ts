import { sql } from "drizzle-orm";
import { retainedCounts } from "../patterns/counts.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Report } from "../protocol/reports/report.ts";
import { compare } from "./compare.ts";

export async function buildReport(
  scope: Scope,
  period: Report["period"],
  since: number,
  until: number,
): Promise<Report> {
  const { db, workspace } = scope;
  const before = since - (until - since);
  const { counts, coverage } = await retainedCounts(scope, { since, until });
  const earlier = await retainedCounts(scope, { since: before, until: since });
  const dogfood = await db.all<Report["dogfood"][number]>(sql`
    SELECT loop, judge, count(*) FILTER (WHERE current) AS sessions, round(avg(overall) FILTER (WHERE current), 2) AS score,
      round(avg(overall) FILTER (WHERE NOT current), 2) AS "before"
    FROM (SELECT s.loopType AS loop, j.kind AS judge, s.startedAt >= ${since} AS "current", j.overall, max(j.judgedAt)
      FROM dogfood_sessions s CROSS JOIN judgements j ON j.workspace = s.workspace AND j.sessionId = s.id AND j.overall IS NOT NULL
      WHERE s.workspace = ${workspace} AND s.startedAt >= ${before} AND s.startedAt < ${until} AND s.status != 'abandoned'
      GROUP BY s.id, j.kind)
    GROUP BY loop, judge HAVING sessions > 0 ORDER BY score`);
  const runs = await db.get<Report["runs"]>(sql`
    SELECT count(*) AS total, total(verified) AS verified, total(status = 'failed') AS failed, total(status = 'needs_attention') AS needsAttention
    FROM runs WHERE workspace = ${workspace} AND createdAt >= ${since} AND createdAt < ${until}`);
  return { period, since, until, coverage, ...compare(counts, earlier.counts), dogfood, runs };
}
