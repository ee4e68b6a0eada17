import type { judgements } from "./tables.ts";

type Ranked = Pick<typeof judgements.$inferSelect, "kind" | "judge" | "selfJudged" | "overall">;

/**
 * The judgement that counts, of one dogfood session's, which come oldest first. Another's outranks the author's own.
 * Each caller can revise its own score and nobody else's, so of several callers the lowest counts.
 */
export function standingOf<Judgement extends Ranked>(all: Judgement[]): Judgement | undefined {
  const scored = all.filter(({ overall }) => overall !== null);
  const others = scored.filter(({ selfJudged }) => !selfJudged);
  const ranked = others.length > 0 ? others : scored;
  const newest = ranked.at(-1);
  if (newest?.kind !== "caller") return newest;
  const byJudge = new Map(ranked.filter(({ kind }) => kind === "caller").map((one) => [one.judge, one]));
  return [...byJudge.values()].reduce((lowest, one) => (Number(one.overall) < Number(lowest.overall) ? one : lowest));
}
