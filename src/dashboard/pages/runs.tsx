import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { STATUSES } from "../../protocol/view.ts";
import { listRuns } from "../../runs/list.ts";
import { Empty, Pager, Tabs, words } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { link, PAGE_SIZE, pageOf, position, queryOf } from "../requests.ts";
import { RunTable } from "../tables.tsx";

const Query = z.object({ status: z.enum(STATUSES).optional(), before: position });

export const runsPage = new Hono<Pages>().get("/runs", pageHeaders, signedIn("admin", "viewer"), async (c) => {
  const query = queryOf(c, Query);
  const { rows, before } = pageOf(await listRuns(c.var, { ...query, limit: PAGE_SIZE + 1 }), (run) => run.createdAt);
  return c.html(
    <Page c={c} title="Runs">
      <Tabs
        label="Status"
        current={link("/runs", { status: query.status })}
        of={[undefined, ...STATUSES].map((status) => [words(status ?? "all"), link("/runs", { status })])}
      />
      <div class="card">
        {rows.length === 0 && query.status ? (
          <Empty>No run has this status.</Empty>
        ) : (
          <RunTable label="Runs" runs={rows} />
        )}
      </div>
      <Pager c={c} by="before" next={before} />
    </Page>,
  );
});
