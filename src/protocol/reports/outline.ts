/** A report in sentences, for the terminal, Markdown and the dashboard alike. */

import { sum } from "../../platform/statistics.ts";
import { duration, plural } from "../../platform/text.ts";
import { FAILURES, type Tokens } from "../calls/record.ts";
import type { Finding, FollowUp, Rate } from "./advice.ts";
import {
  type Cost,
  FACETS,
  type Failures,
  type Group,
  type MeanScore,
  type RunGroup,
  type RunTotals,
  type SessionGroup,
} from "./breakdown.ts";
import { describeWayOut, MOST_CALLS_READ } from "./findings.ts";
import { isEmpty, type Report } from "./report.ts";

/** A place in an agent session: a time, or the first failure of some tools in a row, with a given signature. */
export interface Example {
  session: string;
  at?: number;
  tools?: string[];
  error?: string;
}

export interface Line {
  text: string;
  examples?: Example[];
}

export const examplesOf = (sessions: string[], tools: string[], error?: string): Example[] =>
  sessions.map((session) => ({ session, tools, error }));

export const day = (time: number) => new Date(time).toISOString().slice(0, 10);
const percent = (share: number, places = 0) => `${(100 * share).toFixed(places)}%`;
const number = (value: number) => value.toLocaleString("en");
export const dollars = (usd: number) =>
  `$${usd.toLocaleString("en", { minimumFractionDigits: 2, maximumFractionDigits: 2 })}`;
/** A sum of times, which reads better in hours than in days. */
const spent = (ms: number) => (ms < 90 * 60_000 ? duration(ms) : `${(ms / 3_600_000).toFixed(1)} h`);
const compact = (value: number) => value.toLocaleString("en", { notation: "compact", maximumSignificantDigits: 3 });
/** Joins the parts that there are. */
const listed = (...parts: (string | number | false | null | undefined)[]) => parts.filter(Boolean).join(", ");

export function titleOf({ period, since, until, filter }: Report): string {
  const span = day(since) === day(until - 1) ? day(since) : `${day(since)} to ${day(until - 1)}`;
  const facets = FACETS.map((facet) => filter[facet] && `${facet} ${filter[facet]}`);
  return listed(`Waybill ${period === "span" ? "" : `${period} `}report`, span, ...facets);
}

export function openingOf(report: Report): string {
  const older =
    report.earliest === null
      ? ""
      : ` Earlier calls go back to ${day(report.earliest)}: ask for a longer span to see them.`;
  return volumeOf(report) + older;
}

function volumeOf(report: Report): string {
  const { volume, previous, coverage, filter } = report;
  if (isEmpty(report) && FACETS.some((facet) => filter[facet])) return "Nothing in this span matches the filter.";
  if (isEmpty(report)) return "Nothing was recorded in this span. `waybill import` reads the logs you already have.";
  if (volume.calls === 0) return "No tool calls.";
  const before = previous ? ` (${percent(previous.errors / previous.calls, 1)} in the span before)` : "";
  const capped = coverage.truncated ? ` Only the newest ${plural(MOST_CALLS_READ, "call")} were read.` : "";
  return `${plural(volume.calls, "call")} in ${plural(volume.sessions, "session")}; ${percent(volume.errors / volume.calls, 1)} failed${before}.${capped}`;
}

export const sizeOf = ({ timeLostMs, costLostUsd, calls, sessions, repos, lastAt }: Finding) =>
  listed(
    timeLostMs && spent(timeLostMs),
    costLostUsd && `about ${dollars(costLostUsd)}`,
    `${plural(calls, "call")} in ${plural(sessions, "session")}`,
    repos.length > 0 && `most in ${repos.join(", ")}`,
    lastAt && `last on ${day(lastAt)}`,
  );

