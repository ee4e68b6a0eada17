import { Hono } from "hono";
import { z } from "zod";
import { requireToken } from "../auth/guards.ts";
import type { Catalog } from "../mcp/catalog.ts";
import { TOKEN_KINDS } from "../platform/caller.ts";
import { LIMITS, list, slug, text } from "../platform/limits.ts";
import { type App, jsonBody, queryParams } from "../platform/worker/http.ts";
import {
  HISTORY_TYPES,
  NAMES_PER_REQUEST,
  RECORDS_PER_REQUEST,
  RecordName,
  SETTING_TYPES,
  SyncCursor,
  SyncRecord,
  secretIdOf,
} from "../protocol/sync.ts";
import { runObject, unwrap } from "../runs/objects.ts";
import { requirePermit } from "./authority.ts";
import { readBackup } from "./backup.ts";
import { enrol, enrolledKeysOf, takeRecords } from "./incoming.ts";
import { LearningsPage, learningsAfter, takeLearnings } from "./learnings.ts";
import { readPage, recordsNamed } from "./outgoing.ts";

const After = z.object({ after: z.coerce.number().int().catch(0) });
const Records = z.object({
  records: list(SyncRecord, RECORDS_PER_REQUEST),
  isRestore: z.boolean().optional(),
  backupSecret: text.optional(),
});
const Names = z.object({ names: list(RecordName, NAMES_PER_REQUEST) });
const BackupQuery = After.extend({ type: z.enum([...SETTING_TYPES, ...HISTORY_TYPES]) });
const Enrolment = z.object({ grant: slug.optional(), publicKeys: text });

export const syncRoutes = (catalog: Catalog) =>
  new Hono<App>()
    .get("/api/records", requireToken("admin"), queryParams(SyncCursor), async (c) =>
      c.json(await readPage(c.env, c.var, c.req.valid("query"))),
    )
    .get("/api/records/output/:id", requireToken("admin"), queryParams(After), async (c) => {
      const run = runObject(c.env, c.var.workspace, c.req.param("id"));
      return c.json(unwrap(await run.archiveOutput(c.var.caller, c.req.valid("query").after)));
    })
    .post(
      "/api/records",
      requireToken("agent", "admin"),
      jsonBody(Records, { limit: LIMITS.bulkBodyBytes }),
      async (c) => c.json(await takeRecords(c.env, c.var, catalog, c.req.valid("json"))),
    )
    .post("/api/records/named", requireToken("admin"), jsonBody(Names), async (c) =>
      c.json({ records: await recordsNamed(c.env, c.var, c.req.valid("json").names) }),
    )
    .get("/api/backup", requireToken("admin"), queryParams(BackupQuery), async (c) => {
      const { type, after } = c.req.valid("query");
      return c.json({ ...(await readBackup(c.var, type, after)), secretId: secretIdOf(c.env.WAYBILL_SECRET) });
    })
    .get("/api/learnings", requireToken("agent", "admin"), queryParams(After), async (c) => {
      await requirePermit(c.var, catalog, "list_learnings", {});
      return c.json(await learningsAfter(c.var, c.req.valid("query").after));
    })
    .post(
      "/api/learnings",
      requireToken("admin"),
      jsonBody(LearningsPage, { limit: LIMITS.bulkBodyBytes }),
      async (c) => {
        await takeLearnings(c.var, c.req.valid("json"));
        return c.json({});
      },
    )
    .get("/api/enrolled-keys", requireToken(...TOKEN_KINDS), async (c) =>
      c.json({ publicKeys: await enrolledKeysOf(c.var) }),
    )
    .post("/api/enrolled-keys", requireToken("admin"), jsonBody(Enrolment), async (c) => {
      const { grant = c.var.caller.name, publicKeys } = c.req.valid("json");
      return c.json({ grant, keys: await enrol(c.var, grant, publicKeys) }, 201);
    });
