import { Hono } from "hono";
import { requireToken } from "../auth/guards.ts";
import type { App } from "../platform/worker/http.ts";
import { catchUp } from "./miner.ts";
import { BATCHES_PER_QUERY } from "./tools.ts";

export const patternRoutes = new Hono<App>().post("/api/mine", requireToken("agent", "admin", "viewer"), async (c) =>
  c.json({ pendingCalls: await catchUp(c.var, BATCHES_PER_QUERY) }),
);