function describeFollowUp({ title, fixedAt, before, after, difference, verdict }: FollowUp): Line {
  const range = ({ perThousand, low, high }: Rate) => `${perThousand} (${low} to ${high})`;
  const word = { better: "Better", worse: "Worse", unclear: "No clear change" }[verdict];
  const since =
    after && difference
      ? `${word}: ${range(before)} in a thousand calls before, and ${range(after)} after, from ${number(after.hits)} of ${plural(after.calls, "call")}. The difference is ${range(difference)}.`
      : `Before, it came ${range(before)} times in a thousand calls. This report has no later call of the same repository and agent.`;
  return { text: `${title}. Marked fixed on ${day(fixedAt)}. ${since}` };
}

const describeTime = ({ ms, waitedMs }: Pick<Group, "ms" | "waitedMs">) =>
  ms === null ? null : spent(ms) + (waitedMs ? `, of which ${spent(waitedMs)} waiting for a person` : "");

export const describeCost = ({ tokens, costUsd }: Cost) =>
  tokens &&
  `${compact(sum(Object.values(tokens)))} tokens${costUsd === null ? " with no price" : ` for ${dollars(costUsd)}`}`;

const describeTokens = ({ input, output, cacheRead, cacheWrite, cacheWrite1h }: Tokens) =>
  `${compact(input)} input, ${compact(output)} output, ${compact(cacheRead)} read from the cache and ${compact(cacheWrite + cacheWrite1h)} written to it`;

function timeLines({ time }: Report): Line[] {
  if (!time?.ms) return [];
  const tools = time.tools.map((one) => ({
    text: `${one.tool}: ${describeTime(one)} (${plural(one.calls, "call")}).`,
  }));
  return [{ text: `All tools: ${describeTime(time)}.` }, ...tools];
}

function spendLines({ spend }: Report): Line[] {
  if (!spend?.tokens) return [];
  const lacking = spend.models.some(({ costUsd }) => costUsd === null) ? " Models with no price are not in it." : "";
  const prices = spend.costUsd === null ? "" : ` The cost is at the prices of ${spend.pricesDate}.${lacking}`;
  return [
    { text: `All models: ${describeCost(spend)}. That is ${describeTokens(spend.tokens)}.${prices}` },
    ...spend.models.map((one) => ({ text: `${one.model ?? "An unknown model"}: ${describeCost(one)}.` })),
    ...spend.sessions.map((one) => ({
      text: `Session ${one.session}: ${describeCost(one)}.`,
      examples: [{ session: one.session }],
    })),
  ];
}

export function describeFailures({ kind, calls, hidden, tools }: Failures): string {
  const unnoticed = hidden
    ? ` (${number(hidden)} logged as successes${kind === "no_match" ? "" : ", as after a pipe"})`
    : "";
  return `${plural(calls, "time")}, ${FAILURES[kind]}${unnoticed}: ${tools.map((one) => `${one.tool} ${number(one.calls)}`).join(", ")}.`;
}

export const nameOfGroup = ({ value }: Pick<Group, "value">) => value ?? "Not recorded";

const describeGroup = (group: Group) =>
  `${nameOfGroup(group)}: ${plural(group.calls, "call")} in ${plural(group.sessions, "session")}, ${group.errors} failed and ${group.refused} refused. ${[describeTime(group), describeCost(group)].flatMap((part) => (part ? `${part}.` : [])).join(" ")}`.trim();

const describeRuns = ({ total, verified, failed, needsAttention }: RunTotals) =>
  `${plural(total, "run")}: ${verified} verified, ${failed} failed, ${needsAttention} needing attention.`;

const describeRunGroup = (group: RunGroup) => `${nameOfGroup(group)}, ${describeRuns(group)}`;

export const describeScore = ({ loop, judge, sessions, score }: MeanScore, before: number | null = null) =>
  `${loop}: ${score}${before === null ? "" : ` (was ${before})`} over ${plural(sessions, "session")}, by the ${judge} judge.`;

const describeSessionGroup = (group: SessionGroup) =>
  [
    `${nameOfGroup(group)}, ${plural(group.sessions, "session")}.`,
    ...group.scores.map((one) => describeScore(one)),
  ].join(" ");

