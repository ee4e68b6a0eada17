import { duration, escapeMarkdown, oneLine, plural } from "../../platform/text.ts";
import { describeWayOut, MOST_CALLS_READ } from "./findings.ts";
import { isEmpty, type Report } from "./report.ts";

const day = (time: number) => new Date(time).toISOString().slice(0, 10);
const percent = (share: number, places = 0) => `${(100 * share).toFixed(places)}%`;

export function titleOf({ period, since, until }: Report): string {
  const span = day(since) === day(until - 1) ? day(since) : `${day(since)} to ${day(until - 1)}`;
  return `Waybill ${period === "span" ? "" : `${period} `}report, ${span}`;
}

function opening(report: Report): string {
  const { volume, previous, coverage } = report;
  if (isEmpty(report)) return "Nothing was recorded in this span. `waybill import` reads the logs you already have.";
  if (volume.calls === 0) return "No tool calls.";
  const before = previous ? ` (${percent(previous.errors / previous.calls, 1)} in the span before)` : "";
  const capped = coverage.truncated ? ` Only the newest ${plural(MOST_CALLS_READ, "call")} were read.` : "";
  return `${plural(volume.calls, "call")} in ${plural(volume.sessions, "session")}; ${percent(volume.errors / volume.calls, 1)} failed${before}.${capped}`;
}

function describeError({
  tool,
  error,
  occurrences,
  uniqueSessions,
  trend,
  before,
  nextSteps,
  recovered,
}: Report["errors"][number]): string {
  const change = trend === "new" ? "New: " : trend === "worse" ? `Worse (was ${before}): ` : "";
  // Recommend only steps that worked more than once, since a single success may be chance.
  const way = nextSteps.find(({ succeeded }) => succeeded > 1);
  const once = nextSteps.map(({ steps }) => steps.join(" → ")).join("; ");
  const remedy = way
    ? `Then ${describeWayOut(way)}.`
    : recovered
      ? `Each of these worked once: ${once}.`
      : "No retry has worked.";
  return `${change}${tool} failed ${occurrences} times in ${plural(uniqueSessions, "session")} with "${error}". ${remedy}`;
}

/** A report as an opening line and titled sections of sentences, worst first. */
export function outline(report: Report): { opening: string; sections: [string, string[]][] } {
  const { total, verified, failed, needsAttention } = report.runs;
  const sections: [string, string[]][] = [
    ["Errors", report.errors.map(describeError)],
    [
      "Stuck loops",
      report.stuckLoops.map(
        ({ tool, error, loops, failedCalls, timeLostMs, exampleSessions: [example] }) =>
          `${tool} kept failing with "${error}": ${plural(loops, "loop")}, ${failedCalls} calls${timeLostMs ? `, ${duration(timeLostMs)}` : ""}. See ${example}.`,
      ),
    ],
    [
      "Risky sequences",
      report.riskySequences.map(
        ({ sequence, errorCount, totalCount, errorRate, otherwiseRate, isNew }) =>
          `${isNew ? "New: " : ""}${sequence.at(-1)} fails ${percent(errorRate)} of the time after ${sequence.slice(0, -1).join(" → ")} (${errorCount} of ${totalCount}), and ${percent(otherwiseRate)} otherwise.`,
      ),
    ],
    [
      "Seen with failed sessions (association, not cause)",
      report.outcomes.map(
        ({ sequence, sessions, failureRate, otherwiseRate }) =>
          `${sequence.join(" → ")}: ${percent(failureRate)} of its ${sessions} sessions failed, and ${percent(otherwiseRate)} of the others.`,
      ),
    ],
    [
      "Resolved",
      report.resolved.map(({ tool, error, before }) => `${tool} no longer fails with "${error}" (was ${before}).`),
    ],
    [
      "Dogfood",
      report.dogfood.map(
        ({ loop, judge, sessions, score, before }) =>
          `${loop}: ${score}${before === null ? "" : ` (was ${before})`} over ${plural(sessions, "session")}, by the ${judge} judge.`,
      ),
    ],
    [
      "Runs",
      total
        ? [`${plural(total, "run")}: ${verified} verified, ${failed} failed, ${needsAttention} needing attention.`]
        : [],
    ],
  ];
  return { opening: opening(report), sections: sections.filter(([, lines]) => lines.length > 0) };
}

export function renderReport(report: Report, form: "text" | "markdown"): string {
  const { opening, sections } = outline(report);
  const [title, heading, safe] = form === "markdown" ? ["# ", "## ", escapeMarkdown] : ["", "", oneLine];
  const blocks = sections.map(([name, lines]) =>
    [heading + name, ...lines.map((line) => `- ${safe(line)}`)].join("\n"),
  );
  return [`${title}${titleOf(report)}\n${opening}`, ...blocks].join("\n\n");
}
