import { Hono } from "hono";
import { type Caller, TOKEN_KINDS } from "../platform/caller.ts";
import type { Scope } from "../platform/database.ts";
import type { Env } from "../platform/env.ts";
import { type App, bodyOf } from "../platform/http.ts";
import { createGrant, listGrants, NewGrant, revokeGrant } from "./grants.ts";
import { only } from "./guards.ts";
import { signingKeysOf } from "./keys.ts";

/** `onRevoked` ends whatever the grant still has open. */
export const authRoutes = (onRevoked: (env: Env, scope: Scope, grant: Caller) => Promise<void>) =>
  new Hono<App>()
    .get("/api/whoami", only(...TOKEN_KINDS), (c) => c.json(c.var.caller))
    .get("/api/keys", only(...TOKEN_KINDS), async (c) => {
      const keys = await signingKeysOf(c.env, c.var);
      return c.json({ keys: keys.map(({ publicKey, createdAt }) => ({ publicKey, createdAt })) });
    })
    .get("/api/grants", only("admin"), async (c) => c.json({ grants: await listGrants(c.var) }))
    .post("/api/grants", only("admin"), async (c) => c.json(await createGrant(c.var, await bodyOf(c, NewGrant)), 201))
    .delete("/api/grants/:name", only("admin"), async (c) => {
      const grant = await revokeGrant(c.var, c.req.param("name"));
      await onRevoked(c.env, c.var, grant);
      return c.json({ revoked: grant.name });
    });
