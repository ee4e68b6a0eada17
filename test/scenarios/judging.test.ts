import { afterAll, beforeAll, expect, test } from "vitest";
import { perDimension } from "../../src/protocol/rubric.ts";
import { json, receiver } from "../support/receiver.mjs";
import { Sandbox } from "../support/sandbox.mjs";
import { fix, RUN, slugRepo } from "../support/slug.mjs";

const sandbox = new Sandbox();
let repo, server, call, model;

const says = (content) => (_, response) =>
  json(response, { choices: [{ message: { role: "assistant", content }, finish_reason: "stop" }] });
const scoring = (score) => says(JSON.stringify(perDimension(() => ({ score, reason: "Because" }))));

beforeAll(async () => {
  model = await receiver(scoring(5));
  repo = await slugRepo(sandbox, "slug");
  const env = { WAYBILL_JUDGE_MODEL: "local", WAYBILL_JUDGE_URL: model.url, WAYBILL_JUDGE_TIMEOUT_MS: "700" };
  server = await sandbox.up({ repo, env });
  ({ call } = await server.connect(server.adminToken));
});
afterAll(() => Promise.all([model.close(), sandbox.close()]));

const guided = (goal, more) => call(RUN, { goal, mode: "guided", research: { findings: [] }, plan: {}, ...more });

test("a fixed failure is scored from its receipts, and its lesson comes back to a similar run alone", async () => {
  for (const _ of [1, 2]) {
    repo.reset();
    const dogfood = { scenarioId: "s", prompt: "p", loopType: "weekly_reset", toolName: "list_learnings" };
    const { runId } = await guided("Join every word of a slug", { dogfood, learnings: ["Slugs are lower case."] });
    await call("submit_delivery_stage", { runId, stage: "implement", checksPass: true });
    fix(repo);
    const run = await call("submit_delivery_stage", {
      runId,
      stage: "implement",
      checksPass: true,
      summary: "The pattern needs the g flag.",
    });
    expect(run.dogfood).toMatchObject({ evidence: "observed", passed: true });
    expect(run.judge.dimensions).toEqual({
      truth: 3,
      compression: null,
      anticipation: 5,
      output: 5,
      delegation: 4,
      trust: 5,
    });
    const cited = run.steps.findLast(({ stage }) => stage === "verify").details.receipt;
    expect(run.judge.basis.trust).toContain(`receipt ${cited}`);
    const [session] = (await call("get_dogfood_sessions", { sessionId: run.judge.sessionId })).sessions;
    expect(session).toMatchObject({
      notes: run.summary,
      judgements: [
        { kind: "model", overall: 5 },
        { kind: "evidence", overall: 4.4 },
      ],
    });
  }
  expect(JSON.parse(JSON.parse(model.requests.at(-1).body).messages.at(-1).content).diff).toContain("+  return title");
  expect((await call("list_learnings")).learnings.map(({ timesSeen }) => timesSeen)).toEqual([2, 2]);
  expect((await guided("Slugs should join words across tabs")).next.instruction).toMatch(
    /joins three words.*changing slug.js.*g flag/,
  );
  expect((await guided("Fix the failing test for invoice rounding")).next.instruction).not.toContain("Learned");
  expect(await sandbox.cli(["gate", "--markdown"])).toMatchObject({
    code: 0,
    stdout: expect.stringContaining("| evidence |"),
  });
});

test("a verified run proves a fix as observed", async () => {
  const { sessionId } = await call("start_dogfood_session", { loopType: "weekly_reset" });
  const { caseId } = await call("classify_failure", {
    sessionId,
    symptom: "s",
    rootCause: "r",
    systemLayer: "ingestion",
  });
  const { runId } = await call(RUN, { goal: "Check" });
  const attempt = {
    caseId,
    failureClass: "c",
    rootCause: "r",
    layerCorrected: "ingestion",
    description: "d",
    replayProof: { runId },
  };
  expect(await call("record_fix_attempt", attempt)).toMatchObject({ status: "verified", evidence: "observed" });
});

test("top marks from the model do not turn a failure into a pass", async () => {
  repo.reset();
  const run = await call(RUN, { goal: "Check", dogfood: { scenarioId: "s", prompt: "p", loopType: "weekly_reset" } });
  expect(run).toMatchObject({ status: "failed", judge: { verdict: "fail", model: { overallScore: 5 } } });
  expect((await sandbox.cli(["gate"])).code).toBe(1);
});

test("a timeout, a 429 and a malformed answer are retried, and then recorded as unjudged", async () => {
  const limited = (_, response) => json(response, { error: { message: "slow down" } }, 429);
  async function judge(...answers) {
    model.requests.length = 0;
    model.answer = (...args) => answers[model.requests.length - 1](...args);
    const { judge } = await call(RUN, { goal: "Check" });
    expect(model.requests).toHaveLength(answers.length);
    return judge.model;
  }
  expect(await judge(() => {}, scoring(9), limited)).toMatchObject({
    overallScore: null,
    unjudged: expect.stringContaining("429"),
  });
  expect(await judge(says("Looks good!"), scoring(4))).toMatchObject({ overallScore: 4, unjudged: null });
});

test("scores in a code fence count, the answer has room, and a model that refuses the limit is asked without", async () => {
  const scores = JSON.stringify(perDimension(() => ({ score: 3, reason: "Because" })));
  model.requests.length = 0;
  model.answer = (request, response) =>
    model.requests.length === 1
      ? json(response, { error: { message: "Unsupported parameter: 'max_tokens'" } }, 400)
      : says(`Here it is:\n\`\`\`json\n${scores}\n\`\`\`\nThat is all.`)(request, response);
  expect((await call(RUN, { goal: "Check" })).judge.model).toMatchObject({ overallScore: 3, unjudged: null });
  expect(model.requests.map(({ body }) => JSON.parse(body).max_tokens)).toEqual([4096, undefined]);
});
