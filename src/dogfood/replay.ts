/** What the proof of a fix shows, and whether it was observed or is only somebody's word. */

import { and, desc, eq, gt } from "drizzle-orm";
import { z } from "zod";
import { Problem } from "../platform/errors.ts";
import { name, quantity } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { DIMENSIONS } from "../protocol/rubric.ts";
import { sessionOfRun } from "./judging.ts";
import { type DogfoodSession, findDogfoodSession, type Judgement, judgementsOf } from "./sessions.ts";
import { countedOf, standingOf, withoutInterested } from "./standing.ts";
import { type failureCases, fixAttempts, sessions } from "./tables.ts";
import { type Loop, termsOf } from "./terms.ts";

export const ReplayProof = z.object({
  priorScore: quantity.optional(),
  newScore: quantity.optional(),
  improved: z.boolean().optional(),
  sessionId: name.optional(),
  runId: name.optional(),
});
type ReplayProof = z.infer<typeof ReplayProof>;
type Case = typeof failureCases.$inferSelect;

export interface Shown
  extends Pick<typeof fixAttempts.$inferSelect, "status" | "evidence" | "priorScore" | "newScore" | "proofSessionId"> {
  /** A sentence on what it shows. The contract's `verified` is also the status of a mere claim. */
  summary: string;
}

const BEST_SCORE = 5;
const claimed = (why: string) =>
  ({ status: "verified", evidence: "claimed", summary: `Claimed, not verified: ${why}` }) as const;

/** A proof as its caller claims it. It takes two scores that rise: `improved: true` alone shows nothing. */
function weighClaim({ priorScore, newScore, improved }: ReplayProof): Shown {
  const rose = priorScore !== undefined && newScore !== undefined && newScore > priorScore;
  const scores = { priorScore: priorScore ?? null, newScore: newScore ?? null, proofSessionId: null };
  if (!rose || improved === false)
    return { ...scores, status: "proposed", evidence: "claimed", summary: "Proposed: no improvement was shown." };
  return {
    ...scores,
    ...claimed("the scores are your own word. To verify it, name a later judged sessionId in replayProof."),
  };
}

const refusal = ({ runId, sessionId }: ReplayProof, why: string) =>
  new Problem("invalid", `replayProof: ${runId ?? sessionId} ${why}.`);

/** The newest replay that was seen to fail, of those that began after a time. */
const failedReplay = ({ db, workspace }: Scope, failure: Case, since: number) =>
  db
    .select({ id: sessions.id })
    .from(fixAttempts)
    .innerJoin(sessions, and(eq(sessions.workspace, workspace), eq(sessions.id, fixAttempts.proofSessionId)))
    .where(
      and(
        eq(fixAttempts.workspace, workspace),
        eq(fixAttempts.caseId, failure.id),
        eq(fixAttempts.status, "proposed"),
        eq(fixAttempts.evidence, "observed"),
        gt(sessions.startedAt, since),
      ),
    )
    .orderBy(desc(sessions.startedAt))
    .get();

/** The dogfood session that a proof names. Throws if that cannot be a replay of the failure. */
async function replayOf(scope: Scope, failure: Case, before: DogfoodSession, proof: ReplayProof) {
  const { runId, sessionId = "" } = proof;
  const after = await findDogfoodSession(scope, runId ? sessionOfRun(runId) : sessionId).catch((error) => {
    throw runId && error instanceof Problem ? refusal(proof, "is not a run that has ended") : error;
  });
  const isLater = runId
    ? (after.endedAt ?? 0) >= failure.createdAt
    : after.id !== before.id && after.startedAt >= before.startedAt;
  if (!isLater) throw refusal(proof, "is not later than the failure");
  if (before.repo && after.repo && after.repo !== before.repo)
    throw refusal(proof, `is of ${after.repo}, and the failure of ${before.repo}`);
  if (!runId && after.loopType !== before.loopType)
    throw refusal(proof, `is not of the failure's loop, ${before.loopType}`);
  // A run that was resumed is as late as its end.
  const failed = await failedReplay(scope, failure, (after.runId && after.endedAt) || after.startedAt);
  if (failed) throw refusal(proof, `is older than ${failed.id}, a replay that failed. Replay it again`);
  return after;
}

/** The judgements of a failure and of its replay that can be compared, which are by one kind of judge. */
function comparable(scored: Judgement[], failure: Case, replayId: string, fixers: string[]) {
  const earlier = scored.filter(
    ({ sessionId, judgedAt }) =>
      sessionId === failure.sessionId && (sessionId !== replayId || judgedAt < failure.createdAt),
  );
  const priorBy = (kind: string) =>
    standingOf(withoutInterested(earlier, ({ judge }) => fixers.includes(judge)).filter((one) => one.kind === kind));
  const later = scored.filter(({ sessionId }) => sessionId === replayId);
  const current = standingOf(later.filter(({ kind }) => priorBy(kind))) ?? standingOf(later);
  return {
    prior: current && priorBy(current.kind),
    current,
    byCallers: countedOf(later.filter(({ kind }) => kind === "caller")),
  };
}

