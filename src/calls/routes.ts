import { Hono } from "hono";
import { z } from "zod";
import { requireToken } from "../auth/guards.ts";
import { PEOPLE } from "../platform/caller.ts";
import { LIMITS } from "../platform/limits.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import { CallBatch } from "../protocol/calls/record.ts";
import { PriceTable } from "../protocol/prices.ts";
import { ingest } from "./ingest.ts";
import { receiver } from "./otlp-receiver.ts";
import { pricesOf, setPrices } from "./prices.ts";

export const callRoutes = new Hono<App>()
  .post("/api/calls", requireToken("agent", "admin"), jsonBody(CallBatch, { limit: LIMITS.bulkBodyBytes }), async (c) =>
    c.json(await ingest(c.var, c.req.valid("json"))),
  )
  .get("/api/prices", requireToken("agent", ...PEOPLE), async (c) => c.json(await pricesOf(c.var)))
  .put("/api/prices", requireToken("admin"), jsonBody(z.object({ prices: PriceTable.nullable() })), async (c) => {
    await setPrices(c.var, c.req.valid("json").prices);
    return c.json(await pricesOf(c.var));
  })
  .post("/v1/traces", requireToken("agent", "admin"), receiver("trace"))
  .post("/v1/logs", requireToken("agent", "admin"), receiver("log"));
