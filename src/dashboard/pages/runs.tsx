import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { facetValues, resolveFilter } from "../../calls/facets.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { name } from "../../platform/limits.ts";
import { plural } from "../../platform/text.ts";
import { Slice } from "../../protocol/reports/breakdown.ts";
import { STATUSES } from "../../protocol/view.ts";
import { LEVELS } from "../../receipts/proof.ts";
import { countRuns, groupRuns, listRuns, VERDICTS } from "../../runs/list.ts";
import { count, Empty, Options } from "../components.tsx";
import { Groups, SliceFields } from "../filters.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { link, PAGE_SIZE, position, queryOf } from "../requests.ts";
import { RunTable } from "../tables.tsx";

const Query = Slice.extend({
  verdict: z.enum(VERDICTS).optional(),
  level: z.enum(LEVELS).optional(),
  status: z.enum(STATUSES).optional(),
  before: position,
  olderThan: name.optional(),
  newerThan: name.optional(),
});

const Choice = (props: { label: string; name: string; of: readonly string[]; chosen?: string }) => (
  <label>
    {props.label}
    <select name={props.name}>
      <option value="">any</option>
      <Options of={props.of} chosen={props.chosen} />
    </select>
  </label>
);

export const runsPage = new Hono<Pages>().get("/runs", pageHeaders, signedIn(...PEOPLE), async (c) => {
  const [context, query] = [{ ...c.var, env: c.env }, queryOf(c, Query)];
  const { before, olderThan, newerThan, ...filter } = query;
  const { verdict, level, status, groupBy } = filter;
  const chosen = { verdict, level, status, facets: await resolveFilter(context, filter) };
  const [rows, total, groups, values] = await Promise.all([
    listRuns(context, { ...chosen, before, olderThan, newerThan, limit: PAGE_SIZE }),
    countRuns(context, chosen),
    groupRuns(context, chosen, groupBy),
    facetValues(context),
  ]);
  const [first, last] = [rows[0]?.runId, rows.at(-1)?.runId];
  const newer = first ? await countRuns(context, { ...chosen, newerThan: first }) : 0;
  const shown = rows.length < total && rows.length > 0 ? `${newer + 1} to ${newer + rows.length} of ` : "";
  return c.html(
    <Page c={c} title="Runs" lead={shown + plural(total, "run")}>
      <form class="card fields" action="/runs">
        <Choice label="Verdict" name="verdict" of={VERDICTS} chosen={verdict} />
        <Choice label="Proof" name="level" of={LEVELS} chosen={level} />
        <SliceFields query={query} values={values} />
        <button type="submit">Filter</button>
      </form>
      <Groups
        of="Runs"
        path="/runs"
        query={filter}
        groups={groups}
        columns={[
          ["Runs", (group) => count(group.total), "number"],
          ["Verified", ({ verified }) => count(verified), "number"],
          ["Failed", ({ failed }) => count(failed), "number"],
          ["Need attention", ({ needsAttention }) => count(needsAttention), "number"],
        ]}
      />
      <div class="card">
        {rows.length === 0 && Object.keys(query).length > 0 ? (
          <Empty>No run matches.</Empty>
        ) : (
          <RunTable label="Runs" runs={rows} />
        )}
      </div>
      <nav class="actions" aria-label="Pages">
        {newer > PAGE_SIZE && (
          <a class="button" href={link("/runs", filter)}>
            First page
          </a>
        )}
        {newer > 0 && (
          <a
            class="button"
            rel="prev"
            href={link("/runs", { ...filter, newerThan: newer > PAGE_SIZE ? first : undefined })}
          >
            Previous page
          </a>
        )}
        {last && newer + rows.length < total && (
          <a class="button" rel="next" href={link("/runs", { ...filter, olderThan: last })}>
            Next page
          </a>
        )}
      </nav>
    </Page>,
  );
});
