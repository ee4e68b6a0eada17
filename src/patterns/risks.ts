import { z } from "zod";
import { FACET_COLUMNS, namedGroups } from "../calls/facets.ts";
import { learningsAbout, relevantLearnings } from "../learnings/store.ts";
import { subjectWords } from "../learnings/terms.ts";
import { groupBy } from "../platform/collections.ts";
import { round } from "../platform/statistics.ts";
import { clip } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import { roleOf } from "../protocol/calls/commands.ts";
import type { Filter, Slice } from "../protocol/reports/breakdown.ts";
import { describeWayOut } from "../protocol/reports/findings.ts";
import { countSessions, partsOf } from "./count.ts";
import { Counts } from "./counts.ts";
import { rate, recoveries, riskySequences } from "./findings.ts";
import { forecast, prefixesFor, type RecentCalls } from "./forecast.ts";
import { countsIn, retainedCalls } from "./retained.ts";

export const Prediction = z.object({
  risk: z.string(),
  /** How often it happened in the counted calls. Null for a learning, which has no rate. */
  confidence: z.number().nullable(),
  /** For a next call: that rate, smoothed toward the rate of wider contexts where it rests on few calls. */
  probability: z.number().optional(),
  evidence: z.string(),
  category: z.enum(["next_call", "recurring_error", "risky_sequence", "learning"]),
  relatedLearnings: z.array(z.string()),
});
export type Prediction = z.infer<typeof Prediction>;

type Risk = Omit<Prediction, "relatedLearnings"> & { tools: string[] };

/** A tool with fewer calls has no rate to forecast from. */
const LEAST_CALLS = 5;
/** Stems that say nothing of which tool a task needs. */
const VAGUE = new Set([
  "bash",
  "command",
  "exec",
  "shell",
  "mcp",
  "run",
  "get",
  "and",
  "the",
  "for",
  "fil",
  "fix",
  "add",
]);
const stems = (text: string) =>
  (
    text
      .replace(/(?<=[a-z])(?=[A-Z])/g, " ")
      .toLowerCase()
      .match(/\p{L}{3,}/gu) ?? []
  )
    .map((word) => word.replace(/(?<=...)(ing|ed|s|e)$/, ""))
    .filter((word) => !VAGUE.has(word));

/** The risk of failure of each tool that has ever followed the last recent one. The likeliest come first. */
function nextCallRisks(counts: Counts, recent: RecentCalls): Risk[] {
  return counts
    .extending("bigram", ...recent.tools.slice(-1))
    .map(({ key }) => partsOf(key)[1] as string)
    .filter((tool) => (counts.find("tool", tool)?.occurrences ?? 0) >= LEAST_CALLS)
    .flatMap((tool) => forecast(counts, recent, tool) ?? [])
    .filter(({ measured }) => measured.errors > 0)
    .sort((a, b) => b.probability - a.probability)
    .map(({ probability, measured: { sequence, errors, occurrences } }) => ({
      risk: `${sequence.at(-1)} may fail if called next`,
      confidence: rate(errors, occurrences),
      probability: round(probability, 3),
      evidence: `${sequence.join(" → ")} failed ${errors} of ${occurrences} times${recent.failed ? " after such statuses" : ""}.`,
      category: "next_call",
      tools: sequence.slice(-1),
    }));
}

