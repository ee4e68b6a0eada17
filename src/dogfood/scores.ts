/** Mean scores of dogfood sessions: of each loop, and of each repository, agent, model or grant. */

import { count, sql } from "drizzle-orm";
import { FACET_COLUMNS, namedGroups } from "../calls/facets.ts";
import { groupBy } from "../platform/collections.ts";
import { mean, round } from "../platform/statistics.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Facet, MeanScore, SessionGroup } from "../protocol/reports/breakdown.ts";
import { type Judgement, type Selection, selected } from "./sessions.ts";
import { standingOf } from "./standing.ts";
import { sessions } from "./tables.ts";

/** With no span, a mean is of each loop's newest sessions. */
const SESSIONS_AVERAGED = 100;

type Scored = Pick<Judgement, "sessionId" | "loopType" | "kind" | "judge" | "selfJudged" | "byPerson" | "overall"> & {
  value: string | null;
};

function readJudgements(scope: Scope, selection: Selection, facet?: Facet) {
  const value = facet ? sessions[FACET_COLUMNS[facet]] : sql`NULL`;
  return scope.db.all<Scored>(sql`
    SELECT value, j.sessionId, j.loopType, j.kind, j.judge, j.selfJudged, j.byPerson, j.overall
    FROM (SELECT id, status, ${value} AS value, row_number() OVER (PARTITION BY ${value}, loopType ORDER BY startedAt DESC) AS place
      FROM ${sessions} WHERE ${selected(scope, selection)}) s
    CROSS JOIN judgements j ON j.workspace = ${scope.workspace} AND j.sessionId = s.id
    WHERE (s.status != 'abandoned' OR NOT j.selfJudged) AND place <= ${selection.span ? Number.MAX_SAFE_INTEGER : SESSIONS_AVERAGED}
    ORDER BY j.judgedAt, j.rowid`);
}

/** Each loop's mean score by each kind of judge, the lowest first. */
function meansOf(all: Scored[]): MeanScore[] {
  const standing = [...groupBy(all, ({ sessionId, kind }) => `${kind} ${sessionId}`).values()].flatMap(
    (own) => standingOf(own) ?? [],
  );
  return Array.from(groupBy(standing, ({ loopType, kind }) => `${kind} ${loopType}`).values(), (own) => {
    const { loopType: loop, kind: judge } = own[0] as Scored;
    return { loop, judge, sessions: own.length, score: round(mean(own.map(({ overall }) => Number(overall)))) };
  }).sort((a, b) => a.score - b.score);
}

export const meanScores = async (scope: Scope, selection: Selection) => meansOf(await readJudgements(scope, selection));

/** How many of the selected sessions have each stored value of a facet. */
export function countSessionsBy(scope: Scope, selection: Selection, facet: Facet) {
  const value = sessions[FACET_COLUMNS[facet]];
  return scope.db.select({ value, sessions: count() }).from(sessions).where(selected(scope, selection)).groupBy(value);
}

/** Null if no facet is given. */
export async function sessionGroups(scope: Scope, selection: Selection, facet?: Facet): Promise<SessionGroup[] | null> {
  if (!facet) return null;
  const [sizes, judged] = await Promise.all([
    countSessionsBy(scope, selection, facet),
    readJudgements(scope, selection, facet),
  ]);
  const byValue = groupBy(judged, ({ value }) => value ?? "");
  const groups = sizes.map((group) => ({ ...group, scores: meansOf(byValue.get(group.value ?? "") ?? []) }));
  return namedGroups(scope, facet, groups, (group) => group.sessions);
}
