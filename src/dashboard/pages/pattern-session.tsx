import { and, type Column, eq, sql } from "drizzle-orm";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { grants } from "../../auth/tables.ts";
import { SHOWN_CALL } from "../../calls/queries.ts";
import { calls } from "../../calls/tables.ts";
import { spendOf } from "../../patterns/breakdown.ts";
import { isFault } from "../../patterns/count.ts";
import { usageOfSession } from "../../patterns/retained.ts";
import { signatureOf } from "../../patterns/signature.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { Problem } from "../../platform/errors.ts";
import { sum } from "../../platform/statistics.ts";
import type { Scope } from "../../platform/worker/database.ts";
import { MOST_CALLS_READ } from "../../protocol/reports/findings.ts";
import { dollars } from "../../protocol/reports/outline.ts";
import { count, Facts, Stats, took } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { link, position, queryOf } from "../requests.ts";
import { CallTable, type ShownCall } from "../tables.tsx";

const CALLS_PER_PAGE = 100;
const CALLS_BEFORE_EXAMPLE = 5;

const Query = z.object({
  id: z.string(),
  offset: position,
  at: position,
  tools: z
    .string()
    .transform((names) => names.split("\n"))
    .optional(),
  error: z.string().optional(),
});

/** The index of the call that an example is about, or -1. It prefers a call that failed. */
function indexOfExample(shown: ShownCall[], { at, tools = [], error }: z.infer<typeof Query>): number {
  const all = shown.map((call) => ({ ...call, status: call.resultStatus }));
  const matches = all.flatMap((call, index) => {
    const isSequence =
      tools.length > 0 && tools.every((tool, step) => all[index + 1 - tools.length + step]?.toolName === tool);
    const isError = error === undefined || (isFault(call) && signatureOf(call.error) === error);
    return (isSequence && isError) || call.timestamp === at ? [{ call, index }] : [];
  });
  return (matches.find(({ call }) => isFault(call)) ?? matches[0])?.index ?? -1;
}

function readSession({ db, workspace }: Scope, session: string) {
  const own = and(eq(calls.workspace, workspace), eq(calls.session, session));
  const names = (column: Column) => sql<string | null>`replace(group_concat(DISTINCT ${column}), ',', ', ')`;
  return {
    totals: db
      .select({
        total: sql<number>`count(*)`,
        failed: sql<number>`total(${calls.status} = 'error')`,
        ms: sql<number>`max(${calls.at}) - min(${calls.at})`,
        repo: names(calls.repo),
        agent: names(calls.agent),
        model: names(calls.model),
        grant: names(grants.name),
      })
      .from(calls)
      .leftJoin(grants, eq(grants.id, calls.grantId))
      .where(own),
    inOrder: () => db.select(SHOWN_CALL).from(calls).where(own).orderBy(calls.at, calls.position, calls.id),
  };
}

export const patternSessionPage = new Hono<Pages>().get(
  "/patterns/session",
  pageHeaders,
  signedIn(...PEOPLE),
  async (c) => {
    const query = queryOf(c, Query);
    const { totals, inOrder } = readSession(c.var, query.id);
    const session = await totals.get();
    if (!session?.total)
      throw new Problem("not_found", `No calls of session "${query.id}" are kept. It may have expired.`);
    const all = (query.at ?? query.tools) ? await inOrder().limit(MOST_CALLS_READ) : [];
    const found = indexOfExample(all, query);
    const offset = query.offset ?? Math.max(0, found - CALLS_BEFORE_EXAMPLE);
    const next = offset + CALLS_PER_PAGE;
    const { tokens, costUsd } = spendOf(await usageOfSession(c.var, query.id));
    return c.html(
      <Page c={c} title="Session" lead={<code>{query.id}</code>}>
        <Stats
          of={{
            Calls: count(session.total),
            "Failed calls": count(session.failed),
            Lasted: took(session.ms || null),
            Tokens: tokens && count(sum(Object.values(tokens))),
            Cost: costUsd === null ? null : dollars(costUsd),
          }}
        />
        <div class="card">
          <Facts of={{ Repository: session.repo, Agent: session.agent, Model: session.model, Grant: session.grant }} />
          <CallTable calls={await inOrder().limit(CALLS_PER_PAGE).offset(offset)} offset={offset} found={found + 1} />
        </div>
        <nav class="actions" aria-label="Pages">
          {Object.entries({
            "Previous page": offset > 0 && Math.max(0, offset - CALLS_PER_PAGE),
            "Next page": next < session.total && next,
          }).map(
            ([name, to]) =>
              to !== false && (
                <a class="button" href={link(c.req.path, { ...c.req.query(), offset: to })}>
                  {name}
                </a>
              ),
          )}
        </nav>
      </Page>,
    );
  },
);
