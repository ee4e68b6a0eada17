import { and, eq } from "drizzle-orm";
import { Hono } from "hono";
import { z } from "zod";
import { commitWithAudit } from "../auth/audit.ts";
import { requireToken } from "../auth/guards.ts";
import { DECIDERS, PEOPLE } from "../platform/caller.ts";
import { Problem } from "../platform/errors.ts";
import { line, name } from "../platform/limits.ts";
import { type App, jsonBody, queryParams } from "../platform/worker/http.ts";
import { describeCheckouts } from "./checkouts.ts";
import { isAbsolute, locate } from "./placement.ts";
import { runnerRoutes } from "./runner-routes.ts";
import { acceptRun, receiptsOf, rejectRun, reviewOf } from "./service.ts";
import { checkouts } from "./tables.ts";
import { unfinishedRunIn } from "./unfinished.ts";

const Folder = z.object({ path: line.refine(isAbsolute, "must be absolute"), machine: name });
const Acceptance = z.object({ tree: name, reason: line.optional() });
const Rejection = Acceptance.extend({ tree: name.nullable(), attempt: z.int().min(1) });

export const runRoutes = new Hono<App>()
  .route("/", runnerRoutes)
  .get("/api/checkouts", requireToken("agent", ...PEOPLE), async (c) =>
    c.json({ checkouts: await describeCheckouts({ ...c.var, env: c.env }) }),
  )
  .get("/api/checkouts/locate", requireToken("agent", "admin"), queryParams(Folder), async (c) => {
    const { machine, path } = c.req.valid("query");
    const { checkout = null, folder = null } = (await locate({ ...c.var, env: c.env }, machine, path)) ?? {};
    return c.json({ checkout, folder });
  })
  .get("/api/checkouts/unfinished", requireToken("agent", "admin"), queryParams(Folder), async (c) =>
    c.json({ run: await unfinishedRunIn({ ...c.var, env: c.env }, c.req.valid("query")) }),
  )
  .delete("/api/checkouts/:name", requireToken("admin"), async (c) => {
    const { db, workspace } = c.var;
    const match = and(eq(checkouts.workspace, workspace), eq(checkouts.name, c.req.param("name")));
    if (!(await db.$count(checkouts, match))) throw new Problem("not_found", "There is no such checkout.");
    await commitWithAudit(c.var, "checkout.remove", c.req.param("name"), db.delete(checkouts).where(match));
    return c.json({ removed: c.req.param("name") });
  })
  .get("/api/runs/:id/receipts", requireToken("agent", ...PEOPLE), async (c) =>
    c.json(await receiptsOf({ ...c.var, env: c.env }, c.req.param("id"))),
  )
  .get("/api/runs/:id/review", requireToken("agent", ...PEOPLE), async (c) =>
    c.json({ review: await reviewOf({ ...c.var, env: c.env }, c.req.param("id")) }),
  )
  .post("/api/runs/:id/accept", requireToken(...DECIDERS), jsonBody(Acceptance), async (c) =>
    c.json(await acceptRun({ ...c.var, env: c.env }, c.req.param("id"), c.req.valid("json"))),
  )
  .post("/api/runs/:id/reject", requireToken(...DECIDERS), jsonBody(Rejection), async (c) =>
    c.json(await rejectRun({ ...c.var, env: c.env }, c.req.param("id"), c.req.valid("json"))),
  );
