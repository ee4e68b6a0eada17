import { recordOutcomes } from "../calls/outcomes.ts";
import { recordRunSession } from "../dogfood/judging.ts";
import { DELIVERY_LOOP } from "../dogfood/terms.ts";
import { recordLessons } from "../learnings/store.ts";
import { clip, oneLine } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import type { JudgeKind, Scoring } from "../protocol/rubric.ts";
import { announce } from "../webhooks/outbox.ts";
import { proofIn } from "./machine/proving.ts";
import { originOf, type Run } from "./machine/state.ts";
import { summaryOf } from "./next.ts";
import { listingOf } from "./view.ts";

async function recordJudging(scope: Scope, run: Run): Promise<void> {
  const { id: runId, request, work, steps, createdAt, endedAt } = run;
  if (!work.scorings || endedAt === null) return;
  const { evidence, model } = work.scorings;
  const used = steps.find(
    ({ stage, status, details }) => stage === "dogfood" && status === "completed" && details.observedBy,
  );
  const session = {
    runId,
    runVerified: run.verdict?.verified ?? false,
    loopType: request.dogfood?.loopType ?? DELIVERY_LOOP,
    grantId: run.grant.id,
    ...originOf(run),
    startedAt: createdAt,
    endedAt,
    packetVersionUsed: request.dogfood?.packetVersionUsed,
    notes: request.saveSessionNote ? summaryOf(run) : undefined,
    timeToFirstUsefulOutput: used?.completedAt ? used.completedAt - createdAt : null,
  };
  const scorings: [JudgeKind, Scoring][] = model
    ? [
        ["model", model],
        ["evidence", evidence],
      ]
    : [["evidence", evidence]];
  await recordRunSession(scope, session, run.attempt, scorings);
  await recordLessons(
    scope,
    runId,
    work.lessons.map((lesson) => ({ ...lesson, author: run.grant.name })),
  );
  if (run.callSession === null) return;
  const succeeded = run.status === "completed" && proofIn(run)?.level !== "suspect";
  await recordOutcomes(scope, [{ sessionId: run.callSession, succeeded }]);
}

/**
 * Records an ended run's scores, lessons and outcome in D1 and queues its webhooks, so that no other feature ever has
 * to ask the run. Safe to repeat.
 */
export async function announceEnding(
  env: Env,
  scope: Scope,
  waitUntil: (work: Promise<unknown>) => void,
  run: Run,
): Promise<void> {
  await recordJudging(scope, run);
  await announce(env, scope, waitUntil, {
    id: `${run.id}-${run.version}`,
    type: `run.${run.status}`,
    text: `Waybill run ${run.id}: ${clip(oneLine(run.request.goal), 200)}\n${oneLine(summaryOf(run))}`,
    data: listingOf(run),
  });
}
