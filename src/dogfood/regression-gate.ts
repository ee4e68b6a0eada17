import { sql } from "drizzle-orm";
import { groupBy } from "../platform/collections.ts";
import { sum } from "../platform/statistics.ts";
import { batchOf, type Scope } from "../platform/worker/database.ts";
import { JUDGE_KINDS } from "../protocol/rubric.ts";
import { IS_CLAIMED } from "./failures.ts";
import { type Cases, decideRegressionGate, type LoopEvidence } from "./regression.ts";
import { IDS_NAMED, type JudgedSession, type Question, seriesOf } from "./series.ts";
import { judgementsOf } from "./sessions.ts";
import { termsOf } from "./terms.ts";

const SESSIONS_READ = 50;

const judgedBy = (kind: string, where: string) => `SELECT id FROM (SELECT DISTINCT s.id FROM judgements j
  CROSS JOIN dogfood_sessions s ON s.workspace = ?1 AND s.id = j.sessionId
  WHERE j.workspace = ?1 AND j.loopType = ?2 AND j.kind = '${kind}' AND j.overall IS NOT NULL AND ${where}
  ORDER BY j.sessionStartedAt DESC LIMIT ${SESSIONS_READ})`;

/**
 * Selects a loop's newest dogfood sessions, and the newest that each kind of judge has scored, up to the last of a
 * version. No number of sessions with no score, or with only their author's, pushes out those that another has judged.
 * It reads indexes backwards, so that older history costs nothing.
 */
const UP_TO_VERSION = `j.sessionStartedAt <= coalesce((SELECT max(startedAt) FROM dogfood_sessions
  WHERE ?3 IS NOT NULL AND workspace = ?1 AND loopType = ?2 AND packetVersionUsed = ?3), 1e16)`;
const SESSIONS = `SELECT id, loopType, startedAt, status, packetVersionUsed FROM dogfood_sessions WHERE workspace = ?1 AND id IN (
  SELECT id FROM (SELECT id FROM dogfood_sessions WHERE workspace = ?1 AND loopType = ?2 ORDER BY startedAt DESC LIMIT ${SESSIONS_READ})
  UNION ${JUDGE_KINDS.map((kind) => judgedBy(kind, UP_TO_VERSION)).join(" UNION ")}
  UNION ${judgedBy("caller", `NOT j.selfJudged AND ${UP_TO_VERSION}`)}
) AND +loopType = ?2 ORDER BY +startedAt DESC, rowid DESC`;

const readCases = ({ db, workspace }: Scope) =>
  db.all<{ loop: string; severity: Cases["severity"]; isClaimed: number; count: number; ids: string }>(sql`
    SELECT loop, severity, isClaimed, max(place) AS count, json_group_array(id) FILTER (WHERE place <= ${IDS_NAMED}) AS ids
    FROM (SELECT s.loopType AS loop, severity, failure_cases.id, failure_cases.status = 'fixed' AS isClaimed,
        row_number() OVER (PARTITION BY s.loopType, severity, failure_cases.status = 'fixed' ORDER BY createdAt DESC) AS place
      FROM failure_cases CROSS JOIN dogfood_sessions s ON s.workspace = ${workspace} AND s.id = sessionId
      WHERE failure_cases.workspace = ${workspace} AND (failure_cases.status IN ('open', 'investigating') OR ${IS_CLAIMED}))
    GROUP BY loop, severity, isClaimed`);

export async function readEvidence(scope: Scope, question: Question = {}): Promise<LoopEvidence[]> {
  const { loops } = await termsOf(scope);
  const statement = scope.db.$client.prepare(SESSIONS);
  const [[sessions], cases] = await Promise.all([
    batchOf<[Omit<JudgedSession, "judgements"> & { loopType: string }]>(scope, [
      loops.map(({ name }) => statement.bind(scope.workspace, name, question.version ?? null)),
    ]),
    readCases(scope),
  ]);
  const ids = sessions.map(({ id }) => id);
  const judgements = groupBy(await judgementsOf(scope, ids), ({ sessionId }) => sessionId);
  return loops.map((loop) => {
    const own = sessions
      .filter(({ loopType }) => loopType === loop.name)
      .map((session) => ({ ...session, judgements: judgements.get(session.id) ?? [] }));
    return {
      loop,
      ...seriesOf(loop, own, question),
      cases: cases
        .filter((group) => group.loop === loop.name)
        .map((group) => ({ ...group, isClaimed: Boolean(group.isClaimed), ids: JSON.parse(group.ids) })),
    };
  });
}

export async function readRegressionGate(scope: Scope, question?: Question) {
  const evidence = await readEvidence(scope, question);
  const gate = decideRegressionGate(evidence);
  const latest = (loop: string) => gate.details[loop]?.latestScore ?? null;
  return {
    weeklyResetScore: latest("weekly_reset"),
    preDelegationScore: latest("pre_delegation"),
    companySearchScore: latest("company_search"),
    ...gate,
    openFailureCount: sum(
      evidence.flatMap(({ cases }) => cases.map(({ isClaimed, count }) => (isClaimed ? 0 : count))),
    ),
  };
}
