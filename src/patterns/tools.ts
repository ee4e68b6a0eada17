import { z } from "zod";
import { ingest } from "../calls/ingest.ts";
import { learningsAbout } from "../learnings/store.ts";
import { groupBy } from "../platform/collections.ts";
import { newId } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { days, filled, list, name, pageSize, text } from "../platform/limits.ts";
import { clip } from "../platform/text.ts";
import { defineTool } from "../platform/worker/tool.ts";
import { CALL_STATUSES, LONGEST_CALL_MS, loggedOrigin, Origin } from "../protocol/calls/record.ts";
import { Failures, Group, groupsWith, Slice, Spend } from "../protocol/reports/breakdown.ts";
import {
  Coverage,
  FailureProne,
  OutcomeLink,
  Recovery,
  RiskySequence,
  Sequence,
  StuckLoop,
} from "../protocol/reports/findings.ts";
import { failuresByKind, groupsOf, spendOf } from "./breakdown.ts";
import { partsOf } from "./count.ts";
import { storedCounts } from "./counts.ts";
import * as findings from "./findings.ts";
import { catchUp } from "./miner.ts";
import { isNarrowed, retainedCounts } from "./retained.ts";
import { Prediction, predictRisks, riskGroups } from "./risks.ts";

/** A query first counts up to this many batches of backlog, so that it includes calls made a moment ago. */
export const BATCHES_PER_QUERY = 12;
const FINDINGS = 5;
const DAY = 86_400_000;

const [string, number] = [z.string(), z.number()];
const time = z.int().min(0).optional();
const ToolUse = z.object({
  toolName: string,
  calls: number,
  errors: number,
  errorRate: number,
  avgDurationMs: number.nullable(),
});

