/** What the proof of a fix shows, and whether it was observed or is only somebody's word. */

import { z } from "zod";
import { Problem } from "../platform/errors.ts";
import { name, quantity } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import { sessionOfRun } from "./judging.ts";
import { type DogfoodSession, findDogfoodSession, type Judgement, judgementsOf } from "./sessions.ts";
import { standingOf } from "./standing.ts";
import type { failureCases, fixAttempts } from "./tables.ts";
import { termsOf } from "./terms.ts";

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

const NOT_IMPROVED = { status: "proposed", summary: "Proposed: no improvement was shown." } as const;
const claimed = (why: string) =>
  ({ status: "verified", evidence: "claimed", summary: `Claimed, not verified: ${why}` }) as const;

/** A proof as its caller claims it. It takes two scores that rise: `improved: true` alone shows nothing. */
function weighClaim({ priorScore, newScore, improved }: ReplayProof): Shown {
  const rose = priorScore !== undefined && newScore !== undefined && newScore > priorScore;
  const scores = { priorScore: priorScore ?? null, newScore: newScore ?? null, proofSessionId: null };
  if (!rose || improved === false) return { ...scores, ...NOT_IMPROVED, evidence: "claimed" };
  return {
    ...scores,
    ...claimed("the scores are your own word. To verify it, name a later judged sessionId in replayProof."),
  };
}

const refusal = ({ runId, sessionId }: ReplayProof, why: string) =>
  new Problem("invalid", `replayProof: ${runId ?? sessionId} ${why}.`);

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
  return after;
}

/** The judgements of a failure and of its replay that can be compared: by one kind of judge, a caller if possible. */
function comparable(scored: Judgement[], failure: Case, replayId: string) {
  const priorBy = (kind: string) =>
    standingOf(
      scored.filter(
        (judged) =>
          judged.sessionId === failure.sessionId &&
          judged.kind === kind &&
          (failure.sessionId !== replayId || judged.judgedAt < failure.createdAt),
      ),
    );
  const later = scored.filter(({ sessionId }) => sessionId === replayId);
  const current = standingOf(later.filter(({ kind }) => priorBy(kind))) ?? standingOf(later);
  return {
    prior: current && priorBy(current.kind),
    current,
    byCaller: standingOf(later.filter(({ kind }) => kind === "caller")),
  };
}

/** `fixers` are the grants that have recorded a fix for the case, the present caller among them. */
export async function weighProof(scope: Scope, failure: Case, proof: ReplayProof, fixers: string[]): Promise<Shown> {
  if (!proof.sessionId && !proof.runId) return weighClaim(proof);
  const before = await findDogfoodSession(scope, failure.sessionId);
  const after = await replayOf(scope, failure, before, proof);
  const scored = (await judgementsOf(scope, [before.id, after.id])).filter(({ overall }) => overall !== null);
  const { prior, current, byCaller } = comparable(scored, failure, after.id);
  const [priorScore, newScore] = [prior?.overall ?? null, current?.overall ?? null];
  if (!proof.runId && priorScore === null)
    throw refusal(proof, `and ${before.id} must both be judged, by the same kind of judge`);

  const loop = (await termsOf(scope)).loops.find(({ name }) => name === before.loopType);
  const isGuarded = loop?.independent || loop?.blockOn;
  const isIndependent = byCaller && (byCaller.byPerson || !(byCaller.selfJudged || fixers.includes(byCaller.judge)));
  // An agent's own score does not answer another's. Nor does it, or a run that the agent chose, lift a block.
  const answersAnother = !proof.runId && current?.kind === "caller" && prior?.judge !== current.judge;
  const evidence = !isIndependent && (isGuarded || answersAnother) ? "claimed" : "observed";
  const shown = { evidence, priorScore, newScore, proofSessionId: after.id } as const;

  if (proof.runId ? !after.runVerified : Number(newScore) <= Number(priorScore)) return { ...shown, ...NOT_IMPROVED };
  if (evidence === "claimed") {
    const who = byCaller
      ? "only its author or a fixer has scored the replay"
      : "a run shows that its checks pass, and not that this failure is gone";
    return {
      ...shown,
      ...claimed(`${who}. Have a person or another token judge ${after.id}, then record the fix again.`),
    };
  }
  const score = isGuarded ? byCaller?.overall : newScore;
  const short =
    score && score < (loop?.threshold ?? 0) && `${score} is still under the threshold of ${loop?.threshold}.`;
  if (short && isGuarded) return { ...shown, status: "proposed", summary: `Proposed: the replay's score of ${short}` };
  return {
    ...shown,
    status: "verified",
    summary: `Verified by the replay${short ? `, though its score of ${short}` : "."}`,
  };
}
