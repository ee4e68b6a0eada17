import { and, count, desc, eq, exists, inArray, sql } from "drizzle-orm";
import { FACET_COLUMNS, matchesFilter, namedGroups, type StoredFilter } from "../calls/facets.ts";
import { sum } from "../platform/statistics.ts";
import { clip } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Facet } from "../protocol/reports/breakdown.ts";
import { SEVERITIES } from "../protocol/rubric.ts";
import { type CaseStatus, fixesOf, selectCases } from "./failures.ts";
import { failureCases, sessions } from "./tables.ts";

const CASES_SHOWN = 50;
const FIXES_SHOWN = 3;

interface Query {
  status?: CaseStatus;
  offset?: number;
  /** A case has the repository, agent, model and grant of its dogfood session. */
  filter: StoredFilter;
  groupBy?: Facet;
}

const OWN_SESSION = and(eq(sessions.workspace, failureCases.workspace), eq(sessions.id, failureCases.sessionId));
const TOTALS = { count: count(), critical: sql<number>`sum(severity = 'critical')` };

function matching({ db, workspace }: Scope, { status, filter }: Query) {
  const faceted = matchesFilter(sessions, filter);
  return and(
    eq(failureCases.workspace, workspace),
    inArray(failureCases.status, status ? [status] : ["open", "investigating"]),
    faceted && exists(db.select({ id: sessions.id }).from(sessions).where(and(OWN_SESSION, faceted))),
  );
}

async function caseGroups(scope: Scope, query: Query) {
  if (!query.groupBy) return null;
  const value = sessions[FACET_COLUMNS[query.groupBy]];
  const groups = await scope.db
    .select({ value, ...TOTALS })
    .from(failureCases)
    .leftJoin(sessions, OWN_SESSION)
    .where(matching(scope, query))
    .groupBy(value);
  return namedGroups(scope, query.groupBy, groups, (group) => group.count);
}

/** Lists failure cases by layer, the most severe first. With no status, lists those open or being investigated. */
export async function triage(scope: Scope, query: Query) {
  const { db } = scope;
  const { status, offset = 0 } = query;
  const match = matching(scope, query);
  const gravity = sql`instr(${SEVERITIES.join()}, ${failureCases.severity})`;
  const [layerSummary, cases] = await db.batch([
    db
      .select({ layer: failureCases.systemLayer, ...TOTALS })
      .from(failureCases)
      .where(match)
      .groupBy(failureCases.systemLayer)
      .orderBy(desc(count())),
    selectCases(scope)
      .where(match)
      .orderBy(desc(gravity), desc(failureCases.createdAt), failureCases.id)
      .limit(CASES_SHOWN)
      .offset(offset),
  ]);
  const attempts = await fixesOf(
    scope,
    cases.map(({ id }) => id),
  );
  const fixes = (id: string) =>
    attempts
      .filter(({ caseId }) => caseId === id)
      .slice(0, FIXES_SHOWN)
      .map(({ id, description, status, evidence }) => ({
        attemptId: id,
        description: clip(description, 200),
        status,
        evidence,
      }));
  const inLayer = (layer: string) =>
    cases
      .filter(({ systemLayer }) => systemLayer === layer)
      .map(({ workspace: _, id, ...rest }) => ({ caseId: id, ...rest, fixes: fixes(id) }));
  const totalCases = sum(layerSummary.map((layer) => layer.count));
  return {
    status: status ?? "open, investigating",
    totalCases,
    nextOffset: offset + CASES_SHOWN < totalCases ? offset + CASES_SHOWN : null,
    byLayer: Object.fromEntries(layerSummary.map(({ layer }) => [layer, inLayer(layer)])),
    layerSummary,
    groups: await caseGroups(scope, query),
  };
}
