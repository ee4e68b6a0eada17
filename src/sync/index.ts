import { Hono } from "hono";
import { z } from "zod";
import { only } from "../auth/guards.ts";
import { TOKEN_KINDS } from "../platform/caller.ts";
import { parse } from "../platform/errors.ts";
import { LIMITS, list, slug, text } from "../platform/limits.ts";
import { type App, bodyOf } from "../platform/worker/http.ts";
import { Cursor, RECORDS_PER_REQUEST, SyncRecord } from "../protocol/sync.ts";
import { runObject, unwrap } from "../runs/objects.ts";
import { enrol, enrolledKeysOf, takeRecords } from "./incoming.ts";
import { readPage } from "./outgoing.ts";

export const syncRoutes = new Hono<App>()
  .get("/api/records", only("admin"), async (c) =>
    c.json(await readPage(c.env, c.var, parse(Cursor, c.req.query(), "cursor"))),
  )
  .get("/api/records/output/:id", only("admin"), async (c) => {
    const run = runObject(c.env, c.var.workspace, c.req.param("id"));
    return c.json(unwrap(await run.archiveOutput(c.var.caller, Number(c.req.query("after")) || 0)));
  })
  .post("/api/records", only("agent", "admin"), async (c) => {
    const { records } = await bodyOf(
      c,
      z.object({ records: list(SyncRecord, RECORDS_PER_REQUEST) }),
      LIMITS.bulkBodyBytes,
    );
    return c.json(await takeRecords(c.env, c.var, records));
  })
  .get("/api/enrolled-keys", only(...TOKEN_KINDS), async (c) => c.json({ publicKeys: await enrolledKeysOf(c.var) }))
  .post("/api/enrolled-keys", only("admin"), async (c) => {
    const { grant = c.var.caller.name, publicKeys } = await bodyOf(
      c,
      z.object({ grant: slug.optional(), publicKeys: text }),
    );
    return c.json({ grant, keys: await enrol(c.var, grant, publicKeys) }, 201);
  });
