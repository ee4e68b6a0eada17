import { type Context, Hono } from "hono";
import { OWN_SERVER } from "../platform/caller.ts";
import { LIMITS } from "../platform/limits.ts";
import type { Env } from "../platform/worker/env.ts";
import { type App, readBytes } from "../platform/worker/http.ts";
import { checkRate } from "../platform/worker/rate.ts";
import { callerById } from "./grants.ts";
import { providerFor, resourceOf, serverIn, serverOfToken, withPatientKv } from "./oauth.ts";
import { sharedAnswer } from "./shared-answer.ts";

const MOST_BODY_BYTES = 64 * 1024;
const NO_STORE = { "cache-control": "no-store", "content-type": "application/json" };

const originOf = (c: Context<App>) => new URL(c.req.url).origin;

const provide = (c: Context<App>, server: string, body?: Uint8Array) =>
  providerFor(originOf(c), server).fetch(
    new Request(c.req.raw, body && { body }),
    withPatientKv(c.env),
    c.executionCtx as ExecutionContext,
  );

/** Refresh tokens rotate, so of two refreshes at once only one result would stay valid, unless they share it. */
async function refreshOnce(env: Env, request: string, refresh: () => Promise<Response>): Promise<Response> {
  let refusal: Response | undefined;
  const tokens = await sharedAnswer(env, request, async () => {
    const answer = await refresh();
    refusal = answer.ok ? undefined : answer;
    return answer.ok ? answer.text() : null;
  });
  return refusal ?? new Response(tokens, { headers: NO_STORE });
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
    const type = form.get("grant_type");
    // Checked first, since the provider may fetch the address that a client gives as its id.
    if (!(await callerById(c.env, token.split(".")[0] ?? ""))) {
      if (type === null && form.has("token")) return c.body(null, 200);
      const error =
        type === "authorization_code" || type === "refresh_token" ? "invalid_grant" : "unsupported_grant_type";
      return c.json({ error, error_description: "The grant is unknown or revoked. Authorize again." }, 400, NO_STORE);
    }
    if (type !== "refresh_token") return exchange();
    form.sort();
    return refreshOnce(c.env, `${c.req.header("authorization")} ${form}`, exchange);
  });
