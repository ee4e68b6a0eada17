import { recordOutcomes } from "../calls/outcomes.ts";
import type { Scope } from "../platform/worker/database.ts";
import { type JudgeKind, overallOf, RUBRIC_VERSION, type Scoring } from "../protocol/rubric.ts";
import type { DogfoodSession, Judgement } from "./sessions.ts";
import { judgementsOf } from "./sessions.ts";
import { standingOf } from "./standing.ts";
import { judgements, sessions } from "./tables.ts";
import { termsOf } from "./terms.ts";

type NewJudgement = Scoring &
  Pick<Judgement, "id" | "kind" | "judgedAt"> &
  Partial<Pick<Judgement, "selfJudged" | "byPerson" | "notes" | "failureClasses">>;

export const insertJudgement = (
  { db, workspace }: Scope,
  session: Pick<DogfoodSession, "id" | "loopType" | "startedAt">,
  judgement: NewJudgement,
) =>
  db
    .insert(judgements)
    .values({
      ...judgement,
      workspace,
      sessionId: session.id,
      loopType: session.loopType,
      sessionStartedAt: session.startedAt,
      selfJudged: judgement.selfJudged ?? false,
      failureClasses: judgement.failureClasses ?? [],
      rubricVersion: RUBRIC_VERSION,
      overall: overallOf(judgement.scores),
    })
    .onConflictDoNothing();

export const sessionOfRun = (runId: string) => runId.replace("run_", "dogfood_");
export const runOfSession = (sessionId: string) => sessionId.replace("dogfood_", "run_");

type RunSession = Omit<typeof sessions.$inferInsert, "workspace" | "id" | "status"> & {
  runId: string;
  endedAt: number;
};

/** Stores a run's one dogfood session, with new judgements each time the run ends. Safe to repeat. */
export async function recordRunSession(
  scope: Scope,
  run: RunSession,
  attempt: number,
  scorings: [JudgeKind, Scoring][],
) {
  const { db, workspace } = scope;
  const session = { ...run, workspace, id: sessionOfRun(run.runId), status: "ended" as const, updatedAt: Date.now() };
  await db.batch([
    db
      .insert(sessions)
      .values(session)
      .onConflictDoUpdate({ target: [sessions.workspace, sessions.id], set: session }),
    ...scorings.map(([kind, scoring]) =>
      insertJudgement(scope, session, {
        ...scoring,
        kind,
        id: `${run.runId}.${attempt}.${kind}`,
        judgedAt: run.endedAt,
      }),
    ),
  ]);
}

/** Records for the miner whether a dogfood session, and its agent session, met its loop's score threshold. */
export async function recordScoreAsOutcome(scope: Scope, { id, callSession, loopType }: DogfoodSession): Promise<void> {
  const threshold = (await termsOf(scope)).loops.find(({ name }) => name === loopType)?.threshold;
  const overall = standingOf(await judgementsOf(scope, [id]))?.overall;
  if (!threshold || !overall) return;
  await recordOutcomes(
    scope,
    [id, callSession].flatMap((sessionId) => (sessionId ? [{ sessionId, succeeded: overall >= threshold }] : [])),
  );
}
