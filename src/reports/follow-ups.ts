/** Findings that were marked fixed, and whether their cause has become rarer since. */

import { and, desc, eq, lt } from "drizzle-orm";
import type { z } from "zod";
import { type Actor, commitWithAudit } from "../auth/audit.ts";
import { type RetainedCall, type RetainedSession, retainedCounts, type Window } from "../patterns/retained.ts";
import { groupBy } from "../platform/collections.ts";
import { Problem } from "../platform/errors.ts";
import { name, time } from "../platform/limits.ts";
import { rateAtLeast, rateAtMost, round, sum } from "../platform/statistics.ts";
import { clip } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { FixedFinding, FollowUp, Incidence, Rate } from "../protocol/reports/advice.ts";
import { FACETS, Filter } from "../protocol/reports/breakdown.ts";
import { PERIODS } from "../protocol/reports/report.ts";
import { findingsOf } from "./findings.ts";
import { type Loss, lossesIn } from "./losses.ts";
import { fixedFindings } from "./tables.ts";

const MOST_FOLLOWED = 10;

type Fixed = typeof fixedFindings.$inferSelect;

const filterKey = (filter: Filter) => JSON.stringify(FACETS.map((facet) => filter[facet]?.toLowerCase() ?? null));
const placeOf = ({ repo, agent }: RetainedCall) => JSON.stringify([repo, agent]);

/** How often a finding's cause occurs among the calls of its places since a time. */
function incidenceOf(
  id: string,
  { cause, tools, places }: Omit<FixedFinding, "before">,
  losses: Loss[],
  sessions: RetainedSession[],
  since = 0,
): Incidence {
  const counts = (call: RetainedCall) => call.at >= since && places.includes(placeOf(call));
  // These two changes answer only the commands that they name.
  const isAnswered = (tool: string) => !["commands_wait", "rerun"].includes(cause) || tools.includes(tool);
  const own = groupBy(
    losses.filter(({ id: its, call }) => its === id && counts(call) && isAnswered(call.tool)),
    ({ call }) => call.session,
  );
  const clusters = sessions.map(({ session, calls }) => ({
    hits: own.get(session)?.length ?? 0,
    calls: calls.filter(counts).length,
  }));
  const [hits, calls] = [sum(clusters.map((one) => one.hits)), sum(clusters.map((one) => one.calls))];
  const rate = hits / calls;
  // The variance between sessions, over what independent calls would have.
  const effect = sum(clusters.map((one) => (one.hits - rate * one.calls) ** 2)) / (calls * rate * (1 - rate));
  return { hits, calls, designEffect: Number.isFinite(effect) ? Math.max(1, effect) : 1 };
}

/** A finding as the calls of a window show it, or null if they do not. */
async function baselineOf(scope: Scope, id: string, window: Window, earlier: Fixed[]) {
  const retained = await retainedCounts(scope, window);
  const losses = retained.sessions.flatMap(lossesIn);
  const found = findingsOf(unfixed(losses, earlier), retained).find((finding) => finding.id === id);
  if (!found) return null;
  const hits = [
    ...groupBy(
      losses.filter((loss) => loss.id === id),
      ({ call }) => placeOf(call),
    ),
  ];
  const most = Math.max(...hits.map(([, { length }]) => length));
  // A busy week in a repository that never had the trouble must not pass for a fix.
  const places = hits.filter(([, { length }]) => 10 * length >= most).map(([place]) => place);
  const kept = { cause: found.cause, title: found.title, tools: found.tools, places };
  return { ...kept, before: incidenceOf(id, kept, losses, retained.sessions, earlier[0]?.fixedAt) };
}

export const Fix = Filter.extend({
  id: name.toLowerCase(),
  /** When it was fixed. By default, now. */
  at: time.optional(),
  /** Where the calls before the fix begin. By default, with all that are retained. */
  since: time.optional(),
});

