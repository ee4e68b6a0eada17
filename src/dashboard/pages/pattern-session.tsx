import { and, eq, sql } from "drizzle-orm";
import { Hono } from "hono";
import { z } from "zod";
import { type Pages, signedIn } from "../../auth/sign-in.ts";
import { calls } from "../../calls/tables.ts";
import { PEOPLE } from "../../platform/caller.ts";
import { Problem } from "../../platform/errors.ts";
import type { Scope } from "../../platform/worker/database.ts";
import { count, Pager, Stats, took } from "../components.tsx";
import { Page, pageHeaders } from "../layout.tsx";
import { position, queryOf } from "../requests.ts";
import { CallTable } from "../tables.tsx";

const CALLS_PER_PAGE = 100;

function readSession({ db, workspace }: Scope, session: string, offset: number) {
  const { id, at, tool, status, durationMs, error } = calls;
  const own = and(eq(calls.workspace, workspace), eq(calls.session, session));
  return db.batch([
    db
      .select({
        total: sql<number>`count(*)`,
        failed: sql<number>`total(${status} = 'error')`,
        ms: sql<number>`max(${at}) - min(${at})`,
      })
      .from(calls)
      .where(own),
    db
      .select({ toolName: tool, resultStatus: status, timestamp: at, durationMs, error })
      .from(calls)
      .where(own)
      .orderBy(at, calls.position, id)
      .limit(CALLS_PER_PAGE)
      .offset(offset),
  ]);
}

export const patternSessionPage = new Hono<Pages>().get(
  "/patterns/session",
  pageHeaders,
  signedIn(...PEOPLE),
  async (c) => {
    const { id, offset = 0 } = queryOf(c, z.object({ id: z.string(), offset: position }));
    const [[session], shown] = await readSession(c.var, id, offset);
    if (!session?.total) throw new Problem("not_found", `No calls of session "${id}" are kept. It may have expired.`);
    const next = offset + CALLS_PER_PAGE;
    return c.html(
      <Page c={c} title="Session" lead={<code>{id}</code>}>
        <Stats
          of={{ Calls: count(session.total), "Failed calls": count(session.failed), Lasted: took(session.ms || null) }}
        />
        <div class="card">
          <CallTable calls={shown} offset={offset} />
        </div>
        <Pager c={c} by="offset" next={next < session.total ? next : null} />
      </Page>,
    );
  },
);
