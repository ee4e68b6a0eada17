import { Hono } from "hono";
import { z } from "zod";
import { requireToken } from "../auth/guards.ts";
import { TOKEN_KINDS } from "../platform/caller.ts";
import { LIMITS, list, slug, text } from "../platform/limits.ts";
import { type App, jsonBody, queryParams } from "../platform/worker/http.ts";
import { RECORDS_PER_REQUEST, SyncCursor, SyncRecord } from "../protocol/sync.ts";
import { runObject, unwrap } from "../runs/objects.ts";
import { enrol, enrolledKeysOf, takeRecords } from "./incoming.ts";
import { readPage } from "./outgoing.ts";

const OutputCursor = z.object({ after: z.coerce.number().catch(0) });
const Records = z.object({ records: list(SyncRecord, RECORDS_PER_REQUEST) });
const Enrolment = z.object({ grant: slug.optional(), publicKeys: text });

export const syncRoutes = new Hono<App>()
  .get("/api/records", requireToken("admin"), queryParams(SyncCursor), async (c) =>
    c.json(await readPage(c.env, c.var, c.req.valid("query"))),
  )
  .get("/api/records/output/:id", requireToken("admin"), queryParams(OutputCursor), async (c) => {
    const run = runObject(c.env, c.var.workspace, c.req.param("id"));
    return c.json(unwrap(await run.archiveOutput(c.var.caller, c.req.valid("query").after)));
  })
  .post("/api/records", requireToken("agent", "admin"), jsonBody(Records, { limit: LIMITS.bulkBodyBytes }), async (c) =>
    c.json(await takeRecords(c.env, c.var, c.req.valid("json").records)),
  )
  .get("/api/enrolled-keys", requireToken(...TOKEN_KINDS), async (c) =>
    c.json({ publicKeys: await enrolledKeysOf(c.var) }),
  )
  .post("/api/enrolled-keys", requireToken("admin"), jsonBody(Enrolment), async (c) => {
    const { grant = c.var.caller.name, publicKeys } = c.req.valid("json");
    return c.json({ grant, keys: await enrol(c.var, grant, publicKeys) }, 201);
  });