export const patternTools = [
  defineTool({
    name: "log_tool_call",
    description: "Log a call made to some other tool. Calls to and through Waybill are logged already.",
    risk: "Write",
    unmined: true,
    input: z.object({
      sessionId: name.optional().describe("Default: this session"),
      toolName: name,
      durationMs: z.number().min(0).max(LONGEST_CALL_MS).optional(),
      resultStatus: z.enum(["success", "error", "partial"]).default("success"),
      error: text.optional(),
      phase: name.optional(),
      id: name.optional().describe("Unique; makes a retry safe"),
      ...Origin.shape,
    }),
    output: z.object({ id: string, sessionId: string, toolName: string, resultStatus: string, logged: z.boolean() }),
    async handler({ id = newId("call"), ...given }, context) {
      const call = {
        ...given,
        ...loggedOrigin(context.origin ?? {}, given),
        sessionId: given.sessionId ?? context.agentSession,
      };
      await ingest(context, { calls: [{ ...call, id }] });
      return { id, sessionId: call.sessionId, toolName: call.toolName, resultStatus: call.resultStatus, logged: true };
    },
  }),
  defineTool({
    name: "get_trajectory_analysis",
    description: "Which tools were used, which erred and what it cost, in one session or lately.",
    risk: "Read",
    unmined: true,
    input: z.object({
      sessionId: name.optional(),
      sinceDaysAgo: days.optional().describe("Default: 30, or all of a named session"),
      limit: pageSize(15),
      ...Slice.shape,
    }),
    output: z.object({
      totalCalls: number,
      uniqueTools: number,
      uniqueSessions: number,
      timeRange: Coverage,
      topTools: z.array(ToolUse),
      phaseDistribution: z.array(z.object({ phase: string, count: number })),
      topPatterns: z.array(Sequence),
      errorProneTools: z.array(ToolUse),
      failures: z.array(Failures),
      spend: Spend,
      groups: z.array(Group).nullable(),
      pendingCalls: number,
    }),
    async handler({ sinceDaysAgo, limit, groupBy: facet, ...window }, context) {
      const pendingCalls = await catchUp(context, BATCHES_PER_QUERY);
      const age = sinceDaysAgo ?? (window.sessionId ? undefined : 30);
      const retained = await retainedCounts(context, { ...window, since: age && Date.now() - age * DAY });
      const { counts, sessions, coverage } = retained;
      const phases = groupBy(
        sessions.flatMap(({ calls }) => calls.flatMap(({ phase }) => phase ?? [])),
        String,
      );
      const tools = counts
        .of("tool")
        .sort(findings.mostCommon)
        .map(({ key, occurrences, errors, ms, timed }) => ({
          toolName: partsOf(key)[0] as string,
          calls: occurrences,
          errors,
          errorRate: findings.rate(errors, occurrences),
          avgDurationMs: timed ? Math.round(ms / timed) : null,
        }));
      return {
        totalCalls: counts.all.occurrences,
        uniqueTools: tools.length,
        uniqueSessions: counts.all.sessions,
        timeRange: coverage,
        topTools: tools.slice(0, limit),
        phaseDistribution: Array.from(phases, ([phase, { length }]) => ({ phase, count: length }))
          .sort((a, b) => b.count - a.count)
          .slice(0, limit),
        topPatterns: findings.commonSequences(counts, "bigram", 1, limit),
        errorProneTools: tools
          .filter(({ errors }) => errors > 0)
          .sort((a, b) => b.errors - a.errors)
          .slice(0, limit),
        failures: failuresByKind(counts),
        spend: spendOf(retained),
        groups: await groupsOf(context, retained, facet),
        pendingCalls,
      };
    },
  }),
  defineTool({
    name: "mine_session_patterns",
    description:
      "Which tool sequences succeed or fail, what gets an agent out of each error, and where it gets stuck. " +
      "sessionFilter is part of a session id; since and until are epoch ms.",
    risk: "Read",
    unmined: true,
    input: z.object({
      minOccurrences: z.int().min(1).default(2),
      maxPatterns: z.int().min(1).max(100).optional().describe("Default: 20 pairs, and 5 of each finding"),
      sessionFilter: z.string().max(200).optional(),
      since: time,
      until: time,
      ...Slice.shape,
    }),
    output: z.object({
      totalSessions: number,
      totalCalls: number,
      pendingCalls: number,
      coverage: Coverage,
      failures: z.array(Failures),
      groups: z.array(Group).nullable(),
      riskySequences: z.array(RiskySequence),
      recoveries: z.array(Recovery),
      stuckLoops: z.array(StuckLoop),
      outcomes: z.array(OutcomeLink),
      learnings: z.array(z.object({ key: string, content: string })),
      bigramPatterns: z.array(Sequence),
      trigramPatterns: z.array(Sequence),
      failureProneSequences: z.array(FailureProne),
      summary: z.object({
        totalBigramsFound: number,
        totalTrigramsFound: number,
        totalFailurePatterns: number,
        avgBigramSuccessRate: number.nullable(),
      }),
    }),
    async handler({ minOccurrences, maxPatterns: given, ...window }, context) {
      const [maxPatterns, most] = [given ?? 20, Math.max(given ?? 0, FINDINGS)];
      const pendingCalls = await catchUp(context, BATCHES_PER_QUERY);
      const retained = isNarrowed(window) ? await retainedCounts(context, window) : null;
      const counts = retained?.counts ?? (await storedCounts(context, [], most));
      const coverage = retained?.coverage ?? { source: "counts" as const, from: null, to: null, truncated: false };
      const bigramPatterns = findings.commonSequences(counts, "bigram", minOccurrences, maxPatterns);
      const trigramPatterns = findings.commonSequences(
        counts,
        "trigram",
        minOccurrences,
        Math.max(5, Math.floor(maxPatterns / 2)),
      );
      const failureProneSequences = findings.failureProne(counts, minOccurrences);
      const riskySequences = findings.riskySequences(counts, most);
      const recoveries = findings.recoveries(counts, minOccurrences, most);
      const troubled = [
        ...riskySequences.flatMap(({ sequence }) => sequence.slice(-1)),
        ...recoveries.map(({ tool }) => tool),
      ];
      const learnings = await learningsAbout(context, troubled, FINDINGS);
      return {
        totalSessions: counts.all.sessions,
        totalCalls: counts.all.occurrences,
        pendingCalls,
        coverage,
        failures: failuresByKind(counts),
        groups: retained && (await groupsOf(context, retained, window.groupBy)),
        riskySequences,
        recoveries,
        stuckLoops: findings.stuckLoops(counts, most),
        outcomes: findings.outcomeLinks(counts, most),
        learnings: learnings.map(({ key, content }) => ({ key, content: clip(content, 300) })),
        bigramPatterns,
        trigramPatterns,
        failureProneSequences,
        summary: findings.summarise(bigramPatterns, trigramPatterns, failureProneSequences),
      };
    },
  }),
  defineTool({
    name: "predict_risks_from_patterns",
    description:
      "What is likely to go wrong in a task, or in the next call after recentTools. confidence is a measured rate.",
    risk: "Read",
    unmined: true,
    input: z.object({
      taskDescription: filled(text),
      maxPredictions: z.int().min(1).max(20).default(5),
      recentTools: list(name).default([]),
      recentStatuses: list(z.enum(CALL_STATUSES)).optional().describe("One for each of recentTools"),
      ...Slice.shape,
    }),
    output: z.object({
      predictions: z.array(Prediction),
      groups: groupsWith({ calls: number, predictions: z.array(Prediction.omit({ relatedLearnings: true })) }),
    }),
    async handler({ taskDescription, maxPredictions, recentTools, recentStatuses, groupBy, ...filter }, context) {
      if (recentStatuses && recentStatuses.length !== recentTools.length) {
        throw new Problem("invalid", "recentStatuses: give one status for each of recentTools.");
      }
      const failed = recentStatuses?.slice(-2).map((status) => status === "error") ?? null;
      const recent = recentTools.length ? { tools: recentTools.slice(-2), failed } : undefined;
      await catchUp(context, BATCHES_PER_QUERY);
      return {
        predictions: await predictRisks(context, taskDescription, recent, maxPredictions, filter),
        groups: await riskGroups(context, taskDescription, recent, maxPredictions, { ...filter, groupBy }),
      };
    },
  }),
];
