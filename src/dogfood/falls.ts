/** Tells a fall in scores from chance. Pure. docs/dogfood.md has the method and its measured error rates. */

import { chanceOfRanksAsLow, choose, mean, round } from "../platform/statistics.ts";
import { DIMENSIONS, type Dimension, type JudgeKind, type Scores } from "../protocol/rubric.ts";

const FALSE_ALARMS = 0.05;
/** The last three and the last five dogfood sessions are each compared with those before them. */
const WINDOWS = [3, 5] as const;
export const SESSIONS_TESTED = Math.max(...WINDOWS);
const LEAST_BASELINE = 5;
export const SESSIONS_COMPARED = 25;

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
  /** How many of the first points are in question. The others only serve as a baseline. */
  current: number;
}

/** With four sessions in question, the larger window is those four, so that none of them is its own baseline. */
const windowsOf = (length: number, current: number) =>
  WINDOWS.map((size) => Math.min(size, current)).filter(
    (size) => size >= WINDOWS[0] && length - size >= LEAST_BASELINE,
  );

/** The window in which a dimension's scores are least likely to be so low by chance. Null if none has fallen. */
function steepestFall({ points, current }: Series, dimension: Dimension | "overall") {
  const scored = points.flatMap(({ sessionId, overall, scores }, at) => {
    const value = dimension === "overall" ? overall : scores[dimension];
    return value === null ? [] : [{ sessionId, value, at }];
  });
  const values = scored.map(({ value }) => value);
  const falls = windowsOf(values.length, scored.filter(({ at }) => at < current).length).flatMap((size) => {
    const [score, expected] = [mean(values.slice(0, size)), mean(values.slice(size))];
    if (score >= expected || (values[0] as number) >= expected) return [];
    const sessions = scored.slice(0, size).map(({ sessionId }) => sessionId);
    const chance = chanceOfRanksAsLow(values, size);
    return [{ dimension, score: round(score), expected: round(expected), sessions, chance }];
  });
  return falls.sort((a, b) => a.chance - b.chance)[0] ?? null;
}

/**
 * Makes the test for one of `all`. The allowance for false alarms is divided evenly among the series and the windows.
 * Half of each share goes to the overall score, and half to the six dimensions.
 */
export function fallTest(all: Series[]) {
  const tested = all.filter(({ points, current }) => windowsOf(points.length, current).length > 0);
  const share = FALSE_ALARMS / tested.length / WINDOWS.length / 2;
  return (series: Series) => {
    const { points, current } = series;
    const falls = (["overall", ...DIMENSIONS] as const).flatMap((dimension) => steepestFall(series, dimension) ?? []);
    const hasFallen = falls.some(
      ({ dimension, chance }) => chance <= (dimension === "overall" ? share : share / DIMENSIONS.length),
    );
    return {
      /** Whether there are enough sessions for any scores at all to show a fall. */
      canTell: windowsOf(points.length, current).some((size) => 1 / choose(points.length, size) <= share),
      // Once the alarm is raised, naming every dimension that took part adds no false one.
      falls: hasFallen ? falls.filter(({ chance }) => chance <= FALSE_ALARMS / DIMENSIONS.length) : [],
    };
  };
}
