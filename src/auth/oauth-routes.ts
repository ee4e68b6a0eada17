import { eq, lte } from "drizzle-orm";
import { type Context, Hono } from "hono";
import { OWN_SERVER } from "../platform/caller.ts";
import { decrypt, encrypt, sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import { globalDatabase } from "../platform/worker/database.ts";
import type { Env } from "../platform/worker/env.ts";
import { type App, readBytes } from "../platform/worker/http.ts";
import { checkRate } from "../platform/worker/rate.ts";
import { callerById } from "./grants.ts";
import { providerFor, resourceOf, serverIn, serverOfToken } from "./oauth.ts";
import { oauthRefreshes } from "./tables.ts";

const MOST_BODY_BYTES = 64 * 1024;
const SHARED_FOR_MS = 30_000;
const NO_STORE = { "cache-control": "no-store", "content-type": "application/json" };

const originOf = (c: Context<App>) => new URL(c.req.url).origin;

const provide = (c: Context<App>, server: string, body?: Uint8Array) =>
  providerFor(originOf(c), server).fetch(
    new Request(c.req.raw, body && { body }),
    c.env,
    c.executionCtx as ExecutionContext,
  );

/**
 * Deduplicates token refreshes: the first does the work, and the same request within half a minute gets the same
 * answer. Refresh tokens rotate, so of two refreshes at once only one result would otherwise stay valid.
 */
async function refreshOnce(env: Env, requestHash: string, refresh: () => Promise<Response>): Promise<Response> {
  const db = globalDatabase(env);
  const own = eq(oauthRefreshes.requestHash, requestHash);
  for (let tries = 0; tries < 50; tries++) {
    const now = Date.now();
    const [, claimed, [row]] = await db.batch([
      db.delete(oauthRefreshes).where(lte(oauthRefreshes.expiresAt, now)),
      db
        .insert(oauthRefreshes)
        .values({ requestHash, expiresAt: now + SHARED_FOR_MS })
        .onConflictDoNothing()
        .returning(),
      db.select().from(oauthRefreshes).where(own),
    ]);
    if (row?.encryptedAnswer)
      return new Response(decrypt(env.WAYBILL_SECRET, row.encryptedAnswer), { headers: NO_STORE });
    if (claimed.length > 0) {
      const answer = await refresh();
      if (answer.ok)
        await db
          .update(oauthRefreshes)
          .set({ encryptedAnswer: encrypt(env.WAYBILL_SECRET, await answer.clone().text()) })
          .where(own);
      else await db.delete(oauthRefreshes).where(own);
      return answer;
    }
    await scheduler.wait(100);
  }
  throw new Problem("unavailable", "Another refresh of this token is under way. Try again shortly.");
}

function resourceMetadata(c: Context<App>) {
  const origin = originOf(c);
  const resource = resourceOf(origin, serverIn(c.req.path));
  return c.json({
    resource,
    authorization_servers: [origin],
    bearer_methods_supported: ["header"],
    resource_name: "Waybill",
  });
}

/**
 * OAuth's discovery, registration and token routes. They are public, since clients call them before they have a token.
 * None gives access without a person's consent.
 */
export const oauthRoutes = new Hono<App>()
  .get("/.well-known/oauth-protected-resource", resourceMetadata)
  .get("/.well-known/oauth-protected-resource/*", resourceMetadata)
  .get("/.well-known/oauth-authorization-server", (c) => provide(c, OWN_SERVER))
  .post("/oauth/register", async (c) => {
    checkRate("register", LIMITS.registrationsPerSecond);
    return provide(c, OWN_SERVER, await readBytes(c.req.raw.body, MOST_BODY_BYTES));
  })
  .post("/oauth/token", async (c) => {
    const body = await readBytes(c.req.raw.body, MOST_BODY_BYTES);
    const form = new URLSearchParams(new TextDecoder().decode(body));
    const token = form.get("refresh_token") ?? form.get("code") ?? form.get("token") ?? "";
    const exchange = () => provide(c, serverOfToken(token), body);
    if (form.get("grant_type") !== "refresh_token") return exchange();
    if (!(await callerById(c.env, token.split(".")[0] ?? ""))) {
      return c.json(
        { error: "invalid_grant", error_description: "The grant is unknown or revoked. Authorize again." },
        400,
        NO_STORE,
      );
    }
    form.sort();
    return refreshOnce(c.env, sha256(`${c.req.header("authorization")} ${form}`), exchange);
  });
