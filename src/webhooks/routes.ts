import { randomBytes } from "node:crypto";
import { and, eq } from "drizzle-orm";
import { Hono } from "hono";
import { z } from "zod";
import { commitWithAudit } from "../auth/audit.ts";
import { requireToken } from "../auth/guards.ts";
import { encrypt, newId } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { line } from "../platform/limits.ts";
import { checkDestination } from "../platform/worker/destinations.ts";
import { type App, jsonBody } from "../platform/worker/http.ts";
import { WEBHOOK_FORMATS, webhooks } from "./tables.ts";

const NewWebhook = z.object({ url: line, format: z.enum(WEBHOOK_FORMATS).default("json") });

export const webhookRoutes = new Hono<App>()
  .get("/api/webhooks", requireToken("admin"), async (c) => {
    const { id, host, format, createdAt, lastResult } = webhooks;
    const own = c.var.db
      .select({ id, host, format, createdAt, lastResult })
      .from(webhooks)
      .where(eq(webhooks.workspace, c.var.workspace));
    return c.json({ webhooks: await own });
  })
  .post("/api/webhooks", requireToken("admin"), jsonBody(NewWebhook), async (c) => {
    const { url, format } = c.req.valid("json");
    checkDestination(c.env, url);
    const { db, workspace } = c.var;
    const shown = { id: newId("hook"), host: new URL(url).host, format };
    const secret = `whsec_${randomBytes(24).toString("base64")}`;
    const encrypted = {
      encryptedUrl: encrypt(c.env.WAYBILL_SECRET, url),
      encryptedSecret: encrypt(c.env.WAYBILL_SECRET, secret),
    };
    await commitWithAudit(
      c.var,
      "webhook.add",
      `${shown.id} (${shown.host})`,
      db.insert(webhooks).values({ ...shown, ...encrypted, workspace, createdAt: Date.now() }),
    );
    return c.json({ ...shown, secret }, 201);
  })
  .delete("/api/webhooks/:id", requireToken("admin"), async (c) => {
    const { db, workspace } = c.var;
    const match = and(eq(webhooks.workspace, workspace), eq(webhooks.id, c.req.param("id")));
    if (!(await db.$count(webhooks, match)))
      throw new Problem("not_found", "There is no such webhook. See `waybill webhook list`.");
    await commitWithAudit(c.var, "webhook.remove", c.req.param("id"), db.delete(webhooks).where(match));
    return c.json({ removed: c.req.param("id") });
  });
