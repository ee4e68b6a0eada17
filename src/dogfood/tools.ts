import { z } from "zod";
import { resolveFilter } from "../calls/facets.ts";
import { newId } from "../platform/crypto.ts";
import { days, filled, LIMITS, line, list, name, pageSize, quantity, text } from "../platform/limits.ts";
import { uniqueNow } from "../platform/worker/paging.ts";
import { defineTool } from "../platform/worker/tool.ts";
import { loggedOrigin, Origin } from "../protocol/calls/record.ts";
import { groupsWith, SessionGroups, Slice } from "../protocol/reports/breakdown.ts";
import { type Dimension, meaningsOf, overallOf, perDimension, Scores, score } from "../protocol/rubric.ts";
import { classifyFailure, NewCase, NewFix, recordFix } from "./failures.ts";
import { insertJudgement, recordScoreAsOutcome } from "./judging.ts";
import { Metrics, repeatCognition } from "./metrics.ts";
import { observe, recordQuestion } from "./observations.ts";
import { RegressionGate } from "./regression.ts";
import { gateGroups, readRegressionGate } from "./regression-gate.ts";
import { sessionGroups } from "./scores.ts";
import { endDogfoodSession, findDogfoodSession, listDogfoodSessions, wholeSession } from "./sessions.ts";
import { CASE_STATUSES, sessions } from "./tables.ts";
import { knownTerm } from "./terms.ts";
import { triage } from "./triage.ts";

const sessionId = name;
const flag = z.boolean().optional();
const [string, number, boolean] = [z.string(), z.number(), z.boolean()];
const record = z.looseObject({});
const scoreOf = (dimension: Dimension) => score.describe(meaningsOf(dimension));