function describeError(found: Report["errors"][number]): Line {
  const { tool, error, occurrences, uniqueSessions, trend, before, nextSteps, recovered } = found;
  const change = trend === "new" ? "New: " : trend === "worse" ? `Worse (was ${before}): ` : "";
  // Recommend only steps that worked more than once, since a single success may be chance.
  const way = nextSteps.find(({ succeeded }) => succeeded > 1);
  const once = nextSteps.map(({ steps }) => steps.join(" → ")).join("; ");
  const remedy = way
    ? `Then ${describeWayOut(way)}.`
    : recovered
      ? `Each of these worked once: ${once}.`
      : "No retry has worked.";
  return {
    text: `${change}${tool} failed ${occurrences} times in ${plural(uniqueSessions, "session")} with "${error}". ${remedy}`,
    examples: examplesOf(found.exampleSessions, [tool], error),
  };
}

/** The titled sections that follow a report's findings. */
export function sectionsOf(report: Report): [string, Line[]][] {
  const hasNoFinding = report.findings.length === 0 && report.volume.calls > 0 && report.time;
  const sections: [string, Line[]][] = [
    [
      "What to change",
      hasNoFinding ? [{ text: "Nothing here lost enough time for a reason that Waybill has a change for." }] : [],
    ],
    ["Since the fixes (95% intervals; a change may have another cause)", report.followUps.map(describeFollowUp)],
    [`By ${report.filter.groupBy}`, (report.groups ?? []).map((group) => ({ text: describeGroup(group) }))],
    ["Where time goes", timeLines(report)],
    ["Where tokens go", spendLines(report)],
    ["Failures by kind", report.failures.map((failures) => ({ text: describeFailures(failures) }))],
    ["Errors", report.errors.map(describeError)],
    [
      "Stuck loops",
      report.stuckLoops.map(({ tool, error, loops, failedCalls, timeLostMs, exampleSessions }) => ({
        text: `${tool} kept failing with "${error}": ${plural(loops, "loop")}, ${failedCalls} calls${timeLostMs ? `, ${duration(timeLostMs)}` : ""}. See ${exampleSessions[0]}.`,
        examples: examplesOf(exampleSessions, [tool], error),
      })),
    ],
    [
      (report.riskyCount ?? 0) > report.riskySequences.length
        ? `Risky sequences (the worst ${report.riskySequences.length} of ${report.riskyCount})`
        : "Risky sequences",
      report.riskySequences.map(
        ({ sequence, errorCount, totalCount, errorRate, otherwiseRate, isNew, exampleSessions }) => ({
          text: `${isNew ? "New: " : ""}${sequence.at(-1)} fails ${percent(errorRate)} of the time after ${sequence.slice(0, -1).join(" → ")} (${errorCount} of ${totalCount}), and ${percent(otherwiseRate)} otherwise.`,
          examples: examplesOf(exampleSessions, sequence),
        }),
      ),
    ],
    [
      "Seen with failed sessions (association, not cause)",
      report.outcomes.map(({ sequence, sessions, failureRate, otherwiseRate, exampleSessions }) => ({
        text: `${sequence.join(" → ")}: ${percent(failureRate)} of its ${sessions} sessions failed, and ${percent(otherwiseRate)} of the others.`,
        examples: examplesOf(exampleSessions, sequence),
      })),
    ],
    [
      "Resolved",
      report.resolved.map(({ tool, error, before }) => ({
        text: `${tool} no longer fails with "${error}" (was ${before}).`,
      })),
    ],
    ["Dogfood", report.dogfood.map((one) => ({ text: describeScore(one, one.before) }))],
    [
      `Dogfood by ${report.filter.groupBy}`,
      (report.dogfoodGroups ?? []).map((group) => ({ text: describeSessionGroup(group) })),
    ],
    ["Runs", report.runs.total ? [{ text: describeRuns(report.runs) }] : []],
    [`Runs by ${report.filter.groupBy}`, (report.runGroups ?? []).map((group) => ({ text: describeRunGroup(group) }))],
  ];
  return sections.filter(([, lines]) => lines.length > 0);
}
