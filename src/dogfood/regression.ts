/** The regression gate's decision. Pure. */

import { z } from "zod";
import { plural, some } from "../platform/text.ts";
import { DIMENSIONS, JUDGE_KINDS, SEVERITIES } from "../protocol/rubric.ts";
import { fallTest, type Point, type Series } from "./falls.ts";
import { IDS_NAMED, Ignored, ignoring } from "./series.ts";
import type { Loop } from "./terms.ts";

const Verdict = z.enum(["pass", "fail", "inconclusive"]);
type Verdict = z.infer<typeof Verdict>;

const Regression = z.object({
  loop: z.string(),
  judge: z.enum(JUDGE_KINDS),
  dimension: z.string(),
  kind: z.enum(["threshold", "fall", "floor"]),
  score: z.number(),
  expected: z.number(),
  sessions: z.array(z.string()),
  message: z.string(),
});
type Regression = z.infer<typeof Regression>;

const Blocker = z.object({ loop: z.string(), count: z.number(), ids: z.array(z.string()), message: z.string() });

const Standing = z.object({ latestScore: z.number().nullable(), trend: z.array(z.number()), status: Verdict });

export const RegressionGate = z.object({
  passed: z.boolean(),
  status: Verdict,
  summary: z.string(),
  regressions: z.array(Regression),
  blockingCases: z.array(Blocker),
  ignored: z.array(Ignored),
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

/** Failure cases of one loop and severity that are unresolved, or that only a claimed fix has closed. */
export interface Cases {
  severity: (typeof SEVERITIES)[number];
  isClaimed: boolean;
  /** Whether their sessions are known not to match the filter. Those of an unknown origin still block. */
  isFilteredOut: boolean;
  count: number;
  ids: string[];
}

export interface LoopEvidence {
  loop: Loop;
  series: Series[];
  ignored: Ignored[];
  /** Whether it has been judged at all, whatever the gate was asked about. */
  wasJudged: boolean;
  cases: Cases[];
}

const worst = (verdicts: Verdict[]): Verdict =>
  verdicts.includes("fail")
    ? "fail"
    : verdicts.length > 0 && !verdicts.includes("inconclusive")
      ? "pass"
      : "inconclusive";

/** Where a series' latest scores are under its loop's threshold or floors. */
function shortfalls({ threshold, floors }: Loop, { loop, judge, points }: Series): Regression[] {
  const { overall, scores, sessionId } = points[0] as Point;
  return (["overall", ...DIMENSIONS] as const).flatMap((dimension) => {
    const [kind, score, expected, what] =
      dimension === "overall"
        ? (["threshold", overall, threshold, ""] as const)
        : (["floor", scores[dimension], floors[dimension], ` for ${dimension}`] as const);
    if (score === null || !expected || score >= expected) return [];
    const message = `${loop}: the latest ${judge} score${what}, ${score}, is under the ${kind} of ${expected} (${sessionId}).`;
    return [{ loop, judge, dimension, kind, score, expected, sessions: [sessionId], message }];
  });
}

function weighCases({ name: loop, threshold, blockOn }: Loop, cases: Cases[]) {
  const least = blockOn && threshold !== null ? SEVERITIES.indexOf(blockOn) : Infinity;
  const blocks = ({ severity, isFilteredOut }: Cases) => !isFilteredOut && SEVERITIES.indexOf(severity) >= least;
  return {
    blockingCases: cases.filter(blocks).map(({ severity, isClaimed, count, ids }) => {
      const state = isClaimed ? "closed only by a claimed fix" : "unresolved";
      const message = `${loop}: ${plural(count, `${severity} case`)} ${state} (${some(ids, IDS_NAMED, count)}).${isClaimed ? " It takes a passing replay that another has judged: see what record_fix_attempt answers." : ""}`;
      return { loop, count, ids: ids.slice(0, IDS_NAMED), message };
    }),
    ignored: cases
      .filter((group) => !blocks(group))
      .map(({ severity, isClaimed, isFilteredOut, count, ids }) => {
        const reason = isFilteredOut ? "filtered_out" : isClaimed ? "claimed_fix" : "open_case";
        return ignoring(loop, reason, ids, { count, noun: `${severity} case` });
      }),
  };
}

function decideLoop(evidence: LoopEvidence, test: ReturnType<typeof fallTest>) {
  const { loop } = evidence;
  const judged = (loop.threshold === null ? [] : evidence.series)
    .toSorted((a, b) => (b.points[0]?.startedAt ?? 0) - (a.points[0]?.startedAt ?? 0))
    .map((series) => {
      const { judge, points, current } = series;
      const { canTell, falls } = test(series);
      const regressions = [
        ...shortfalls(loop, series),
        ...falls.map(({ chance: _, ...fall }): Regression => {
          const { dimension, expected, score, sessions } = fall;
          const message = `${loop.name}: ${dimension} fell from ${expected} to ${score}, by the ${judge} judge (${sessions.join(", ")}).`;
          return { loop: loop.name, judge, kind: "fall", ...fall, message };
        }),
      ];
      const trend = points.slice(0, Math.min(5, current)).map(({ overall }) => overall);
      const status: Verdict = regressions.length > 0 ? "fail" : canTell ? "pass" : "inconclusive";
      return {
        judge,
        latest: points[0] as Point,
        regressions,
        standing: { latestScore: trend[0] ?? null, trend, status },
      };
    });
  const { blockingCases, ignored } = weighCases(loop, evidence.cases);
  const unscored = judged
    .filter(({ latest }) => DIMENSIONS.some((name) => loop.floors[name] && latest.scores[name] === null))
    .map(({ judge, latest: { sessionId } }) =>
      ignoring(loop.name, "unscored_floor", [sessionId], { labels: [`${sessionId} by the ${judge} judge`] }),
    );
  // An agent chooses its runs, so their scores can fail a loop that asks for an independent judge, but not pass it.
  const counts = judged.some(({ judge }) => judge === "caller" || !loop.independent);
  const runOnly = counts
    ? []
    : judged.slice(0, 1).map(({ latest }) => ignoring(loop.name, "run_only", [latest.sessionId]));
  const verdicts = judged.map(({ standing }) => standing.status);
  const status = blockingCases.length > 0 ? "fail" : worst(counts ? verdicts : [...verdicts, "inconclusive"]);
  return {
    name: loop.name,
    isInUse: (loop.threshold !== null && (evidence.wasJudged || loop.independent)) || status === "fail",
    regressions: judged.flatMap(({ regressions }) => regressions),
    blockingCases,
    ignored: [...evidence.ignored, ...runOnly, ...unscored, ...ignored],
    detail: {
      ...(judged[0]?.standing ?? { latestScore: null, trend: [] }),
      status,
      passed: counts && status !== "fail",
      byJudge: Object.fromEntries(judged.map(({ judge, standing }) => [judge, standing])),
    },
    threshold: loop.threshold,
  };
}

export function decideRegressionGate(evidence: LoopEvidence[]): RegressionGate {
  const test = fallTest(evidence.flatMap(({ loop, series }) => (loop.threshold === null ? [] : series)));
  const loops = evidence.map((one) => decideLoop(one, test));
  const inUse = loops.filter(({ isInUse }) => isInUse);
  const status = worst(inUse.map(({ detail }) => detail.status));
  const unpassed = inUse.filter(({ detail }) => !detail.passed).map(({ name }) => name);
  const regressions = loops.flatMap((loop) => loop.regressions);
  const blockingCases = loops.flatMap((loop) => loop.blockingCases);
  const [first, ...more] = [...regressions, ...blockingCases];
  const ignores = (...reasons: Ignored["reason"][]) =>
    loops.some(({ ignored }) => ignored.some(({ reason }) => reasons.includes(reason)));
  const scope = ignores("filtered_out", "unlabelled")
    ? "that matches the filter "
    : ignores("not_gated")
      ? "of a gated loop "
      : "";
  const summary = {
    fail: `${first?.message}${more.length > 0 ? ` And ${more.length} more.` : ""}`,
    pass: "Every judged loop meets its threshold, and none has fallen.",
    inconclusive:
      inUse.length === 0
        ? `No session ${scope}has been judged, so nothing has passed.`
        : unpassed.length > 0
          ? `No judged session of ${some(unpassed)} counts, so the gate has not passed.`
          : "Thresholds are met, but there are too few judged sessions to tell a fall from chance.",
  }[status];
  return {
    passed: inUse.length > 0 && unpassed.length === 0,
    status,
    summary,
    regressions,
    blockingCases,
    ignored: loops.flatMap((loop) => loop.ignored),
    details: Object.fromEntries(
      loops.flatMap(({ name, detail, threshold }) => (threshold === null ? [] : [[name, { ...detail, threshold }]])),
    ),
  };
}
