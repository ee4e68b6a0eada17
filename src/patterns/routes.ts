import { Hono } from "hono";
import { z } from "zod";
import { requireToken } from "../auth/guards.ts";
import { PEOPLE } from "../platform/caller.ts";
import { name, text } from "../platform/limits.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import { catchUp } from "./miner.ts";
import { provenRecovery } from "./recovery.ts";
import { BATCHES_PER_QUERY } from "./tools.ts";

const Failure = z.object({ tool: name, error: text });

export const patternRoutes = new Hono<App>()
  .post("/api/mine", requireToken("agent", ...PEOPLE), async (c) =>
    c.json({ pendingCalls: await catchUp(c.var, BATCHES_PER_QUERY) }),
  )
  .post("/api/recovery", requireToken("agent", "admin"), jsonBody(Failure), async (c) => {
    const { tool, error } = c.req.valid("json");
    return c.json({ recovery: await provenRecovery(c.var, tool, error) });
  });
