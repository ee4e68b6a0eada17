/** Filters and groups calls, runs and dogfood sessions by who made them and where. */

import { and, eq, isNull } from "drizzle-orm";
import type { SQLiteColumn } from "drizzle-orm/sqlite-core";
import { grants } from "../auth/tables.ts";
import { Problem } from "../platform/errors.ts";
import { clip, some } from "../platform/text.ts";
import { batchOf, type Scope } from "../platform/worker/database.ts";
import { originName } from "../protocol/calls/record.ts";
import { FACETS, type Facet, type Filter } from "../protocol/reports/breakdown.ts";

export const FACET_COLUMNS = { repo: "repo", grant: "grantId", model: "model", agent: "agent" } as const;
/** A row's facets, as they are stored. */
export type Faceted = Record<(typeof FACET_COLUMNS)[Facet], string | null>;
/** A filter in stored values. Null asks for the rows that have none. */
export type StoredFilter = Partial<Faceted>;

const MOST_VALUES = 1000;
const MOST_GROUPS = 50;

/** Steps through an index from one value to the next, so that it reads one row for each. */
const distinct = (table: string, column: string, where = "true") => `WITH RECURSIVE found(one) AS (
  SELECT '' UNION ALL
  SELECT (SELECT min(${column}) FROM ${table} WHERE workspace = ?1 AND ${where} AND ${column} > one)
  FROM found WHERE one IS NOT NULL LIMIT ${MOST_VALUES + 1}
) SELECT one AS value FROM found WHERE one != ''`;

const queriesFor = (facet: Facet) => [
  distinct("session_facets", "value", `facet = '${facet}'`),
  ...["runs", "dogfood_sessions"].map((table) => distinct(table, FACET_COLUMNS[facet])),
];

async function grantNames({ db, workspace }: Scope) {
  const named = await db
    .select({ id: grants.id, name: grants.name })
    .from(grants)
    .where(eq(grants.workspace, workspace));
  return new Map(named.map(({ id, name }) => [id, name]));
}

export type FacetValues = Record<Facet, Map<string, string>>;

/** For each facet, the stored values that are in use, each with its name. A grant is stored as its id. */
export async function facetValues(scope: Scope): Promise<FacetValues> {
  const [found, names] = await Promise.all([
    batchOf<{ value: string }[]>(
      scope,
      FACETS.map((facet) => queriesFor(facet).map((query) => scope.db.$client.prepare(query).bind(scope.workspace))),
    ),
    grantNames(scope),
  ]);
  const valuesOf = (facet: Facet, at: number) =>
    new Map(
      found[at]
        ?.map(({ value }): [string, string] => [value, (facet === "grant" && names.get(value)) || value])
        .sort(([, a], [, b]) => a.localeCompare(b)),
    );
  return Object.fromEntries(FACETS.map((facet, at) => [facet, valuesOf(facet, at)])) as never;
}

export const isFiltered = (filter: Filter) => FACETS.some((facet) => filter[facet] !== undefined);

/** The stored values that a filter's names stand for, in any letter case. Throws on a name that is not in use. */
export async function resolveFilter(scope: Scope, filter: Filter): Promise<StoredFilter> {
  if (!isFiltered(filter)) return {};
  const known = await facetValues(scope);
  const stored: StoredFilter = {};
  for (const facet of FACETS) {
    const [given, values] = [filter[facet], [...known[facet]]];
    if (given === undefined) continue;
    const wanted = facet === "grant" ? given : originName(facet, given);
    const [value] =
      values.find(([, name]) => name === wanted) ??
      values.find(([, name]) => name.toLowerCase() === given.toLowerCase()) ??
      [];
    const choices = values.length
      ? `Choose from ${some([...known[facet].values()], 20)}.`
      : "None is recorded yet. Logs that an earlier release imported get one if you import them again.";
    if (!value)
      throw new Problem(
        "not_found",
        `No retained call, run or session has the ${facet} "${clip(given, 60)}". ${choices}`,
      );
    stored[FACET_COLUMNS[facet]] = value;
  }
  return stored;
}

export const entriesOf = (stored: StoredFilter) =>
  Object.entries(stored).filter(([, value]) => value !== undefined) as [keyof Faceted, string | null][];

/** The condition that a table's row matches a filter. Undefined for an empty filter. */
export const matchesFilter = (table: Record<keyof Faceted, SQLiteColumn>, stored: StoredFilter) =>
  and(
    ...entriesOf(stored).map(([column, value]) => (value === null ? isNull(table[column]) : eq(table[column], value))),
  );

/** The largest groups, each with its stored value replaced by that value's name. */
export async function namedGroups<Group extends { value: string | null }>(
  scope: Scope,
  facet: Facet,
  groups: Group[],
  sizeOf: (group: Group) => number,
): Promise<Group[]> {
  const names = facet === "grant" ? await grantNames(scope) : null;
  return groups
    .toSorted((a, b) => sizeOf(b) - sizeOf(a))
    .slice(0, MOST_GROUPS)
    .map((group) => ({ ...group, value: names?.get(group.value ?? "") ?? (group.value || null) }));
}
