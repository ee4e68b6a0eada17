import { and, desc, eq, inArray, isNull, lt } from "drizzle-orm";
import type { Caller } from "../platform/caller.ts";
import type { Scope } from "../platform/database.ts";
import { clip } from "../platform/text.ts";
import type { RunListing, Status } from "../protocol/view.ts";
import type { Run } from "./machine/state.ts";
import { recordClearing } from "./precedents.ts";
import { runs } from "./tables.ts";
import { listingOf } from "./view.ts";

/** An older version never replaces a newer one. */
export async function writeListing(scope: Scope, run: Run): Promise<void> {
  const { db, workspace } = scope;
  const listing = listingOf(run);
  const row = { ...listing, goal: clip(listing.goal, 200), summary: clip(listing.summary, 200), version: run.version };
  const write = db
    .insert(runs)
    .values({ ...row, workspace, grantId: run.grant.id })
    .onConflictDoUpdate({ target: [runs.workspace, runs.runId], set: row, setWhere: lt(runs.version, run.version) });
  await db.batch([write, ...recordClearing(scope, run)]);
}

export async function listRuns(
  { db, workspace, caller }: Scope & { caller: Caller },
  { limit, status, before }: { limit: number; status?: Status; before?: number },
): Promise<RunListing[]> {
  const rows = await db
    .select()
    .from(runs)
    .where(
      and(
        eq(runs.workspace, workspace),
        status && eq(runs.status, status),
        before === undefined ? undefined : lt(runs.createdAt, before),
        caller.checkouts ? inArray(runs.checkout, caller.checkouts) : undefined,
      ),
    )
    .orderBy(desc(runs.createdAt))
    .limit(limit);
  return rows.map(({ workspace: _, version: __, grantId: ___, ...listing }) => listing);
}

export const runsAwaitingCheckout = ({ db, workspace }: Scope) =>
  db
    .select({ runId: runs.runId, grantId: runs.grantId })
    .from(runs)
    .where(and(eq(runs.workspace, workspace), eq(runs.status, "waiting"), isNull(runs.checkout)));
