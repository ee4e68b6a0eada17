import { expect, test } from "vitest";
import { RunRequest } from "../../src/protocol/request.ts";
import { advance, desiredStateOf, start } from "../../src/runs/machine/advance.ts";
import { noPrecedents } from "../../src/runs/machine/state.ts";
import { upgradeRun } from "../../src/runs/machine/upgrade.ts";
import { nextOf, summaryOf } from "../../src/runs/next.ts";
import {
  agentRan,
  checked,
  held,
  inProtocol1,
  PINNED,
  pass,
  ran,
  reported,
  researched,
  sample,
} from "../support/results.mjs";

function driver(request, research = researched()) {
  const given = { id: "run_1", workspace: "w", grant: { id: "g", name: "g" }, idempotencyKey: "k", checkout: "c" };
  const known = { recalled: { learnings: [], risks: [] }, precedents: noPrecedents(), folder: null, machine: null };
  const self = {
    now: 0,
    ...start({ ...given, ...known, request: RunRequest.parse({ goal: "Goal", ...request }) }, 0),
    send(event, after = 0) {
      self.now += after;
      const transition = advance(self.run, event, self.now);
      if (transition) Object.assign(self, { run: transition.run, facts: [...self.facts, ...transition.facts] });
      return transition;
    },
    report: (result, after = 0) =>
      self.send({ type: "reported", jobId: self.run.task.job.id, runner: "r", result, workedMs: after }, after),
    attempt(tree, exitCode, { thinking = 0, checking = 0 } = {}) {
      self.send({ type: "submitted", by: "g", stage: "implement", account: { checksPass: true } }, thinking);
      self.report(checked(tree, exitCode), checking);
    },
  };
  self.report(research);
  return self;
}
const guided = (more, research) => driver({ mode: "guided", research: { findings: [] }, plan: {}, ...more }, research);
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
  expect(desiredStateOf(run.run)).toMatchObject({ job: null, lock: false });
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
  run.report(checked("t", 0, { passes: [pass("delivered", "t")] }));
  expect(run.run.verdict).toMatchObject({ status: "failed", verified: false });
  expect(() => run.send({ type: "accepted", by: "p", tree: "t" })).toThrow(/can be accepted/);
});

const delivering = (tree, ...checks) =>
  checked(tree, 0, { passes: checks.map((check) => pass("delivered", tree, check)) });
const redBase = researched(PINNED, { baseline: pass("base", "0", reported({ old: ["dates"] })) });
const causesOf = ({ run }) => run.verdict.causes.map(({ code }) => code);
function submit(run, result) {
  run.send({ type: "submitted", by: "g", stage: "implement", account: {} });
  run.report(result);
}

test("a run that fails only as its base does can be accepted, and is never verified", () => {
  const run = driver({}, redBase);
  run.report(delivering("t", reported({ old: ["dates"] })));
  expect([run.run.status, causesOf(run)]).toEqual(["failed", ["red_base"]]);
  expect(summaryOf(run.run)).toMatch(/^Failed: .*No failure is new/);
  expect(summaryOf(run.run)).not.toContain("makes one attempt");
  expect(nextOf(run.run).instruction).toContain("waybill accept");
  run.send({ type: "accepted", by: "ann", tree: "t" });
  expect(run.facts.at(-1)).toMatchObject({
    status: "completed",
    verified: false,
    acceptedBy: "ann",
    acceptedTree: "t",
  });
  expect(summaryOf(run.run)).toMatch(/^Accepted, not verified\. Accepted by ann at tree t,/);
});

test("a red base excuses neither a new failure nor a caller's failed test", () => {
  const broken = driver({}, redBase);
  broken.report(delivering("t", reported({ old: ["dates"], fresh: ["adds"] })));
  const tested = driver({ implementation: { commands: [{ label: "own", command: "own", phase: "test" }] } }, redBase);
  tested.report({ ...delivering("t", reported({ old: ["dates"] })), commands: [ran("own", 1)] });
  for (const run of [broken, tested]) {
    expect(() => run.send({ type: "accepted", by: "ann", tree: "t" })).toThrow(/can be accepted/);
    expect(() => run.send({ type: "rejected", by: "ann", tree: "t", attempt: 1 })).toThrow(/can be rejected/);
  }
});

