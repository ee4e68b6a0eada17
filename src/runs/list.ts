import { and, asc, desc, eq, inArray, isNull, lt, not, or, type SQL, sql } from "drizzle-orm";
import { matchesFilter, type StoredFilter } from "../calls/facets.ts";
import type { Caller } from "../platform/caller.ts";
import { clip } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import type { Facet } from "../protocol/reports/breakdown.ts";
import type { RunListing, Status } from "../protocol/view.ts";
import type { Level } from "../receipts/proof.ts";
import type { Run } from "./machine/state.ts";
import { recordClearing } from "./precedents.ts";
import { runs } from "./tables.ts";
import { runGroups } from "./totals.ts";
import { listingOf } from "./view.ts";
import { waitsOf } from "./waits.ts";

/** Writes a run's rows to D1. An older version never replaces a newer one. */
export async function writeListing(scope: Scope, run: Run): Promise<void> {
  const { db, workspace } = scope;
  const { waitingFor: _, ...listing } = listingOf(run);
  const row = { ...listing, goal: clip(listing.goal, 200), summary: clip(listing.summary, 200), version: run.version };
  const write = db
    .insert(runs)
    .values({ ...row, workspace, grantId: run.sentBy ?? run.grant.id })
    .onConflictDoUpdate({ target: [runs.workspace, runs.runId], set: row, setWhere: lt(runs.version, run.version) });
  await db.batch([write, ...recordClearing(scope, run)]);
}

/** The values of the run list's `verdict` filter. */
export const VERDICTS = [
  "verified",
  "accepted",
  "unverified",
  "needs_attention",
  "failed",
  "rejected",
  "cancelled",
  "unfinished",
] as const;

const BY_VERDICT: Record<(typeof VERDICTS)[number], SQL | undefined> = {
  verified: eq(runs.verified, true),
  accepted: eq(runs.decision, "accepted"),
  unverified: and(eq(runs.status, "completed"), eq(runs.verified, false), isNull(runs.decision)),
  needs_attention: eq(runs.status, "needs_attention"),
  failed: and(eq(runs.status, "failed"), isNull(runs.decision)),
  rejected: eq(runs.decision, "rejected"),
  cancelled: eq(runs.status, "cancelled"),
  unfinished: isNull(runs.endedAt),
};

type Context = Scope & { caller: Caller; env: Env };

export interface RunFilter {
  status?: Status;
  verdict?: (typeof VERDICTS)[number];
  level?: Level;
  facets?: StoredFilter;
  /** Match only runs started before, or at, this time. */
  before?: number;
  at?: number;
  /** Paging cursors, each a run's id: match only runs that are older, or newer, than that run. */
  olderThan?: string;
  newerThan?: string;
}

/** A run's sort key, as a subquery. The id breaks ties between runs started in the same millisecond. */
const placeOf = (workspace: string, runId: string) =>
  sql`(SELECT createdAt, runId FROM runs WHERE workspace = ${workspace} AND runId = ${runId})`;

/** Matches a status as it is listed: a run that is stored as running is waiting while no runner works on it. */
async function withStatus(context: Context, status: Status | undefined): Promise<SQL | undefined> {
  if (status !== "running" && status !== "waiting") return status && eq(runs.status, status);
  const isRunning = and(eq(runs.workspace, context.workspace), eq(runs.status, "running"));
  const { runId, checkout } = runs;
  const running = await context.db.select({ runId, checkout, status: runs.status }).from(runs).where(isRunning);
  const ids = JSON.stringify([...(await waitsOf(context, running)).keys()]);
  const isStalled = sql`${runId} IN (SELECT value FROM json_each(${ids}))`;
  return status === "running" ? and(isRunning, not(isStalled)) : or(eq(runs.status, status), isStalled);
}

async function matching(context: Context, filter: RunFilter) {
  const { status, verdict, level, facets = {}, before, at, olderThan, newerThan } = filter;
  const { workspace, caller } = context;
  return and(
    eq(runs.workspace, workspace),
    await withStatus(context, status),
    verdict && BY_VERDICT[verdict],
    level && eq(runs.level, level),
    matchesFilter(runs, facets),
    before === undefined ? undefined : lt(runs.createdAt, before),
    at === undefined ? undefined : eq(runs.createdAt, at),
    olderThan ? sql`(${runs.createdAt}, ${runs.runId}) < ${placeOf(workspace, olderThan)}` : undefined,
    newerThan ? sql`(${runs.createdAt}, ${runs.runId}) > ${placeOf(workspace, newerThan)}` : undefined,
    caller.checkouts ? inArray(runs.checkout, caller.checkouts) : undefined,
  );
}

export const countRuns = async (context: Context, filter: RunFilter) =>
  context.db.$count(runs, await matching(context, filter));

export const groupRuns = async (context: Context, filter: RunFilter, facet?: Facet) =>
  facet ? runGroups(context, await matching(context, filter), facet) : null;

/** Lists matching runs, newest first. With `newerThan`, it returns those closest to that run. */
export async function listRuns(
  context: Context,
  { limit, ...filter }: RunFilter & { limit: number },
): Promise<RunListing[]> {
  const order = filter.newerThan ? asc : desc;
  const rows = await context.db
    .select()
    .from(runs)
    .where(await matching(context, filter))
    .orderBy(order(runs.createdAt), order(runs.runId))
    .limit(limit);
  if (filter.newerThan) rows.reverse();
  const waits = await waitsOf(context, rows);
  return rows.map(({ workspace: _, version: __, grantId: ___, ...listing }) => ({
    ...listing,
    waitingFor: null,
    ...(waits.has(listing.runId) && { status: "waiting", ...waits.get(listing.runId) }),
  }));
}

export const runsAwaitingCheckout = ({ db, workspace }: Scope) =>
  db
    .select({ runId: runs.runId, grantId: runs.grantId })
    .from(runs)
    .where(and(eq(runs.workspace, workspace), eq(runs.status, "waiting"), isNull(runs.checkout)));
