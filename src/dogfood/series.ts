/** Chooses the scores that the regression gate counts, and names those that it does not. Pure. */

import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import { entriesOf, type Faceted, type StoredFilter } from "../calls/facets.ts";
import { plural, some } from "../platform/text.ts";
import { JUDGE_KINDS, perDimension, RUBRIC_VERSION } from "../protocol/rubric.ts";
import { type Point, SESSIONS_COMPARED, SESSIONS_TESTED, type Series } from "./falls.ts";
import type { DogfoodSession, Judgement } from "./sessions.ts";
import { countedOf, withoutInterested } from "./standing.ts";
import type { Loop } from "./terms.ts";

export type JudgedSession = Pick<
  DogfoodSession,
  "id" | "startedAt" | "status" | "packetVersionUsed" | keyof Faceted
> & {
  /** The name of its grant. */
  author: string | null;
  /** Oldest first. */
  judgements: Judgement[];
};

/** What the gate is asked about: the dogfood sessions of one version, since a time, or of a filter. */
export interface Question {
  version?: string;
  since?: number;
  /** Unlike those of another version or age, the sessions that it leaves out are no baseline either. */
  filter?: StoredFilter;
}

const REASONS = {
  outranked: "with its author's own score, which another judge's outranks",
  not_lowest: "with a score above another judge's, of which the lowest counts",
  interested: "scored afterwards by the author of a later one, who cannot lower its baseline",
  revised: "with an earlier score that its judge has since changed",
  self_judged: "judged by nobody but the author",
  unjudged: "with no score",
  abandoned: "never ended, and judged by nobody but the author",
  other_version: "of another version, or of none",
  filtered_out: "of another repository, agent, model or grant",
  unlabelled: "with no repository, agent or model by which to match the filter",
  run_only: "scored only by a run's own judges, which cannot stand in for an independent one",
  too_old: "older than the maximum age",
  unscored_floor: "with no score on a dimension that has a floor",
  not_gated: "in a loop that has no threshold",
  open_case: "unresolved, but blocking nothing",
  claimed_fix: "closed by a claimed fix, but blocking nothing",
};
type Reason = keyof typeof REASONS;

export const Ignored = z.object({
  loop: z.string(),
  reason: z.enum(Object.keys(REASONS) as Reason[]),
  count: z.number(),
  /** The first few dogfood sessions or failure cases. */
  ids: z.array(z.string()),
  message: z.string(),
});
export type Ignored = z.infer<typeof Ignored>;

export const IDS_NAMED = 3;

export function ignoring(
  loop: string,
  reason: Reason,
  ids: string[],
  { count = ids.length, noun = "session", labels = ids } = {},
): Ignored {
  const message = `${loop}: ${plural(count, noun)} ${REASONS[reason]} (${some(labels, IDS_NAMED, count)}).`;
  return { loop, reason, count, ids: ids.slice(0, IDS_NAMED), message };
}

/** A loop's series, one for each kind of judge, from its dogfood sessions, which come newest first. */
export function seriesOf(loop: Loop, sessions: JudgedSession[], { version, since = 0, filter = {} }: Question) {
  const left = new Map<Reason, Map<string, string>>();
  const leave = (reason: Reason, id: string, label = id) =>
    left.set(reason, (left.get(reason) ?? new Map()).set(id, label));
  const chosen = JUDGE_KINDS.map((judge) => ({
    judge,
    current: [] as Point[],
    earlier: [] as Point[],
    tested: [] as JudgedSession[],
  }));
  let wasJudged = false;

  for (const session of sessions) {
    const { id, startedAt, status, packetVersionUsed, judgements, repo } = session;
    const scored = judgements.filter(({ overall, rubricVersion }) => overall && rubricVersion === RUBRIC_VERSION);
    const differing = entriesOf(filter).filter(([column, value]) => session[column] !== value);
    if (differing.length > 0) {
      leave(differing.some(([column]) => session[column]) ? "filtered_out" : "unlabelled", id);
      // A loop that only other repositories use is not asked of this one.
      wasJudged ||= scored.length > 0 && (!repo || !("repo" in filter) || repo === filter.repo);
      continue;
    }
    const isOfVersion = version === undefined || packetVersionUsed === version;
    const isCurrent = isOfVersion && startedAt >= since;
    if (!isCurrent) leave(isOfVersion ? "too_old" : "other_version", id);
    else if (scored.length === 0) leave("unjudged", id);
    const note = (reason: Reason, label?: string) => isCurrent && leave(reason, id, label);

    for (const { judge, current, earlier, tested } of chosen) {
      const given = scored.filter(({ kind }) => kind === judge);
      const own = withoutInterested(given, (one) =>
        tested.some((later) => later.author === one.judge && later.startedAt <= one.judgedAt),
      );
      for (const dropped of given.filter((one) => !own.includes(one)))
        leave("interested", id, `${id} had ${dropped.overall} from ${dropped.judge}`);
      const counted = countedOf(own);
      if (counted.length === 0) continue;
      const isOwnWord = counted.every(({ selfJudged }) => selfJudged);
      if (isOwnWord && status === "abandoned") {
        note("abandoned");
        continue;
      }
      wasJudged = true;
      if (isOwnWord && loop.independent) {
        note("self_judged");
        continue;
      }
      // No judge's low score on one dimension is hidden by another's lower mean.
      const lowest = (values: (number | null)[]) =>
        values.filter((value) => value !== null).sort((a, b) => a - b)[0] ?? null;
      const overall = lowest(counted.map((one) => one.overall)) as number;
      const scores = perDimension((name) => lowest(counted.map((one) => one.scores[name])));
      for (const other of judge === "caller" ? own : []) {
        if (counted.includes(other) ? other.overall === overall : isDeepStrictEqual(other.scores, scores)) continue;
        const isRevised = own.findLast((later) => later.judge === other.judge) !== other;
        const reason = isRevised ? "revised" : counted.includes(other) ? "not_lowest" : "outranked";
        note(reason, `${id} had ${other.overall} from ${other.judge}`);
      }
      const point = { sessionId: id, startedAt, overall, scores };
      if (isCurrent && current.length < SESSIONS_TESTED) tested.push(session);
      if (isCurrent) current.push(point);
      else if (current.length > 0) earlier.push(point);
    }
  }

  const series = chosen
    .filter(({ current }) => current.length > 0)
    .map(({ judge, current, earlier }): Series => {
      const points = [...current, ...earlier].slice(0, SESSIONS_COMPARED);
      return { loop: loop.name, judge, points, current: Math.min(current.length, points.length) };
    });
  const all = sessions.map(({ id }) => id);
  const ignored =
    loop.threshold === null
      ? [ignoring(loop.name, "not_gated", all)]
      : Array.from(left, ([reason, labels]) =>
          ignoring(loop.name, reason, [...labels.keys()], { labels: [...labels.values()] }),
        );
  return { series, ignored: ignored.filter(({ count }) => count > 0), wasJudged };
}
