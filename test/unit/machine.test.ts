import { expect, test } from "vitest";
import { RunRequest } from "../../src/protocol/request.ts";
import { advance, start, wantOf } from "../../src/runs/machine/advance.ts";
import { agentRan, checked, researched } from "../support/results.mjs";

function driver(request) {
  const given = { id: "run_1", workspace: "w", grant: { id: "g", name: "g" }, idempotencyKey: "k", checkout: "c" };
  const recalled = { learnings: [], risks: [] };
  const self = {
    now: 0,
    ...start({ ...given, recalled, request: RunRequest.parse({ goal: "Goal", ...request }) }, 0),
    send(event, after = 0) {
      self.now += after;
      const transition = advance(self.run, event, self.now);
      if (transition) Object.assign(self, { run: transition.run, facts: [...self.facts, ...transition.facts] });
      return transition;
    },
    report: (result, after = 0) =>
      self.send({ type: "reported", jobId: self.run.task.job.id, runner: "r", result }, after),
    attempt(tree, exitCode, { thinking = 0, checking = 0 } = {}) {
      self.send({ type: "submitted", by: "g", stage: "implement", account: { checksPass: true } }, thinking);
      self.report(checked(tree, exitCode), checking);
    },
  };
  self.report(researched());
  return self;
}
const guided = (more) => driver({ mode: "guided", research: { findings: [] }, plan: {}, ...more });
const DAY = 86_400_000;

test("a goal alone skips what has nothing to do, and says why", () => {
  const run = driver({});
  run.report(checked("t", 0));
  const skipped = run.run.steps.filter(({ status }) => status === "skipped");
  expect(skipped.map(({ stage }) => stage)).toEqual(expect.arrayContaining(["plan", "implement", "dogfood"]));
  expect(skipped.every(({ summary }) => summary.length > 10)).toBe(true);
  expect(run.facts.at(-1)).toMatchObject({ kind: "seal", verified: true, tree: "t", runners: ["r"] });
});

test("attempts end when they are spent, and a resume brings as many again", () => {
  const run = guided({ maxAttempts: 2 });
  for (const tree of ["a", "b"]) run.attempt(tree, 1);
  expect(run.run.verdict.reasons[1]).toContain("2 attempts are spent");
  run.send({ type: "resumed", by: "g" });
  run.attempt("c", 1);
  expect(run.run).toMatchObject({ status: "waiting", attempt: 4 });
});

test("the same failure on an unchanged tree ends the run early", () => {
  const run = guided({ maxAttempts: 9 });
  for (const tree of ["a", "a"]) run.attempt(tree, 1);
  expect(run.run.verdict.reasons[1]).toContain("unchanged tree");
});

test("the time budget counts running, not waiting", () => {
  const run = guided({ timeBudgetSeconds: 10 });
  run.attempt("a", 1, { thinking: 3 * DAY, checking: 6000 });
  expect(run.run.status).toBe("waiting");
  expect(wantOf(run.run)).toMatchObject({ job: null, lock: false });
  run.attempt("b", 1, { checking: 6000 });
  expect(run.run.verdict.reasons[1]).toContain("time budget");
});

test("a submission sent again does not spend the next attempt", () => {
  const run = guided();
  run.attempt("a", 1);
  expect(run.send({ type: "submitted", by: "g", stage: "implement", attempt: 1, account: {} })).toBeNull();
  expect(run.send({ type: "reported", jobId: "run_1.2", runner: "r", result: checked("a", 0) })).toBeNull();
});

test("an agent that cannot work is retried later, for about a day, on one attempt", () => {
  const run = driver({ mode: "autonomous" });
  while (run.run.task) {
    run.report(agentRan(1));
    if (run.run.status !== "paused") break;
    expect(run.send({ type: "tick" }, 1000)).toBeNull();
    run.send({ type: "tick" }, run.run.task.until - run.now);
  }
  expect(run.run).toMatchObject({ status: "needs_attention", attempt: 1 });
  expect(run.now / DAY).toBeCloseTo(1, 1);
});

test("a report that leaves a check out is not verified, and a failed run cannot be accepted", () => {
  const run = driver({});
  run.report({ ...checked("t", 0), delivered: { tree: "t", setup: null, checks: [] } });
  expect(run.run.verdict).toMatchObject({ status: "failed", verified: false });
  expect(() => run.send({ type: "accepted", by: "p", tree: "t" })).toThrow(/can be accepted/);
});
