import { Hono } from "hono";
import { requireToken } from "../auth/guards.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import { Fix, markFixed, unmarkFixed } from "./follow-ups.ts";

export const reportRoutes = new Hono<App>()
  .post("/api/findings/fixed", requireToken("admin"), jsonBody(Fix), async (c) => {
    const { id, fixedAt, finding } = await markFixed(c.var, c.req.valid("json"));
    return c.json({ id, fixedAt, title: finding.title });
  })
  .post("/api/findings/unfixed", requireToken("admin"), jsonBody(Fix), async (c) => {
    await unmarkFixed(c.var, c.req.valid("json"));
    return c.json({ id: c.req.valid("json").id });
  });