/** Errors and sequences whose tool the task names, or whose message it shares two words or a check's name with. */
function risksOfTask(counts: Counts, task: string): Risk[] {
  const [words, subjects] = [new Set(stems(task)), new Set(subjectWords(task))];
  const shared = (tool: string) => new Set(stems(tool).filter((word) => words.has(word))).size;
  const named = (tool: string) => shared(tool) > 0;
  const isAbout = (error: string) =>
    new Set(subjectWords(error).filter((word) => subjects.has(word))).size >= 2 ||
    stems(error).some((word) => words.has(word) && roleOf(word) === "check");
  const errors = recoveries(counts, 2, 20)
    .filter(({ tool, error }) => named(tool) || isAbout(error))
    .flatMap(({ tool, error, occurrences, nextSteps: [way] }): Risk[] => {
      const calls = counts.find("tool", tool)?.occurrences;
      const evidence = `${occurrences} of ${calls} calls.${way ? ` Afterwards, ${describeWayOut(way)}.` : ""}`;
      return calls
        ? [
            {
              risk: `${tool} fails with: ${error}`,
              confidence: rate(occurrences, calls),
              evidence,
              category: "recurring_error",
              tools: [tool],
            },
          ]
        : [];
    });
  const sequences = riskySequences(counts, 20)
    .filter(({ sequence }) => sequence.some(named))
    .map(
      ({ sequence, errorCount, totalCount, errorRate, otherwiseRate }): Risk => ({
        risk: `${sequence.at(-1)} fails more after ${sequence.slice(0, -1).join(" → ")}`,
        confidence: errorRate,
        evidence: `${errorCount} of ${totalCount} times, against ${Math.round(100 * otherwiseRate)}% otherwise.`,
        category: "risky_sequence",
        tools: sequence.slice(-1),
      }),
    );
  const checks = counts.extending("failedIn", "check").flatMap(({ key, occurrences }): Risk[] => {
    const tool = partsOf(key)[1] as string;
    const calls = counts.find("tool", tool)?.occurrences;
    if (!calls || occurrences < 2 || !named(tool)) return [];
    const evidence = `${occurrences} of ${calls} calls.`;
    return [
      {
        risk: `${tool} finds a fault`,
        confidence: rate(occurrences, calls),
        evidence,
        category: "recurring_error",
        tools: [tool],
      },
    ];
  });
  // A tool that the task names in full comes before one that shares a word with it.
  const fit = ({ tools: [tool = ""] }: Risk) => shared(tool) / (new Set(stems(tool)).size || 1);
  return [...errors, ...checks, ...sequences].sort(
    (a, b) => fit(b) - fit(a) || (b.confidence ?? 0) - (a.confidence ?? 0),
  );
}

const risksIn = (counts: Counts, task: string, recent?: RecentCalls) => [
  ...(recent ? nextCallRisks(counts, recent) : []),
  ...risksOfTask(counts, task),
];

export async function countedRisks(
  scope: Scope,
  task: string,
  recent?: RecentCalls,
  filter: Filter = {},
): Promise<Risk[]> {
  return risksIn(await countsIn(scope, filter, recent && prefixesFor(recent)), task, recent);
}

/** The risks in the retained calls of each value of a facet. Null if no facet is given. */
export async function riskGroups(
  scope: Scope,
  task: string,
  recent: RecentCalls | undefined,
  most: number,
  slice: Slice,
) {
  if (!slice.groupBy) return null;
  const column = FACET_COLUMNS[slice.groupBy];
  const { sessions } = await retainedCalls(scope, slice);
  const parts = sessions.flatMap((session) =>
    Array.from(
      groupBy(session.calls, (call) => call[column] ?? ""),
      ([value, calls]) => ({ ...session, value, calls }),
    ),
  );
  const groups = Array.from(
    groupBy(parts, ({ value }) => value),
    ([value, own]) => {
      const counts = new Counts(countSessions(own));
      const predictions = risksIn(counts, task, recent)
        .slice(0, most)
        .map(({ tools: _, ...risk }) => risk);
      return { value: value as string | null, calls: counts.all.occurrences, predictions };
    },
  );
  return namedGroups(scope, slice.groupBy, groups, ({ calls }) => calls);
}

export async function predictRisks(
  scope: Scope,
  task: string,
  recent: RecentCalls | undefined,
  most: number,
  filter: Filter,
): Promise<Prediction[]> {
  const [risks, learnings] = await Promise.all([
    countedRisks(scope, task, recent, filter),
    relevantLearnings(scope, task, most),
  ]);
  const counted = risks.slice(0, most).map(async ({ tools, ...risk }) => ({
    ...risk,
    relatedLearnings: (await learningsAbout(scope, tools, 3)).map(({ key }) => key),
  }));
  const learned = learnings.map(
    ({ key, content, category, timesSeen }): Prediction => ({
      risk: clip(content, 300),
      confidence: null,
      evidence: `A recorded ${category}${timesSeen > 1 ? `, met in ${timesSeen} runs` : ""}.`,
      category: "learning",
      relatedLearnings: [key],
    }),
  );
  return [...(await Promise.all(counted)), ...learned].slice(0, most);
}
