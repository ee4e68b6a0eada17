import { z } from "zod";
import { deviation, mean, round, studentTail } from "../platform/statistics.ts";
import { DIMENSIONS, JUDGE_KINDS, type JudgeKind, type Scores } from "../protocol/rubric.ts";

/** The regression gate's decision. Pure. docs/dogfood.md has the method and its measured error rates. */

const FALSE_ALARMS = 0.05;
/** Window sizes: the last one, three and five dogfood sessions are each compared with up to twenty before them. */
const WINDOWS = [1, 3, 5];
/**
 * Multipliers for the p-value, by window size. Scores bunch near the top of the scale with a long tail below, so short
 * windows fall further by chance than a t-test expects.
 */
const P_VALUE_MULTIPLIER: Record<number, number> = { 1: 20, 3: 3, 5: 1.3 };
const BASELINE = { least: 5, most: 20 };
export const SESSIONS_READ = 5 + BASELINE.most;
/** Floors on the standard deviation, since whole-number scores often agree by chance. */
const LEAST_SPREAD = { dimension: 0.5, overall: 0.25 };
/** Enough degrees of freedom for Student's t to stand in for the normal distribution. */
const KNOWN_SPREAD = 200;

export interface Point {
  sessionId: string;
  startedAt: number;
  overall: number;
  scores: Scores;
}

/** One loop's dogfood sessions as one kind of judge scored them, newest first. */
export interface Series {
  loop: string;
  judge: JudgeKind;
  points: Point[];
}

const Verdict = z.enum(["pass", "fail", "inconclusive"]);
type Verdict = z.infer<typeof Verdict>;

const Regression = z.object({
  loop: z.string(),
  judge: z.enum(JUDGE_KINDS),
  dimension: z.string(),
  kind: z.enum(["threshold", "fall"]),
  score: z.number(),
  expected: z.number(),
  sessions: z.array(z.string()),
  message: z.string(),
});
type Regression = z.infer<typeof Regression>;

const Standing = z.object({ latestScore: z.number().nullable(), trend: z.array(z.number()), status: Verdict });

export const RegressionGate = z.object({
  passed: z.boolean(),
  status: Verdict,
  summary: z.string(),
  regressions: z.array(Regression),
  details: z.record(
    z.string(),
    Standing.extend({
      passed: z.boolean(),
      threshold: z.number(),
      byJudge: z.partialRecord(z.enum(JUDGE_KINDS), Standing),
    }),
  ),
});
export type RegressionGate = z.infer<typeof RegressionGate>;

/** The standard deviation pooled over all dimensions, which a short history estimates better than that of one. */
function typicalSpread(points: Point[]): number {
  const columns = DIMENSIONS.map((name) => points.flatMap(({ scores }) => scores[name] ?? [])).filter(
    (values) => values.length > 1,
  );
  return Math.sqrt(mean(columns.map((values) => deviation(values) ** 2)));
}

/** Every comparison that a series has the data for, with the chance of so great a fall if nothing changed. */
function comparisons(series: Series) {
  const typical = new Map(WINDOWS.map((size) => [size, typicalSpread(series.points.slice(size))]));
  return (["overall", ...DIMENSIONS] as const).flatMap((dimension) => {
    const scored = series.points.flatMap(({ sessionId, overall, scores }) => {
      const value = dimension === "overall" ? overall : scores[dimension];
      return value === null ? [] : [{ sessionId, value }];
    });
    const values = scored.map(({ value }) => value);
    return WINDOWS.filter((size) => values.length - size >= BASELINE.least).map((size) => {
      const earlier = values.slice(size, size + BASELINE.most);
      const [score, expected] = [mean(values.slice(0, size)), mean(earlier)];
      const fall = (expected - score) / Math.sqrt(1 / size + 1 / earlier.length);
      const least =
        dimension === "overall" ? LEAST_SPREAD.overall : Math.max(LEAST_SPREAD.dimension, typical.get(size) ?? 0);
      const chance =
        fall > 0 && (values[0] as number) < expected
          ? Math.max(
              studentTail(fall / deviation(earlier), earlier.length - 1),
              studentTail(fall / least, KNOWN_SPREAD),
            )
          : 1;
      const sessions = scored.slice(0, size).map(({ sessionId }) => sessionId);
      return {
        series,
        dimension,
        score: round(score),
        expected: round(expected),
        sessions,
        chance: chance * (P_VALUE_MULTIPLIER[size] as number),
      };
    });
  });
}

