import { Hono } from "hono";
import { requireToken } from "../auth/guards.ts";
import { Problem } from "../platform/errors.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import { Fix, markFixed, unmarkFixed } from "./follow-ups.ts";

export const reportRoutes = new Hono<App>()
  .post("/api/findings/fixed", requireToken("admin"), jsonBody(Fix), async (c) => {
    const { id, fixedAt, finding } = await markFixed(c.var, c.req.valid("json"));
    return c.json({ id, fixedAt, title: finding.title });
  })
  .post("/api/findings/unfixed", requireToken("admin"), jsonBody(Fix), async (c) => {
    const finding = c.req.valid("json");
    if (await unmarkFixed(c.var, finding)) return c.json({ id: finding.id });
    throw new Problem(
      "not_found",
      "That finding is not marked fixed. If it was marked under a filter, give the same one.",
    );
  });
