import { expect, test } from "vitest";
import { decideRegressionGate, SESSIONS_READ } from "../../src/dogfood/regression.ts";
import { studentTail } from "../../src/platform/statistics.ts";
import { overallOf, perDimension } from "../../src/protocol/rubric.ts";
import { seeded } from "../support/random.mjs";

const LOOPS = ["a", "b", "c"].map((name) => ({ name, threshold: 1 }));

/** Whole-number scores around 4.2. The dimensions of one session share part of their noise. */
function session(random, spread, fall = () => 0) {
  const shared = random.normal();
  const scores = perDimension((name) =>
    Math.min(5, Math.max(1, Math.round(4.2 - fall(name) + spread * (0.6 * shared + 0.8 * random.normal())))),
  );
  return { sessionId: "s", startedAt: 0, scores, overall: overallOf(scores) };
}
const history = (random, spread, length) =>
  LOOPS.map(({ name }) => ({
    loop: name,
    judge: "caller",
    points: Array.from({ length }, () => session(random, spread)),
  }));

test("Student's t matches its tables", () => {
  for (const [t, freedom] of [
    [12.706, 1],
    [2.776, 4],
    [2.093, 19],
    [1.972, 200],
  ])
    expect(studentTail(t, freedom)).toBeCloseTo(0.025, 4);
});

test.each([0.4, 0.7, 1].flatMap((spread) => [6, 12, 25].map((length) => [spread, length])))(
  "false alarms at spread %d with %d sessions stay under 5%",
  (spread, length) => {
    const random = seeded(length);
    const alarms = Array.from({ length: 1000 }, () =>
      decideRegressionGate(LOOPS, history(random, spread, length)),
    ).filter((gate) => !gate.passed);
    console.log(`spread ${spread}, ${length} sessions: ${alarms.length / 10}% false alarms`);
    expect(alarms.length).toBeLessThanOrEqual(50);
  },
);

test.each([
  [0.4, "all", 0.95],
  [0.7, "all", 0.75],
  [0.4, "truth", 0.6],
  [0.7, "truth", 0.2],
])("at spread %d, a one-point fall in %s is caught within five sessions", (spread, where, share) => {
  const random = seeded(7);
  const delays = Array.from({ length: 300 }, () => {
    const series = history(random, spread, SESSIONS_READ);
    for (let delay = 1; delay <= 5; delay++) {
      series[0].points = [
        session(random, spread, (name) => Number(where === "all" || name === where)),
        ...series[0].points.slice(0, -1),
      ];
      if (decideRegressionGate(LOOPS, series).regressions.some(({ loop }) => loop === "a")) return delay;
    }
    return Number.POSITIVE_INFINITY;
  });
  const within = (sessions) => delays.filter((delay) => delay <= sessions).length / delays.length;
  console.log(
    `spread ${spread}, fall in ${where}: caught within 1, 3, 5 sessions: ${[1, 3, 5].map((n) => Math.round(100 * within(n)))}%`,
  );
  expect(within(5)).toBeGreaterThan(share);
});

test("kinds of judge are not averaged together", () => {
  const flat = (judge, score) => ({
    loop: "a",
    judge,
    points: Array(8).fill({ sessionId: "s", startedAt: 0, overall: score, scores: perDimension(() => score) }),
  });
  const gate = decideRegressionGate([{ name: "a", threshold: 3.5 }], [flat("caller", 5), flat("evidence", 3)]);
  expect(gate.regressions).toMatchObject([{ judge: "evidence", kind: "threshold" }]);
});