/** Why a replay's scores are not somebody else's. Null if they are. */
function whyOwnWord(byCallers: Judgement[], fixers: string[], { id }: DogfoodSession): string | null {
  if (byCallers.some(({ byPerson, selfJudged, judge }) => byPerson || !(selfJudged || fixers.includes(judge))))
    return null;
  const stakes = byCallers.map(
    ({ judge, selfJudged }) => `${judge} (${selfJudged ? "its author" : "who has recorded a fix for this case"})`,
  );
  const why =
    stakes.length > 0
      ? `the replay is scored only by ${stakes.join(" and ")}`
      : "a run shows that its checks pass, and not that this failure is gone";
  return `${why}. Have a person or another token judge ${id}, then record the fix again.`;
}

/** Why a session may be other work than a replay of the failure. Null if nothing says so. */
function whyUnrelated(failure: Case, before: DogfoodSession, after: DogfoodSession): string | null {
  if (after.startedAt < failure.createdAt && after.id !== before.id)
    return "the replay began before the case was opened. Replay it again.";
  if (after.loopType !== before.loopType)
    return `the run is not of the failure's loop. Start one with dogfood.loopType "${before.loopType}".`;
  return before.repo && !after.repo ? `the replay names no repository. Start one with repo "${before.repo}".` : null;
}

/** Says which of some scores is under a loop's threshold or floors. Undefined if none is. */
const shortfallIn = (judgements: Judgement[], { threshold, floors }: Loop) =>
  judgements.flatMap(({ overall, scores, judge }) => [
    ...(Number(overall) < (threshold ?? 0)
      ? [`score of ${overall} from ${judge} is still under the threshold of ${threshold}`]
      : []),
    ...DIMENSIONS.filter((name) => (scores[name] ?? BEST_SCORE) < (floors[name] ?? 0)).map(
      (name) => `${name} of ${scores[name]} from ${judge} is still under the floor of ${floors[name]}`,
    ),
  ])[0];

/** `fixers` are the grants that have recorded a fix for the case, the present caller among them. */
export async function weighProof(scope: Scope, failure: Case, proof: ReplayProof, fixers: string[]): Promise<Shown> {
  if (!proof.sessionId && !proof.runId) return weighClaim(proof);
  const before = await findDogfoodSession(scope, failure.sessionId);
  const after = await replayOf(scope, failure, before, proof);
  const scored = (await judgementsOf(scope, [before.id, after.id])).filter(({ overall }) => overall !== null);
  const { prior, current, byCallers } = comparable(scored, failure, after.id, fixers);
  const [priorScore, newScore] = [prior?.overall ?? null, current?.overall ?? null];
  if (!proof.runId && priorScore === null) {
    const unscored = [before, after].filter(
      ({ id }) => !scored.some((one) => one.sessionId === id && one.kind === "caller"),
    );
    const how = `Score ${unscored.map(({ id }) => id).join(" and ")} with judge_session`;
    throw refusal(proof, `and ${before.id} must both be judged, by the same kind of judge. ${how}`);
  }

  const loop = (await termsOf(scope)).loops.find(({ name }) => name === before.loopType);
  const isGuarded = loop?.independent || loop?.blockOn;
  // An agent's own score does not answer another's. Nor does it, or work that the agent picked, lift a block.
  const answersAnother = !proof.runId && current?.kind === "caller" && prior?.judge !== current.judge;
  const doubt =
    (isGuarded && whyUnrelated(failure, before, after)) ||
    ((isGuarded || answersAnother) && whyOwnWord(byCallers, fixers, after));
  const shown = { evidence: doubt ? "claimed" : "observed", priorScore, newScore, proofSessionId: after.id } as const;

  if (after.runId && !after.runVerified)
    return { ...shown, status: "proposed", summary: `Proposed: ${after.runId} is not verified.` };
  if (!proof.runId && Number(newScore) <= Number(priorScore) && newScore !== BEST_SCORE) {
    const scores = `the replay has ${newScore}, and the failure ${priorScore}. If that is too high, have ${before.id} judged again`;
    return { ...shown, status: "proposed", summary: `Proposed: no improvement was shown: ${scores}.` };
  }
  if (doubt) return { ...shown, ...claimed(doubt) };
  const short = loop && shortfallIn(byCallers, loop);
  if (short && isGuarded)
    return {
      ...shown,
      status: "proposed",
      summary: `Proposed: the replay's ${short}. Mend that, and replay it again.`,
    };
  return { ...shown, status: "verified", summary: `Verified by the replay${short ? `, though its ${short}` : ""}.` };
}
