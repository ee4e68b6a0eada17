import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { name } from "../../platform/limits.ts";
import { plural } from "../../platform/text.ts";
import { STATUSES } from "../../protocol/view.ts";
import { LEVELS } from "../../receipts/proof.ts";
import { countRuns, listRuns, VERDICTS } from "../../runs/list.ts";
import { Empty, Options } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { link, PAGE_SIZE, position, queryOf } from "../requests.ts";
import { RunTable } from "../tables.tsx";

const Query = z.object({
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
  const { verdict, level, status } = query;
  const filter = { verdict, level, status };
  const [rows, total] = await Promise.all([
    listRuns(context, { ...query, limit: PAGE_SIZE }),
    countRuns(context, filter),
  ]);
  const [first, last] = [rows[0]?.runId, rows.at(-1)?.runId];
  const newer = first ? await countRuns(context, { ...filter, newerThan: first }) : 0;
  const shown = rows.length < total && rows.length > 0 ? `${newer + 1} to ${newer + rows.length} of ` : "";
  return c.html(
    <Page c={c} title="Runs" lead={shown + plural(total, "run")}>
      <div class="card">
        <form class="fields" action="/runs">
          <Choice label="Verdict" name="verdict" of={VERDICTS} chosen={verdict} />
          <Choice label="Proof" name="level" of={LEVELS} chosen={level} />
          <button type="submit">Filter</button>
        </form>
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
