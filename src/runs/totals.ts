/** How many runs there are, and how they ended. */

import { count, type SQL, sql } from "drizzle-orm";
import { FACET_COLUMNS, namedGroups } from "../calls/facets.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Facet, RunGroup } from "../protocol/reports/breakdown.ts";
import { runs } from "./tables.ts";

export const RUN_TOTALS = {
  total: count(),
  verified: sql<number>`total(verified)`,
  failed: sql<number>`total(status = 'failed')`,
  needsAttention: sql<number>`total(status = 'needs_attention')`,
};

/** The totals of the runs that meet a condition, for each value of a facet. Null if no facet is given. */
export async function runGroups(scope: Scope, where: SQL | undefined, facet?: Facet): Promise<RunGroup[] | null> {
  if (!facet) return null;
  const value = runs[FACET_COLUMNS[facet]];
  const groups = await scope.db
    .select({ value, ...RUN_TOTALS })
    .from(runs)
    .where(where)
    .groupBy(value);
  return namedGroups(scope, facet, groups, ({ total }) => total);
}
