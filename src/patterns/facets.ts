/** Filters by who made a call and where. */

import { eq } from "drizzle-orm";
import { grants } from "../auth/tables.ts";
import { Problem } from "../platform/errors.ts";
import { clip, some } from "../platform/text.ts";
import { batchOf, type Scope } from "../platform/worker/database.ts";
import { FACETS, type Facet, type Filter } from "../protocol/reports/breakdown.ts";

export const FACET_COLUMNS = { repo: "repo", grant: "grantId", model: "model", agent: "agent" } as const;
/** A call's or a message's facets, as they are stored. */
export type Faceted = Record<(typeof FACET_COLUMNS)[Facet], string | null>;

const MOST_VALUES = 1000;

/** Steps through an index from one value to the next, so that it reads one row for each. */
const VALUES = `WITH RECURSIVE found(value) AS (
  SELECT '' UNION ALL
  SELECT (SELECT min(value) FROM session_facets f WHERE workspace = ?1 AND facet = ?2 AND f.value > found.value)
  FROM found WHERE value IS NOT NULL LIMIT ${MOST_VALUES + 1}
) SELECT value FROM found WHERE value != ''`;

/** For each facet, the stored values that retained calls have, each with its name. A grant is stored as its id. */
export async function facetValues(scope: Scope): Promise<Record<Facet, Map<string, string>>> {
  const { db, workspace } = scope;
  const [found, named] = await Promise.all([
    batchOf<{ value: string }[]>(
      scope,
      FACETS.map((facet) => [db.$client.prepare(VALUES).bind(workspace, facet)]),
    ),
    db.select({ id: grants.id, name: grants.name }).from(grants).where(eq(grants.workspace, workspace)),
  ]);
  const names = new Map(named.map(({ id, name }) => [id, name]));
  const valuesOf = (at: number) => new Map(found[at]?.map(({ value }) => [value, names.get(value) ?? value]));
  return Object.fromEntries(FACETS.map((facet, at) => [facet, valuesOf(at)])) as never;
}

export const isFiltered = (filter: Filter) => FACETS.some((facet) => filter[facet] !== undefined);

/** The stored values that a filter's names stand for, in any letter case. Throws on a name that no retained call has. */
export async function resolveFilter(scope: Scope, filter: Filter): Promise<Partial<Faceted>> {
  if (!isFiltered(filter)) return {};
  const known = await facetValues(scope);
  const stored: Partial<Faceted> = {};
  for (const facet of FACETS) {
    const [given, values] = [filter[facet], [...known[facet]]];
    if (given === undefined) continue;
    const [value] =
      values.find(([, name]) => name === given) ??
      values.find(([, name]) => name.toLowerCase() === given.toLowerCase()) ??
      [];
    const choices = values.length
      ? `Choose from ${some(
          values.map(([, name]) => name),
          20,
        )}.`
      : "None has one: import the logs again.";
    if (!value) throw new Problem("not_found", `No retained call has the ${facet} "${clip(given, 60)}". ${choices}`);
    stored[FACET_COLUMNS[facet]] = value;
  }
  return stored;
}
