import { and, desc, eq, gte, inArray, lt, sql } from "drizzle-orm";
import { matchesFilter, type StoredFilter } from "../calls/facets.ts";
import { callsDuring } from "../calls/queries.ts";
import { Problem } from "../platform/errors.ts";
import type { Scope } from "../platform/worker/database.ts";
import { pageByTime } from "../platform/worker/paging.ts";
import { standingOf } from "./standing.ts";
import { judgements, observations, sessions } from "./tables.ts";

export type DogfoodSession = typeof sessions.$inferSelect;
export type Judgement = typeof judgements.$inferSelect;

const ABANDONED_AFTER_MS = 24 * 3_600_000;

const sessionWith = (workspace: string, id: string) => and(eq(sessions.workspace, workspace), eq(sessions.id, id));

const unknownSession = (id: string) =>
  new Problem("not_found", `There is no dogfood session "${id}". get_dogfood_sessions lists them.`);

export async function findDogfoodSession({ db, workspace }: Scope, id: string): Promise<DogfoodSession> {
  const session = await db.select().from(sessions).where(sessionWith(workspace, id)).get();
  if (!session) throw unknownSession(id);
  return session;
}

type Closing = Partial<
  Pick<DogfoodSession, "notes" | "timeToFirstUsefulOutput" | "delegationSucceeded" | "packetExported">
>;

/** Ends a dogfood session. Ending it again keeps the first end time, and every field that is not given again. */
export async function endDogfoodSession({ db, workspace }: Scope, id: string, given: Closing): Promise<number> {
  const ended = await db
    .update(sessions)
    .set({
      ...given,
      status: "ended",
      updatedAt: Date.now(),
      endedAt: sql`coalesce(${sessions.endedAt}, ${Date.now()})`,
    })
    .where(sessionWith(workspace, id))
    .returning({ endedAt: sessions.endedAt })
    .get();
  if (!ended?.endedAt) throw unknownSession(id);
  return ended.endedAt;
}

export async function abandonStaleSessions({ db, workspace }: Scope, now: number): Promise<void> {
  await db
    .update(sessions)
    .set({ status: "abandoned" })
    .where(
      and(eq(sessions.workspace, workspace), sql`status = 'open'`, lt(sessions.startedAt, now - ABANDONED_AFTER_MS)),
    );
}

/** The judgements of these dogfood sessions, oldest first. */
export const judgementsOf = ({ db, workspace }: Scope, sessionIds: string[]) =>
  db
    .select()
    .from(judgements)
    .where(
      and(
        eq(judgements.workspace, workspace),
        inArray(judgements.sessionId, sql`(SELECT value FROM json_each(${JSON.stringify(sessionIds)}))`),
      ),
    )
    .orderBy(judgements.judgedAt, sql`rowid`);

function describe({ id, workspace: _, grantId: __, callSession: ___, ...session }: DogfoodSession, all: Judgement[]) {
  const latest = standingOf(all.filter(({ sessionId }) => sessionId === id));
  const judgeScore = latest && {
    overall: latest.overall,
    ...latest.scores,
    failureClasses: latest.failureClasses,
    kind: latest.kind,
    selfJudged: latest.selfJudged,
  };
  return { sessionId: id, ...session, judgeScore: judgeScore ?? null };
}

export interface Selection {
  filter: StoredFilter;
  loopType?: string;
  span?: { since: number; until: number };
}

/** The condition that a dogfood session is in a selection. */
export const selected = ({ workspace }: Scope, { filter, loopType, span }: Selection) =>
  and(
    eq(sessions.workspace, workspace),
    matchesFilter(sessions, filter),
    loopType ? eq(sessions.loopType, loopType) : undefined,
    span && and(gte(sessions.startedAt, span.since), lt(sessions.startedAt, span.until)),
  );

export async function listDogfoodSessions(
  scope: Scope,
  { limit, before, ...selection }: Selection & { limit: number; before?: number },
) {
  const read = (only: { limit: number; at?: number }) =>
    scope.db
      .select()
      .from(sessions)
      .where(
        and(
          selected(scope, selection),
          before === undefined ? undefined : lt(sessions.startedAt, before),
          only.at === undefined ? undefined : eq(sessions.startedAt, only.at),
        ),
      )
      .orderBy(desc(sessions.startedAt), sql`rowid DESC`)
      .limit(only.limit);
  const found = await pageByTime<DogfoodSession>(limit, ({ startedAt }) => startedAt, read);
  const judged = await judgementsOf(
    scope,
    found.map(({ id }) => id),
  );
  return found.map((session) => describe(session, judged));
}

export async function wholeSession(scope: Scope, id: string, callOffset = 0) {
  const { db, workspace } = scope;
  const session = await findDogfoodSession(scope, id);
  const { grantId, startedAt, endedAt, runId } = session;
  const until = endedAt ?? startedAt + ABANDONED_AFTER_MS;
  const [judged, observed, calls] = await Promise.all([
    judgementsOf(scope, [id]),
    db
      .select()
      .from(observations)
      .where(and(eq(observations.workspace, workspace), eq(observations.sessionId, id)))
      .orderBy(observations.at),
    callsDuring(scope, { grantId, from: startedAt, until, session: runId ?? id }, callOffset),
  ]);
  const ofKind = (kind: string) =>
    observed.filter((row) => row.kind === kind).map(({ id, at, details }) => ({ id, at, ...details }));
  return {
    ...describe(session, judged),
    ...calls,
    corrections: ofKind("correction"),
    repeatedQuestions: ofKind("question"),
    ratings: ofKind("rating"),
    judgements: judged.map(
      ({ workspace: _, sessionId: __, loopType: ___, sessionStartedAt: ____, ...judgement }) => judgement,
    ),
  };
}
