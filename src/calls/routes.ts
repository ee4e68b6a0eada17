import { Hono } from "hono";
import { only } from "../auth/guards.ts";
import { type App, bodyOf } from "../platform/http.ts";
import { LIMITS } from "../platform/limits.ts";
import { ingest } from "./ingest.ts";
import { receiveTraces } from "./otlp-receiver.ts";
import { CallBatch } from "./record.ts";

export const callRoutes = new Hono<App>()
  .post("/api/calls", only("agent", "admin"), async (c) => {
    const { calls, outcomes } = await bodyOf(c, CallBatch, LIMITS.bulkBodyBytes);
    return c.json(await ingest(c.var, calls, outcomes));
  })
  .post("/v1/traces", only("agent", "admin"), receiveTraces);
