import type { judgements } from "./tables.ts";

type Ranked = Pick<typeof judgements.$inferSelect, "kind" | "judge" | "selfJudged" | "byPerson" | "overall">;

/** Whether a judgement is an agent's of its own session. */
const isAgentsOwn = ({ selfJudged, byPerson }: Ranked) => selfJudged && !byPerson;

/**
 * The judgements that count, of one dogfood session's, which come oldest first. Another's outranks an agent's score of
 * its own session. Each caller can revise its own score and nobody else's, so each one's newest counts.
 */
export function countedOf<Judgement extends Ranked>(all: Judgement[]): Judgement[] {
  const scored = all.filter(({ overall }) => overall !== null);
  const others = scored.filter((one) => !isAgentsOwn(one));
  const ranked = others.length > 0 ? others : scored;
  if (ranked.at(-1)?.kind !== "caller") return ranked.slice(-1);
  return [...new Map(ranked.filter(({ kind }) => kind === "caller").map((one) => [one.judge, one])).values()];
}

/** A session's judgements without those of agents that have a stake in them, unless nobody else's would count. */
export function withoutInterested<Judgement extends Ranked>(all: Judgement[], hasStake: (one: Judgement) => boolean) {
  const rest = all.filter((one) => one.kind !== "caller" || one.byPerson || one.selfJudged || !hasStake(one));
  return rest.some((one) => one.kind === "caller" && !isAgentsOwn(one)) ? rest : all;
}

/** Of the judgements that count, the one with the lowest overall score. */
export const standingOf = <Judgement extends Ranked>(all: Judgement[]): Judgement | undefined =>
  countedOf(all).sort((a, b) => Number(a.overall) - Number(b.overall))[0];
