import type { facetValues } from "../patterns/facets.ts";
import { FACETS } from "../protocol/reports/breakdown.ts";
import type { WindowQuery } from "./requests.ts";

const LABELS = { repo: "Repository", grant: "Grant", model: "Model", agent: "Agent" };

interface Props {
  action: string;
  query: WindowQuery;
  values: Awaited<ReturnType<typeof facetValues>>;
}

/** Chooses the days, the filter and the grouping of a page of patterns. */
export const WindowForm = ({ action, query, values }: Props) => (
  <form class="card fields" action={action}>
    <label>
      First day (UTC)
      <input type="date" name="first" value={query.first} />
    </label>
    <label>
      Last day
      <input type="date" name="last" value={query.last} />
    </label>
    {FACETS.map((facet) => (
      <label>
        {LABELS[facet]}
        <select name={facet}>
          <option value="">any</option>
          {[...values[facet].values()].map((name) => (
            <option selected={name.toLowerCase() === query[facet]?.toLowerCase()}>{name}</option>
          ))}
        </select>
      </label>
    ))}
    <label>
      Group by
      <select name="groupBy">
        <option value="">nothing</option>
        {FACETS.map((facet) => (
          <option value={facet} selected={facet === query.groupBy}>
            {LABELS[facet].toLowerCase()}
          </option>
        ))}
      </select>
    </label>
    <button type="submit">Show</button>
  </form>
);