test.each([
  ["the base", { changed: sample() }, "0"],
  ["what it was given", { changedSinceFailure: sample("a.js") }, "start"],
])("a guided run that goes back to %s has changed nothing, and teaches nothing", (_, more, tree) => {
  const run = guided({}, researched(PINNED, { startTree: "start" }));
  run.attempt("a", 1);
  submit(run, checked(tree, 0, more));
  expect([run.run.status, causesOf(run), run.run.work.lessons]).toEqual(["needs_attention", ["no_change"], []]);
});

test("an autonomous run that hands back what it was given has changed nothing", () => {
  const run = driver({ mode: "autonomous" }, researched(PINNED, { startTree: "a" }));
  run.report(agentRan());
  run.report(checked("a", 0));
  expect(causesOf(run)).toEqual(["no_change"]);
});

test.each([
  ["a fix", 1, { ...delivering("b", reported()), changedSinceFailure: sample("a.js") }],
  ["the same tree", 0, { ...delivering("a", reported()), changedSinceFailure: sample() }],
  [
    "a flaky test",
    0,
    { ...delivering("b", reported({ fresh: ["adds"] }), reported()), changedSinceFailure: sample("a.js") },
  ],
])("a failure that ends with %s gives %i lessons", (_, count, result) => {
  const run = guided();
  submit(run, delivering("a", reported({ fresh: ["adds"] })));
  submit(run, result);
  expect([run.run.verdict.verified, run.run.work.lessons.length]).toEqual([true, count]);
});

test.each([
  ["passes on the tree under check", { tree: "t", command: ran("again"), output: "secret" }, "completed"],
  ["fails on the tree under check", { tree: "t", command: ran("again", 1), output: "secret" }, "failed"],
  ["ran only on another tree", undefined, "needs_attention"],
])("a dogfood command that %s", (_, dogfood, status) => {
  const run = driver({}, researched({ ...PINNED, config: { ...PINNED.config, dogfood: "use" } }));
  run.report({ kind: "dogfood", tree: "earlier", command: ran("use"), output: "first" });
  expect(run.run.task.job.dogfoodTree).toBe("earlier");
  run.report(checked("t", 0, { dogfood }));
  expect(run.run).toMatchObject({ status, work: { dogfood: { output: dogfood?.output ?? "first" } } });
  expect(run.facts.find(({ stage }) => stage === "verify").observed.dogfood?.tree).toBe(dogfood?.tree);
  expect(JSON.stringify(run.facts)).not.toContain("secret");
});

test("a verify receipt keeps the released fields, and holds every pass", () => {
  const run = driver({});
  const result = held("t", { diff: "source code" });
  const firstTry = pass("delivered", "t", reported({ fresh: ["clock"] }));
  run.report({ ...result, passes: [firstTry, ...result.passes] });
  const { observed } = run.facts.find(({ stage }) => stage === "verify");
  expect(observed).toMatchObject({ delivered: result.passes[0], original: result.passes[1], otherPasses: [firstTry] });
  expect(JSON.stringify(run.facts)).not.toContain("source code");
});

test.each([
  ["detected", /^detected:[\da-f]{64}$/],
  ["working_copy", /^uncommitted:[\da-f]{64}$/],
])("an older runner's %s configuration is not verified, and no file matches its seal", (configSource, digest) => {
  const run = driver({}, researched({ ...PINNED, configSource, configDigest: null }));
  run.report(checked("t", 0));
  expect(run.facts.at(-1)).toMatchObject({ verified: false, configDigest: expect.stringMatching(digest) });
});

test("an older runner's refusal of a new key names the cause", () => {
  const message = 'Invalid waybill.json on main. Unrecognized key: "source"';
  expect(summaryOf(driver({}, { kind: "error", message }).run)).toContain(
    '"source" in waybill.json needs a newer runner',
  );
});

test("a run that release 0.1.0 held can be accepted", () => {
  const run = driver({});
  run.report(held("t"));
  const { format, folder, machine, precedents, rejectedBy, ...stored } = run.run;
  const old = { ...stored, work: { ...stored.work, verification: inProtocol1(stored.work.verification) } };
  expect(upgradeRun(old)).toEqual(run.run);
  expect(advance(upgradeRun(old), { type: "accepted", by: "ann", tree: "t" }, 1).run.status).toBe("completed");
});
