import { sql } from "drizzle-orm";
import { index, integer, primaryKey, real, sqliteTable, text } from "drizzle-orm/sqlite-core";
import { facetIndexes, originColumns } from "../calls/tables.ts";
import { type Floors, JUDGE_KINDS, type Reasons, type Scores, SEVERITIES } from "../protocol/rubric.ts";

const owned = () => ({ workspace: text().notNull(), id: text().notNull() });
const flag = () => integer({ mode: "boolean" });

/** A team's own loop types and failure layers, and its settings for the built-in loops. */
export const dogfoodTerms = sqliteTable(
  "dogfood_terms",
  {
    workspace: text().notNull(),
    kind: text({ enum: ["loop", "layer"] }).notNull(),
    name: text().notNull(),
    threshold: real(),
    floors: text({ mode: "json" }).$type<Floors>(),
    /** The lowest severity of a failure case that fails the gate. */
    blockOn: text({ enum: SEVERITIES }),
    independent: flag(),
  },
  (table) => [primaryKey({ columns: [table.workspace, table.kind, table.name] })],
);

export const sessions = sqliteTable(
  "dogfood_sessions",
  {
    ...owned(),
    loopType: text().notNull(),
    grantId: text().notNull(),
    /** The agent session of the call log in which this dogfood session was started. */
    callSession: text(),
    status: text({ enum: ["open", "ended", "abandoned"] }).notNull(),
    startedAt: integer().notNull(),
    endedAt: integer(),
    packetVersionUsed: text(),
    notes: text(),
    timeToFirstUsefulOutput: real(),
    delegationSucceeded: flag(),
    packetExported: flag(),
    /** Set only if this is the dogfood session of a delivery run. */
    runId: text(),
    runVerified: flag(),
    /** When it was last ended. Of two copies, the later one counts. */
    updatedAt: integer(),
    ...originColumns(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.id] }),
    index("dogfood_sessions_started").on(table.workspace, table.startedAt),
    index("dogfood_sessions_loop").on(table.workspace, table.loopType, table.startedAt),
    index("dogfood_sessions_open").on(table.workspace, table.startedAt).where(sql`status = 'open'`),
    ...facetIndexes("dogfood_sessions", table, table.startedAt),
  ],
);

/** Judges' scores for dogfood sessions. Append-only. */
export const judgements = sqliteTable(
  "judgements",
  {
    ...owned(),
    sessionId: text().notNull(),
    loopType: text().notNull(),
    sessionStartedAt: integer().notNull(),
    kind: text({ enum: JUDGE_KINDS }).notNull(),
    judge: text().notNull(),
    selfJudged: flag().notNull(),
    /** Whether a person's token gave it. */
    byPerson: flag(),
    rubricVersion: integer().notNull(),
    scores: text({ mode: "json" }).$type<Scores>().notNull(),
    overall: real(),
    reasons: text({ mode: "json" }).$type<Reasons>().notNull(),
    unjudged: text(),
    notes: text(),
    failureClasses: text({ mode: "json" }).$type<string[]>().notNull(),
    judgedAt: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.id] }),
    index("judgements_session").on(table.workspace, table.sessionId, table.judgedAt),
    index("judgements_series").on(table.workspace, table.loopType, table.kind, table.sessionStartedAt, table.judgedAt),
  ],
);

/** Corrections, repeated questions and packet ratings. */
export const observations = sqliteTable(
  "dogfood_observations",
  {
    ...owned(),
    kind: text({ enum: ["correction", "question", "rating"] }).notNull(),
    sessionId: text(),
    /** For a question: a digest of its words, by which its last asking is found. */
    topic: text(),
    details: text({ mode: "json" }).$type<Record<string, unknown>>().notNull(),
    at: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.id] }),
    index("dogfood_observations_session").on(table.workspace, table.sessionId),
    index("dogfood_observations_at").on(table.workspace, table.at),
    index("dogfood_observations_topic").on(table.workspace, table.topic, table.at).where(sql`topic IS NOT NULL`),
  ],
);

export const CASE_STATUSES = ["open", "investigating", "fixed", "wont_fix"] as const;

export const failureCases = sqliteTable(
  "failure_cases",
  {
    ...owned(),
    sessionId: text().notNull(),
    judgeRunId: text(),
    symptom: text().notNull(),
    rootCause: text().notNull(),
    systemLayer: text().notNull(),
    severity: text({ enum: SEVERITIES }).notNull(),
    status: text({ enum: CASE_STATUSES }).notNull(),
    createdAt: integer().notNull(),
    /** The person who set its status, which then only a person changes. */
    setBy: text(),
    /** When its status was last set. Of two copies, the later one counts. */
    updatedAt: integer(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.id] }),
    index("failure_cases_status").on(table.workspace, table.status, table.systemLayer),
  ],
);

export const fixAttempts = sqliteTable(
  "fix_attempts",
  {
    ...owned(),
    caseId: text().notNull(),
    failureClass: text().notNull(),
    rootCause: text().notNull(),
    layerCorrected: text().notNull(),
    description: text().notNull(),
    regressionProtection: text(),
    status: text({ enum: ["verified", "proposed"] }).notNull(),
    evidence: text({ enum: ["observed", "claimed"] }).notNull(),
    priorScore: real(),
    newScore: real(),
    proofSessionId: text(),
    /** The name of the grant that recorded it. Null before 0.3.0. */
    author: text(),
    createdAt: integer().notNull(),
  },
  (table) => [
    primaryKey({ columns: [table.workspace, table.id] }),
    index("fix_attempts_case").on(table.workspace, table.caseId),
  ],
);