/** Marks a finding fixed. Marking it again with no time changes nothing, unless it has come back. */
export async function markFixed(actor: Actor, { id, at, since, ...filter }: z.infer<typeof Fix>): Promise<Fixed> {
  const { db, workspace } = actor;
  if (at !== undefined && at > Date.now())
    throw new Problem("invalid", "That time is in the future. Mark it once it is fixed.");
  const fixedAt = at ?? Date.now();
  const earlier =
    at === undefined ? (await fixedBefore(actor, fixedAt + 1, filter)).filter((fixed) => fixed.id === id) : [];
  const from = (start: number | undefined) =>
    baselineOf(actor, id, { ...filter, since: start, until: fixedAt }, earlier);
  // A finding of the usual week may be too faint among all retained calls.
  const found = (await from(since)) ?? (await from(fixedAt - PERIODS.weekly.length));
  if (!found && earlier[0]) return earlier[0];
  if (!found)
    throw new Problem(
      "not_found",
      `The calls before that time have no finding "${clip(id, 40)}". \`waybill report\` gives each one's id.`,
    );
  const set = { filter: filterKey(filter), fixedAt, finding: found };
  const upsert = db
    .insert(fixedFindings)
    .values({ workspace, id, ...set })
    .onConflictDoUpdate({ target: [fixedFindings.workspace, fixedFindings.filter, fixedFindings.id], set });
  await commitWithAudit(actor, "finding.fixed", id, upsert);
  return { workspace, id, ...set };
}

/** Takes back the mark that a finding is fixed. Returns false if there was none. */
export async function unmarkFixed(actor: Actor, { id, ...filter }: z.infer<typeof Fix>): Promise<boolean> {
  const own = and(
    eq(fixedFindings.workspace, actor.workspace),
    eq(fixedFindings.filter, filterKey(filter)),
    eq(fixedFindings.id, id),
  );
  if (!(await actor.db.$count(fixedFindings, own))) return false;
  await commitWithAudit(actor, "finding.unfixed", id, actor.db.delete(fixedFindings).where(own));
  return true;
}

/** The findings that were fixed before a time, for calls under this same filter, newest first. */
export const fixedBefore = ({ db, workspace }: Scope, until: number, filter: Filter) =>
  db
    .select()
    .from(fixedFindings)
    .where(
      and(
        eq(fixedFindings.workspace, workspace),
        eq(fixedFindings.filter, filterKey(filter)),
        lt(fixedFindings.fixedAt, until),
      ),
    )
    .orderBy(desc(fixedFindings.fixedAt));

/** The losses that no fix has answered. One that comes back after its fix is a finding again. */
export function unfixed(losses: Loss[], fixed: Fixed[]): Loss[] {
  const times = new Map(fixed.map(({ id, fixedAt }) => [id, fixedAt]));
  return losses.filter(({ id, call }) => call.at >= (times.get(id) ?? 0));
}

/** Wilson's interval, on as many independent calls as these are worth. */
const rateOf = ({ hits, calls }: Incidence, designEffect: number): Rate => ({
  perThousand: (1000 * hits) / calls,
  low: 1000 * rateAtLeast(hits / designEffect, calls / designEffect),
  high: 1000 * rateAtMost(hits / designEffect, calls / designEffect),
});

const rounded = ({ perThousand, low, high }: Rate): Rate => ({
  perThousand: round(perThousand),
  low: round(low),
  high: round(high),
});

export const followUps = (fixed: Fixed[], losses: Loss[], sessions: RetainedSession[]): FollowUp[] =>
  fixed.slice(0, MOST_FOLLOWED).map(({ id, fixedAt, finding }) => {
    const [was, is] = [finding.before, incidenceOf(id, finding, losses, sessions, fixedAt)];
    const then = rateOf(was, was.designEffect);
    const known = { id, title: finding.title, fixedAt, before: { hits: was.hits, calls: was.calls, ...rounded(then) } };
    if (is.calls === 0) return { ...known, after: null, difference: null, verdict: "unclear" };
    // A few quiet sessions do not show how uneven sessions are, so the earlier ones' unevenness is assumed too.
    const now = rateOf(is, Math.max(is.designEffect, was.designEffect));
    // Newcombe's interval for the difference of two rates.
    const perThousand = now.perThousand - then.perThousand;
    const low = perThousand - Math.hypot(now.perThousand - now.low, then.high - then.perThousand);
    const high = perThousand + Math.hypot(now.high - now.perThousand, then.perThousand - then.low);
    return {
      ...known,
      after: { hits: is.hits, calls: is.calls, ...rounded(now) },
      difference: rounded({ perThousand, low, high }),
      verdict: high < 0 ? "better" : low > 0 ? "worse" : "unclear",
    };
  });