const worst = (verdicts: Verdict[]): Verdict =>
  verdicts.includes("fail")
    ? "fail"
    : verdicts.length > 0 && !verdicts.includes("inconclusive")
      ? "pass"
      : "inconclusive";

export function decideRegressionGate(loops: { name: string; threshold: number }[], all: Series[]): RegressionGate {
  const judged = all.filter(({ points }) => points.length > 0);
  const compared = judged.flatMap(comparisons).sort((a, b) => a.chance - b.chance);
  const regressions: Regression[] = [];
  for (const { loop, judge, points } of judged) {
    const { overall: score, sessionId } = points[0] as Point;
    const expected = loops.find(({ name }) => name === loop)?.threshold ?? 0;
    if (score >= expected) continue;
    const message = `${loop}: the latest ${judge} score, ${score}, is under the threshold of ${expected} (${sessionId}).`;
    regressions.push({
      loop,
      judge,
      dimension: "overall",
      kind: "threshold",
      score,
      expected,
      sessions: [sessionId],
      message,
    });
  }
  // Bonferroni correction: the allowance for false alarms is divided among all comparisons of all loops.
  for (const { series, chance: _, ...fall } of compared.filter(
    ({ chance }) => chance < FALSE_ALARMS / compared.length,
  )) {
    const { loop, judge } = series;
    const { dimension, expected, score, sessions } = fall;
    if (
      regressions.some(
        (known) =>
          known.kind === "fall" && known.loop === loop && known.judge === judge && known.dimension === dimension,
      )
    )
      continue;
    const message = `${loop}: ${dimension} fell from ${expected} to ${score}, by the ${judge} judge (${sessions.join(", ")}).`;
    regressions.push({ loop, judge, kind: "fall", ...fall, message });
  }

  const standing = ({ loop, judge, points }: Series): z.infer<typeof Standing> => {
    const failed = regressions.some((found) => found.loop === loop && found.judge === judge);
    const trend = points.slice(0, 5).map(({ overall }) => overall);
    return {
      latestScore: trend[0] ?? null,
      trend,
      status: failed ? "fail" : points.length > BASELINE.least ? "pass" : "inconclusive",
    };
  };
  const details = loops.map(({ name, threshold }) => {
    const own = judged
      .filter(({ loop }) => loop === name)
      .sort((a, b) => (b.points[0]?.startedAt ?? 0) - (a.points[0]?.startedAt ?? 0));
    const status = worst(own.map((series) => standing(series).status));
    const { latestScore, trend } = own[0] ? standing(own[0]) : { latestScore: null, trend: [] };
    const byJudge = Object.fromEntries(own.map((series) => [series.judge, standing(series)]));
    return [
      name,
      { latestScore, trend, status, passed: own.length > 0 && status !== "fail", threshold, byJudge },
    ] as const;
  });
  const status = worst(judged.map((series) => standing(series).status));
  const summary = {
    fail: regressions[0]?.message ?? "",
    pass: "Every judged loop meets its threshold, and none has fallen.",
    inconclusive: judged.length
      ? `Thresholds are met, but telling a fall takes ${BASELINE.least + 1} judged sessions of a loop.`
      : "No session has been judged, so nothing has passed.",
  }[status];
  return {
    passed: judged.length > 0 && status !== "fail",
    status,
    summary,
    regressions,
    details: Object.fromEntries(details),
  };
}
