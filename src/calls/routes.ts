import { Hono } from "hono";
import { requireToken } from "../auth/guards.ts";
import { LIMITS } from "../platform/limits.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import { CallBatch } from "../protocol/calls/record.ts";
import { ingest } from "./ingest.ts";
import { receiveTraces } from "./otlp-receiver.ts";

export const callRoutes = new Hono<App>()
  .post(
    "/api/calls",
    requireToken("agent", "admin"),
    jsonBody(CallBatch, { limit: LIMITS.bulkBodyBytes }),
    async (c) => {
      const { calls, outcomes } = c.req.valid("json");
      return c.json(await ingest(c.var, calls, outcomes));
    },
  )
  .post("/v1/traces", requireToken("agent", "admin"), receiveTraces);
