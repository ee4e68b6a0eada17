/** Reads what the regression gate decides on: sessions, their judgements, and failure cases. */

import { or, sql } from "drizzle-orm";
import { entriesOf, FACET_COLUMNS, type StoredFilter } from "../calls/facets.ts";
import { groupBy } from "../platform/collections.ts";
import { batchOf, type Scope } from "../platform/worker/database.ts";
import { JUDGE_KINDS } from "../protocol/rubric.ts";
import { IS_CLAIMED } from "./failures.ts";
import type { Cases, LoopEvidence } from "./regression.ts";
import { IDS_NAMED, type JudgedSession, type Question, seriesOf } from "./series.ts";
import { judgementsOf } from "./sessions.ts";
import { type Loop, termsOf } from "./terms.ts";

const SESSIONS_READ = 50;

const judgedBy = (kind: string, where: string) => `SELECT id FROM (SELECT DISTINCT s.id FROM judgements j
  CROSS JOIN dogfood_sessions s ON s.workspace = ?1 AND s.id = j.sessionId
  WHERE j.workspace = ?1 AND j.loopType = ?2 AND j.kind = '${kind}' AND j.overall IS NOT NULL AND ${where}
  ORDER BY j.sessionStartedAt DESC LIMIT ${SESSIONS_READ})`;

/**
 * Selects a loop's newest dogfood sessions, and the newest that each kind of judge has scored, up to the last of a
 * version. No number of sessions with no score, or with only their author's, pushes out those that another has judged.
 * It reads indexes backwards, and stops when it has enough. ?3 is the version, and ?4 the filter.
 */
function sessionsQuery(filter: StoredFilter): string {
  const matches = ["?4 IS NOT NULL", ...Object.keys(filter).map((column) => `+s.${column} IS ?4 ->> '${column}'`)].join(
    " AND ",
  );
  const ofLoop = `dogfood_sessions s WHERE workspace = ?1 AND loopType = ?2 AND ${matches}`;
  const asked = `${matches} AND j.sessionStartedAt <= coalesce(
    (SELECT max(startedAt) FROM ${ofLoop} AND ?3 IS NOT NULL AND packetVersionUsed = ?3), 1e16)`;
  return `SELECT id, loopType, startedAt, status, packetVersionUsed, ${Object.values(FACET_COLUMNS).join(", ")},
      (SELECT name FROM grants WHERE grants.id = grantId) AS author
    FROM dogfood_sessions WHERE workspace = ?1 AND id IN (
      SELECT id FROM (SELECT id FROM ${ofLoop} ORDER BY startedAt DESC LIMIT ${SESSIONS_READ})
      UNION ${JUDGE_KINDS.map((kind) => judgedBy(kind, asked)).join(" UNION ")}
      UNION ${judgedBy("caller", `NOT j.selfJudged AND ${asked}`)}
    ) AND +loopType = ?2 ORDER BY +startedAt DESC, rowid DESC`;
}

/** The sessions of a question, newest first. With a filter, the newest of all are read too, to be named as ignored. */
async function readSessions(scope: Scope, loops: Loop[], { version, filter = {} }: Question) {
  const groups = await batchOf<(Omit<JudgedSession, "judgements"> & { loopType: string })[]>(
    scope,
    (entriesOf(filter).length > 0 ? [filter, {}] : [{}]).map((one) => {
      const statement = scope.db.$client.prepare(sessionsQuery(one));
      return loops.map(({ name }) => statement.bind(scope.workspace, name, version ?? null, JSON.stringify(one)));
    }),
  );
  return [...new Map(groups.flat().map((one) => [one.id, one])).values()].sort((a, b) => b.startedAt - a.startedAt);
}

async function readCases({ db, workspace }: Scope, filter: StoredFilter = {}) {
  const differs = entriesOf(filter).map(([column, value]) => sql`nullif(s.${sql.raw(column)}, ${value}) IS NOT NULL`);
  const groups = await db.all<
    { loop: string; ids: string } & Record<"count" | "isClaimed" | "isFilteredOut", number> & Pick<Cases, "severity">
  >(sql`
    SELECT loop, severity, isClaimed, isFilteredOut, max(place) AS count, json_group_array(id) FILTER (WHERE place <= ${IDS_NAMED}) AS ids
    FROM (SELECT *, row_number() OVER (PARTITION BY loop, severity, isClaimed, isFilteredOut ORDER BY createdAt DESC) AS place
      FROM (SELECT s.loopType AS loop, severity, failure_cases.id, createdAt, failure_cases.status = 'fixed' AS isClaimed,
          ${or(...differs) ?? sql`false`} AS isFilteredOut
        FROM failure_cases CROSS JOIN dogfood_sessions s ON s.workspace = ${workspace} AND s.id = sessionId
        WHERE failure_cases.workspace = ${workspace} AND (failure_cases.status IN ('open', 'investigating') OR ${IS_CLAIMED})))
    GROUP BY loop, severity, isClaimed, isFilteredOut`);
  return groups.map(({ isClaimed, isFilteredOut, ids, ...group }): Cases & { loop: string } => ({
    ...group,
    isClaimed: Boolean(isClaimed),
    isFilteredOut: Boolean(isFilteredOut),
    ids: JSON.parse(ids),
  }));
}

export async function readEvidence(scope: Scope, question: Question = {}): Promise<LoopEvidence[]> {
  const { loops } = await termsOf(scope);
  const [sessions, cases] = await Promise.all([
    readSessions(scope, loops, question),
    readCases(scope, question.filter),
  ]);
  const ids = sessions.map(({ id }) => id);
  const judgements = groupBy(await judgementsOf(scope, ids), ({ sessionId }) => sessionId);
  return loops.map((loop) => {
    const own = sessions
      .filter(({ loopType }) => loopType === loop.name)
      .map((session) => ({ ...session, judgements: judgements.get(session.id) ?? [] }));
    return { loop, ...seriesOf(loop, own, question), cases: cases.filter((group) => group.loop === loop.name) };
  });
}