export const dogfoodTools = [
  defineTool({
    name: "start_dogfood_session",
    description:
      "Begin recording a real use of the product; your tool calls attach to it until it ends. loopType is " +
      "weekly_reset, pre_delegation, company_search or one of the team's own.",
    risk: "Execute",
    followUps: ["end_dogfood_session", "judge_session"],
    input: z.object({ loopType: name, packetVersionUsed: name.optional(), ...Origin.shape }),
    output: z.object({ sessionId: string, loopType: string, startedAt: number }),
    async handler({ packetVersionUsed, ...input }, context) {
      const { db, workspace, caller } = context;
      const loopType = await knownTerm(context, "loop", "loopType", input.loopType);
      const [id, startedAt] = [newId("dogfood"), uniqueNow()];
      await db.insert(sessions).values({
        workspace,
        id,
        loopType,
        grantId: caller.id,
        callSession: context.agentSession,
        status: "open",
        startedAt,
        packetVersionUsed,
        ...loggedOrigin(context.origin ?? {}, input),
      });
      return { sessionId: id, loopType, startedAt };
    },
  }),
  defineTool({
    name: "end_dogfood_session",
    description: "End a session. Calling again adds fields and keeps the end time. Times are in ms.",
    risk: "Write",
    idempotent: true,
    input: z.object({
      sessionId,
      notes: text.optional(),
      timeToFirstUsefulOutput: quantity.min(0).optional(),
      delegationSucceeded: flag,
      packetExported: flag,
    }),
    output: z.object({ sessionId: string, endedAt: number, updated: boolean }),
    async handler({ sessionId, ...given }, context) {
      return { sessionId, endedAt: await endDogfoodSession(context, sessionId, given), updated: true };
    },
  }),
  defineTool({
    name: "judge_session",
    description: "Score a session on six dimensions, from 1 to 5. Another's score outranks the author's own.",
    risk: "Write",
    input: z.object({
      sessionId,
      truthQuality: scoreOf("truth"),
      compressionQuality: scoreOf("compression"),
      anticipationQuality: scoreOf("anticipation"),
      outputQuality: scoreOf("output"),
      delegationQuality: scoreOf("delegation"),
      trustQuality: scoreOf("trust"),
      notes: text.optional(),
      failureClasses: list(name).optional(),
    }),
    output: z.object({
      runId: string,
      sessionId: string,
      overallScore: number,
      dimensions: Scores,
      selfJudged: boolean,
    }),
    async handler({ sessionId, notes, failureClasses, ...given }, context) {
      const session = await findDogfoodSession(context, sessionId);
      const scores = perDimension((dimension) => given[`${dimension}Quality`]);
      const [id, selfJudged] = [newId("judge"), session.grantId === context.caller.id];
      const scoring = { judge: context.caller.name, scores, reasons: {}, unjudged: null };
      await insertJudgement(context, session, {
        ...scoring,
        id,
        kind: "caller",
        selfJudged,
        byPerson: context.caller.kind !== "agent",
        notes,
        failureClasses,
        judgedAt: Date.now(),
      });
      const overallScore = overallOf(scores) as number;
      await recordScoreAsOutcome(context, session);
      return { runId: id, sessionId, overallScore, dimensions: scores, selfJudged };
    },
  }),
  defineTool({
    name: "record_manual_correction",
    description: "Record that a person had to correct a session's output.",
    risk: "Write",
    input: z.object({
      sessionId,
      field: name,
      correctionType: z.enum(["factual", "priority", "scope", "tone", "missing"]),
      beforeValue: text.optional(),
      afterValue: text.optional(),
    }),
    output: z.object({ eventId: string, sessionId: string, recorded: boolean }),
    async handler({ sessionId, ...details }, context) {
      return { eventId: await observe(context, "correction", sessionId, details), sessionId, recorded: true };
    },
  }),
  defineTool({
    name: "record_repeated_question",
    description: "Record that the user had to ask something again.",
    risk: "Write",
    input: z.object({ question: filled(line), sessionId: sessionId.optional(), priorSessionId: sessionId.optional() }),
    output: z.object({ eventId: string, question: string, timeSinceLastAsked: number.nullable(), recorded: boolean }),
    handler: (input, context) => recordQuestion(context, input.question, input.sessionId, input.priorSessionId),
  }),
  defineTool({
    name: "rate_packet_usefulness",
    description: "Record what became of the brief or report that a session produced.",
    risk: "Write",
    input: z.object({
      sessionId,
      packetType: name,
      exported: flag,
      delegated: flag,
      reused: flag,
      abandoned: flag,
      humanEditsCount: z.int().min(0).max(LIMITS.quantity).optional(),
    }),
    output: z.object({ ratingId: string, sessionId: string, recorded: boolean }),
    async handler({ sessionId, ...details }, context) {
      return { ratingId: await observe(context, "rating", sessionId, details), sessionId, recorded: true };
    },
  }),
  defineTool({
    name: "classify_failure",
    description: "Open a failure case in a system layer, such as ingestion or ux_explanation.",
    risk: "Write",
    input: NewCase,
    output: z.object({
      caseId: string,
      systemLayer: string,
      severity: string,
      existingOpenInLayer: number,
      recorded: boolean,
    }),
    handler: (input, context) => classifyFailure(context, input),
  }),
  defineTool({
    name: "record_fix_attempt",
    description:
      "Record a fix for a case. A replayProof naming a later judged session or verified run can verify it; scores alone are a claim.",
    risk: "Write",
    input: NewFix,
    output: z.object({
      summary: string,
      attemptId: string,
      caseId: string,
      status: z.enum(["verified", "proposed"]),
      evidence: z.enum(["observed", "claimed"]),
      caseStatus: z.enum(CASE_STATUSES),
      priorScore: number.nullable(),
      newScore: number.nullable(),
      recorded: boolean,
    }),
    handler: (input, context) => recordFix(context, input),
  }),
  defineTool({
    name: "get_dogfood_sessions",
    description: "Sessions with scores, newest first. With sessionId: that one whole, with calls and judgements.",
    risk: "Read",
    input: z.object({
      loopType: name.optional(),
      limit: pageSize(10),
      before: z.int().min(0).optional(),
      sessionId: sessionId.optional(),
      callOffset: z.int().min(0).optional(),
      ...Slice.shape,
    }),
    output: z.object({ count: number, sessions: z.array(record), groups: SessionGroups }),
    async handler({ sessionId, callOffset, ...query }, context) {
      const loopType = query.loopType && (await knownTerm(context, "loop", "loopType", query.loopType));
      const selection = { loopType, filter: await resolveFilter(context, query) };
      const found = sessionId
        ? [await wholeSession(context, sessionId, callOffset)]
        : await listDogfoodSessions(context, { ...query, ...selection });
      return { count: found.length, sessions: found, groups: await sessionGroups(context, selection, query.groupBy) };
    },
  }),
  defineTool({
    name: "get_failure_triage",
    description: "Failure cases and their fixes by layer, worst first; by default the unresolved ones.",
    risk: "Read",
    input: z.object({ status: z.enum(CASE_STATUSES).optional(), offset: z.int().min(0).optional(), ...Slice.shape }),
    output: z.object({
      status: string,
      totalCases: number,
      nextOffset: number.nullable(),
      byLayer: z.record(string, z.array(record)),
      layerSummary: z.array(z.object({ layer: string, count: number, critical: number })),
      groups: groupsWith({ count: number, critical: number }),
    }),
    handler: async (input, context) => triage(context, { ...input, filter: await resolveFilter(context, input) }),
  }),
  defineTool({
    name: "get_regression_gate",
    description:
      "Whether any loop's scores are too low or have fallen, or a failure case blocks it; and what was ignored.",
    risk: "Read",
    input: z.object({
      version: name.optional().describe("A packetVersionUsed"),
      maxAgeDays: days.optional(),
      ...Slice.shape,
    }),
    output: RegressionGate.extend({
      weeklyResetScore: number.nullable(),
      preDelegationScore: number.nullable(),
      companySearchScore: number.nullable(),
      openFailureCount: number,
      groups: groupsWith(RegressionGate.pick({ passed: true, status: true, summary: true }).shape),
    }),
    async handler({ version, maxAgeDays, ...slice }, context) {
      const since = maxAgeDays && Date.now() - maxAgeDays * 86_400_000;
      const question = { version, since, filter: await resolveFilter(context, slice) };
      return {
        ...(await readRegressionGate(context, question)),
        groups: await gateGroups(context, question, slice.groupBy),
      };
    },
  }),
  defineTool({
    name: "get_repeat_cognition_metrics",
    description: "How much people still repeat, correct and redo. Rates are percent, null when unmeasured.",
    risk: "Read",
    input: z.object({ daysSince: days.default(30), ...Slice.shape }),
    output: z.object({ window: string, ...Metrics.shape, groups: groupsWith(Metrics.shape) }),
    handler: async ({ daysSince, ...slice }, context) =>
      repeatCognition(context, daysSince, await resolveFilter(context, slice), slice.groupBy),
  }),
];
