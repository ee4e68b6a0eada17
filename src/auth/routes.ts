import { Hono } from "hono";
import { z } from "zod";
import { type Caller, PEOPLE, TOKEN_KINDS } from "../platform/caller.ts";
import { slug } from "../platform/limits.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type App, jsonBody, queryParams } from "../platform/worker/http.ts";
import { Before } from "../platform/worker/paging.ts";
import { auditEntries } from "./audit.ts";
import {
  bindGrant,
  createGrant,
  createWorkspace,
  listGrants,
  listWorkspaces,
  NewGrant,
  Rotation,
  revokeGrant,
  rotateGrant,
} from "./grants.ts";
import { ownerOnly, requireToken } from "./guards.ts";
import { rotateSigningKey, signingKeysOf } from "./keys.ts";
import { makeSignInCode } from "./sign-in.ts";

/** The routes for grants, keys, workspaces and the audit log. `onRevoked` closes the connections of a token that has ended. */
export const authRoutes = (onRevoked: (env: Env, scope: Scope, grant: Caller) => Promise<void>) =>
  new Hono<App>()
    .get("/api/whoami", requireToken(...TOKEN_KINDS), (c) => c.json(c.var.caller))
    .get("/api/keys", requireToken(...TOKEN_KINDS), async (c) => {
      const keys = await signingKeysOf(c.env, c.var);
      return c.json({ keys: keys.map(({ publicKey, createdAt }) => ({ publicKey, createdAt })) });
    })
    .post("/api/keys", requireToken("admin"), async (c) => c.json(await rotateSigningKey(c.env, c.var), 201))
    .post("/api/sign-in-links", requireToken(...PEOPLE), async (c) => {
      const path = `/sign-in?code=${await makeSignInCode(c.env, c.var.caller)}`;
      return c.json({ path, url: new URL(path, c.req.url).href }, 201);
    })
    .get("/api/workspaces", requireToken("admin"), ownerOnly, async (c) =>
      c.json({ workspaces: await listWorkspaces(c.env) }),
    )
    .post("/api/workspaces", requireToken("admin"), ownerOnly, jsonBody(z.object({ name: slug })), async (c) =>
      c.json(await createWorkspace(c.var, c.req.valid("json").name), 201),
    )
    .get("/api/grants", requireToken("admin"), async (c) => c.json({ grants: await listGrants(c.var) }))
    .post("/api/grants", requireToken("admin"), jsonBody(NewGrant), async (c) =>
      c.json(await createGrant(c.var, c.req.valid("json")), 201),
    )
    .get("/api/audit", requireToken("admin"), queryParams(Before), async (c) =>
      c.json({ entries: await auditEntries(c.var, c.req.valid("query").before) }),
    )
    .patch("/api/grants/:name", requireToken("admin"), jsonBody(NewGrant.pick({ policies: true })), async (c) =>
      c.json(await bindGrant(c.var, c.req.param("name"), c.req.valid("json").policies)),
    )
    .post("/api/grants/:name/token", requireToken("admin"), jsonBody(Rotation), async (c) => {
      const grant = await rotateGrant(c.var, c.req.param("name"), c.req.valid("json"));
      await onRevoked(c.env, c.var, grant);
      return c.json(grant, 201);
    })
    .delete("/api/grants/:name", requireToken("admin"), async (c) => {
      const grant = await revokeGrant(c.var, c.req.param("name"));
      await onRevoked(c.env, c.var, grant);
      return c.json({ revoked: grant.name });
    });
