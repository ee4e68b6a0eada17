import { and, eq, inArray } from "drizzle-orm";
import type { Scope } from "../platform/worker/database.ts";
import { JUDGE_KINDS, RUBRIC_VERSION } from "../protocol/rubric.ts";
import { decideRegressionGate, SESSIONS_READ, type Series } from "./regression.ts";
import { failureCases } from "./tables.ts";
import { termsOf } from "./terms.ts";

/**
 * Selects the newest judgement of one kind for each of a loop's latest dogfood sessions. It reads an index backwards,
 * so that older history costs nothing.
 */
const SERIES = `SELECT j.sessionId, j.sessionStartedAt AS startedAt, j.overall, j.scores FROM judgements j
  CROSS JOIN dogfood_sessions s ON s.workspace = j.workspace AND s.id = j.sessionId AND s.status != 'abandoned'
  WHERE j.workspace = ?1 AND j.loopType = ?2 AND j.kind = ?3 AND j.sessionStartedAt < ?4
    AND j.rubricVersion = ${RUBRIC_VERSION} AND j.rowid = (
      SELECT rowid FROM judgements INDEXED BY judgements_session
      WHERE workspace = ?1 AND sessionId = j.sessionId AND kind = ?3 AND overall IS NOT NULL
      ORDER BY judgedAt DESC, rowid DESC LIMIT 1)
  ORDER BY j.sessionStartedAt DESC, j.judgedAt DESC LIMIT ${SESSIONS_READ}`;

export async function readSeries(
  { db, workspace }: Scope,
  loops: string[],
  before = Number.MAX_SAFE_INTEGER,
): Promise<Series[]> {
  const wanted = loops.flatMap((loop) => JUDGE_KINDS.map((judge) => ({ loop, judge })));
  const statement = db.$client.prepare(SERIES);
  const answers = await db.$client.batch<{ sessionId: string; startedAt: number; overall: number; scores: string }>(
    wanted.map(({ loop, judge }) => statement.bind(workspace, loop, judge, before)),
  );
  return wanted.map((series, at) => ({
    ...series,
    points: (answers[at]?.results ?? []).map((row) => ({ ...row, scores: JSON.parse(row.scores) })),
  }));
}

export async function readRegressionGate(scope: Scope) {
  const loops = (await termsOf(scope)).loops.flatMap(({ name, threshold }) =>
    threshold === null ? [] : [{ name, threshold }],
  );
  const unresolved = and(
    eq(failureCases.workspace, scope.workspace),
    inArray(failureCases.status, ["open", "investigating"]),
  );
  const [series, openFailureCount] = await Promise.all([
    readSeries(
      scope,
      loops.map(({ name }) => name),
    ),
    scope.db.$count(failureCases, unresolved),
  ]);
  const gate = decideRegressionGate(loops, series);
  const latest = (loop: string) => gate.details[loop]?.latestScore ?? null;
  return {
    weeklyResetScore: latest("weekly_reset"),
    preDelegationScore: latest("pre_delegation"),
    companySearchScore: latest("company_search"),
    ...gate,
    openFailureCount,
  };
}
