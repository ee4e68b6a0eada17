import { expect, test } from "vitest";
import { fallTest, SESSIONS_COMPARED } from "../../src/dogfood/falls.ts";
import { decideRegressionGate } from "../../src/dogfood/regression.ts";
import { chanceOfRanksAsLow } from "../../src/platform/statistics.ts";
import { overallOf, perDimension } from "../../src/protocol/rubric.ts";
import { seeded } from "../support/random.mjs";

const whole = (score) => Math.min(5, Math.max(1, Math.round(score)));

/** Whole-number scores around a centre. The dimensions of one session share part of their noise. */
function around(random, centre, spread, fall = () => 0) {
  const shared = random.normal();
  return perDimension((name) => whole(centre - fall(name) + spread * (0.6 * shared + 0.8 * random.normal())));
}

const SHAPES = {
  "around 4.2": (random) => around(random, 4.2, 0.7),
  "around 4.8": (random) => around(random, 4.8, 0.7),
  "one session in twenty goes badly": (random) => around(random, random() < 0.05 ? 2 : 4.4, 0.5),
  "any score is as likely as another": (random) => perDimension(() => 1 + random.below(5)),
  "two kinds of task, fractions and gaps": (random) => {
    const centre = random.pick([2.5, 4.9, 4.9]);
    return perDimension((name) =>
      name === "trust" && random() < 0.3 ? null : Math.max(1, centre - random() ** 4 * 3),
    );
  },
};

const point = (scores) => ({ sessionId: "s", startedAt: 0, scores, overall: overallOf(scores) });
const seriesOf = (points, loop = "a", judge = "caller") => ({ loop, judge, points, current: points.length });
const history = (length, draw) => [1, 2, 3].map(() => seriesOf(Array.from({ length }, () => point(draw()))));

test("the rank test gives what counting every choice gives", () => {
  const random = seeded(1);
  for (let round = 0; round < 50; round++) {
    const values = Array.from({ length: 9 }, () => whole(3 + random.normal()));
    const sorted = values.toSorted();
    const ranks = values.map((value) => sorted.indexOf(value) + sorted.lastIndexOf(value));
    const sums = ranks.flatMap((a, i) => ranks.slice(0, i).flatMap((b, j) => ranks.slice(0, j).map((c) => a + b + c)));
    const asLow = sums.filter((total) => total <= ranks[0] + ranks[1] + ranks[2]);
    expect(chanceOfRanksAsLow(values, 3)).toBeCloseTo(asLow.length / sums.length, 10);
  }
});

test.each(Object.keys(SHAPES))("false alarms are at most one in twenty on steady scores: %s", (shape) => {
  const random = seeded(3);
  const alarms = [12, 25].map(
    (length) =>
      Array.from({ length: 1000 }, () => history(length, () => SHAPES[shape](random))).filter((all) =>
        all.map(fallTest(all)).some(({ falls }) => falls.length > 0),
      ).length,
  );
  console.log(`${shape}: false alarms with 12, 25 sessions: ${alarms.map((count) => count / 10)}%`);
  expect(Math.max(...alarms)).toBeLessThanOrEqual(50);
});

test.each([
  [0.4, "all", 0.95],
  [0.7, "all", 0.75],
  [0.4, "truth", 0.5],
  [0.7, "truth", 0.1],
])("at spread %d, a one-point fall in %s is caught within five sessions", (spread, where, share) => {
  const random = seeded(7);
  const delays = Array.from({ length: 300 }, () => {
    const all = history(SESSIONS_COMPARED, () => around(random, 4.2, spread));
    for (let delay = 1; delay <= 5; delay++) {
      all[0].points.pop();
      all[0].points.unshift(point(around(random, 4.2, spread, (name) => Number(where === "all" || name === where))));
      if (fallTest(all)(all[0]).falls.length > 0) return delay;
    }
    return Number.POSITIVE_INFINITY;
  });
  const within = (sessions) => delays.filter((delay) => delay <= sessions).length / delays.length;
  console.log(
    `spread ${spread}, fall in ${where}: caught within 3, 5 sessions: ${[3, 5].map((n) => Math.round(100 * within(n)))}%`,
  );
  expect(within(5)).toBeGreaterThan(share);
});

test("kinds of judge are not averaged together, and a pass needs enough sessions to show a fall", () => {
  const flat = (judge, score, length = 12) =>
    seriesOf(Array(length).fill(point(perDimension(() => score))), "a", judge);
  const loop = { name: "a", threshold: 3.5, floors: {} };
  const gateOf = (...series) => decideRegressionGate([{ loop, series, ignored: [], cases: [], wasJudged: true }]);
  expect(gateOf(flat("caller", 5), flat("evidence", 3)).regressions).toMatchObject([
    { judge: "evidence", kind: "threshold" },
  ]);
  expect([8, 9].map((length) => gateOf(flat("caller", 5, length)).status)).toEqual(["inconclusive", "pass"]);
});
