import { describe, expect, test } from "vitest";
import { checked, held, PINNED, pass, reported, sample } from "../support/results.mjs";
import { bench, found, GET, tree } from "./runs-support.ts";

const { base } = PINNED;
const [A, B, C] = ["a", "c", "d"].map(tree);

async function desk() {
  const space = await bench();
  const rule = (verb) => (run, more) =>
    space.manage("POST", `/api/runs/${run.runId}/${verb}`, {
      tree: run.verification.tree,
      attempt: run.attempt,
      ...more,
    });
  const factsOf = async ({ runId }) =>
    (await space.manage("GET", `/api/runs/${runId}/receipts`)).receipts.map(
      ({ payload }) => JSON.parse(atob(payload)).predicate,
    );
  return { ...space, accept: rule("accept"), reject: rule("reject"), factsOf };
}

/** A held change in which nothing is new beside the tree that `run` had accepted. */
const sameEdits = (id, { runId }) =>
  held(id, {
    accepted: { runId, passes: [pass("delivered", id, reported())], protectedChanged: sample(), configChanged: false },
  });

describe("a rejection", () => {
  test("ends a held run once, however often it is sent", async () => {
    const { check, reject, accept, factsOf, call, manage } = await desk();
    const run = await check(held(A));
    const [rejected, again] = await Promise.all([reject(run, { reason: "No" }), reject(run, { reason: "No" })]);
    expect(rejected).toMatchObject({ status: "failed", verification: { rejectedBy: expect.any(String), causes: [] } });
    expect([rejected.summary, again.summary]).toEqual([
      expect.stringMatching(/Rejected by \S+ \(No\)/),
      rejected.summary,
    ]);
    expect((await factsOf(run)).slice(-3)).toMatchObject([
      { kind: "seal", status: "needs_attention" },
      { kind: "cancel", rejected: true, reason: "No" },
      { kind: "seal", status: "failed", verified: false, acceptedBy: null },
    ]);
    expect((await call("list_self_directed_delivery_runs", { status: "needs_attention" })).count).toBe(0);
    expect(JSON.stringify(await manage("GET", "/api/audit")).match(/run\.reject/g)).toHaveLength(1);
    await expect(accept(run)).rejects.toThrow(/has rejected this run/);
  });

  test("is refused for another tree or attempt, and after an acceptance", async () => {
    const { check, reject, accept, call } = await desk();
    const [run, resumed] = [await check(held(A)), await check(held(B))];
    await expect(reject(run, { tree: B })).rejects.toThrow(/Look at it again/);
    await expect(reject(run, { tree: null })).rejects.toThrow(/Look at it again/);
    await accept(run);
    await expect(reject(run)).rejects.toThrow(/already accepted/);
    await reject(resumed);
    const next = await call("resume_delivery_run", { runId: resumed.runId, waitSeconds: 0 });
    expect(next.verification.rejectedBy).toBeNull();
    await expect(reject(resumed)).rejects.toThrow(/attempt 2/);
    await expect(reject(await check())).rejects.toThrow(/can be rejected/);
  });

  test("and an acceptance at once leave one of them standing", async () => {
    const { check, reject, accept, call } = await desk();
    const run = await check(held(A));
    const outcomes = await Promise.allSettled([reject(run), accept(run)]);
    expect(outcomes.map(({ status }) => status).sort()).toEqual(["fulfilled", "rejected"]);
    const { acceptedBy, rejectedBy } = (await call(GET, { runId: run.runId })).verification;
    expect([!!rejectedBy, !!acceptedBy]).toEqual(outcomes.map(({ status }) => status === "fulfilled"));
  });
});

test("a red base shows that nothing is new, and can be accepted", async () => {
  const { check, accept, factsOf } = await desk();
  const red = reported({ old: ["dates"] });
  const research = found("/src/repo", {}, { baseline: pass("base", "0", red) });
  const run = await check(checked(A, 1, { passes: [pass("delivered", A, red)] }), research);
  expect(run).toMatchObject({
    status: "failed",
    verification: { newFailures: [], causes: [{ code: "red_base" }], checks: [{ detail: "- dates: expected 1" }] },
  });
  expect((await accept(run)).verification).toMatchObject({ verified: false, acceptedTree: A });
  const where = { folder: "/src/repo", machine: "laptop", baseSource: "local" };
  expect((await factsOf(run)).at(-1)).toMatchObject({ ...where, status: "completed", acceptedTree: A });
});

test("a local base may advance to what was verified or accepted on that machine, and to nothing else", async () => {
  const { check, accept } = await desk();
  const chosen = found("/src/repo", { baseSource: "caller" });
  for (const id of [A, A, PINNED.baseTree]) await check(checked(id, 0));
  await accept(await check(held(B)));
  await check(held(C));
  await check(checked(C, 1));
  await check(checked(C, 0), chosen);
  const stacked = await accept(await check(held(C), chosen));
  await check(checked(C, 0), found("/src/repo", {}, { machine: "desk" }));
  const { research, verify } = (await check()).jobs;
  expect(research.cleared).toEqual([B, A].map((id) => ({ base, tree: id })));
  expect(verify.acceptances).toMatchObject([{ runId: stacked.runId, tree: C }, { tree: B }]);
});

test("an acceptance carries over at once, until a run that it reached is rejected", async () => {
  const { check, accept, reject, factsOf } = await desk();
  const other = await accept(await check(held(tree("e"))));
  const first = await accept(await check(held(A)));
  const second = await check(sameEdits(B, first));
  const third = await check(sameEdits(C, second));
  const { acceptedBy } = first.verification;
  expect(third).toMatchObject({ status: "completed", verification: { verified: false, acceptedBy, acceptedTree: A } });
  expect(third.summary).toContain(
    `Accepted, not verified. ${acceptedBy} accepted tree ${A.slice(0, 12)} in ${first.runId}`,
  );
  expect((await factsOf(third)).at(-1)).toMatchObject({ tree: C, acceptedBy, acceptedTree: A });
  expect((await reject(third)).verification).toMatchObject({ acceptedBy: null, acceptedTree: null });
  const again = await check(sameEdits(C, first));
  expect(again.status).toBe("needs_attention");
  expect(again.jobs.verify.acceptances.map(({ runId }) => runId)).toEqual([other.runId]);
});

test("a resumed run learns of acceptances made since it began", async () => {
  const { check, accept, runner, call } = await desk();
  const earlier = await check(held(A));
  const accepted = await accept(await check(held(B)));
  const own = await runner("/src/repo", { run: earlier.runId });
  await call("resume_delivery_run", { runId: earlier.runId, waitSeconds: 0 });
  expect((await own.next("lease")).job.acceptances).toEqual([{ runId: accepted.runId, base, tree: B }]);
});
