/** The fields by which a page is filtered and grouped, and the groups that it then shows. */

import type { Child } from "hono/jsx";
import type { FacetValues } from "../calls/facets.ts";
import { FACETS, type Facet, type Slice } from "../protocol/reports/breakdown.ts";
import { nameOfGroup } from "../protocol/reports/outline.ts";
import { Card, type Column, Table } from "./components.tsx";
import { link, type WindowQuery } from "./requests.ts";

export const FACET_LABELS = { repo: "Repository", grant: "Grant", model: "Model", agent: "Agent" };

export const GroupByField = ({ chosen }: { chosen?: Facet }) => (
  <label>
    Group by
    <select name="groupBy" autocomplete="off">
      <option value="">nothing</option>
      {FACETS.map((facet) => (
        <option value={facet} selected={facet === chosen}>
          {FACET_LABELS[facet].toLowerCase()}
        </option>
      ))}
    </select>
  </label>
);

export const SliceFields = ({ query, values }: { query: Slice; values: FacetValues }) => (
  <>
    {FACETS.map((facet) => (
      <label>
        {FACET_LABELS[facet]}
        <select name={facet} autocomplete="off">
          <option value="">any</option>
          {[...values[facet].values()].map((name) => (
            <option value={name} selected={name.toLowerCase() === query[facet]?.toLowerCase()}>
              {name}
            </option>
          ))}
        </select>
      </label>
    ))}
    <GroupByField chosen={query.groupBy} />
  </>
);

/** Chooses the days, the filter and the grouping of a page of patterns. */
export const WindowForm = ({ action, query, values }: { action: string; query: WindowQuery; values: FacetValues }) => (
  <form class="card fields" action={action}>
    <label>
      First day (UTC)
      <input type="date" name="first" value={query.first} />
    </label>
    <label>
      Last day
      <input type="date" name="last" value={query.last} />
    </label>
    <SliceFields query={query} values={values} />
    <button type="submit">Show</button>
  </form>
);

interface GroupsProps<Group> {
  /** What is grouped, such as "Runs". */
  of: string;
  path: string;
  query: Slice & Record<string, string | undefined>;
  groups: Group[] | null;
  columns: Column<Group>[];
}

/** A table of groups, each of which links to the same page with only that group. */
export function Groups<Group extends { value: string | null }>({
  of,
  path,
  query,
  groups,
  columns,
}: GroupsProps<Group>) {
  const { groupBy: facet, ...filter } = query;
  if (!facet || !groups?.length) return null;
  const title = `${of} by ${FACET_LABELS[facet].toLowerCase()}`;
  const name = (group: Group): Child =>
    group.value === null ? (
      nameOfGroup(group)
    ) : (
      <a href={link(path, { ...filter, [facet]: group.value })}>{group.value}</a>
    );
  return (
    <Card title={title}>
      <Table label={title} rows={groups} columns={[[FACET_LABELS[facet], name], ...columns]} />
    </Card>
  );
}

/** A row's repository, agent and model in one line. Null if none is recorded. */
export const originLine = ({ repo, agent, model }: Record<"repo" | "agent" | "model", string | null>) =>
  [repo, agent, model].filter(Boolean).join(" · ") || null;
