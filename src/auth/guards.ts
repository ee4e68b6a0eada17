import type { MiddlewareHandler } from "hono";
import { mayUseServer, OWN_SERVER, type TokenKind } from "../platform/caller.ts";
import { Problem } from "../platform/errors.ts";
import { LIMITS } from "../platform/limits.ts";
import { parseUrl } from "../platform/text.ts";
import { scopeOf } from "../platform/worker/database.ts";
import { isLocal } from "../platform/worker/env.ts";
import type { App } from "../platform/worker/http.ts";
import { checkRate } from "../platform/worker/rate.ts";
import { callerByToken, isOwner, noteUse } from "./grants.ts";
import { callerByOAuthToken, metadataUrlOf } from "./oauth.ts";

const LOOPBACK = new Set(["localhost", "127.0.0.1", "[::1]"]);
const isLoopback = (url: string) => LOOPBACK.has(parseUrl(url)?.hostname ?? "");

/** Runs before every route. Refuses all requests while the Worker has no secrets, and any from another origin. */
export const checkRequest: MiddlewareHandler<App> = async (c, next) => {
  if (!c.env.WAYBILL_SECRET || !c.env.WAYBILL_OWNER_HASH) {
    throw new Problem("unavailable", "This Worker has no secrets yet. Set it up with `npm run deploy`.");
  }
  const own = new URL(c.req.url);
  const { WAYBILL_PUBLIC_URL: publicUrl } = c.env;
  const host = `http://${c.req.header("host") ?? own.host}`;
  const isPublicHost = !!publicUrl && parseUrl(host)?.hostname === own.hostname;
  // Cloudflare routes a hosted request by its Host. Anywhere else, a foreign Host means DNS rebinding.
  if (isLocal(c.env) && !isLoopback(host) && !isPublicHost) {
    const message = publicUrl
      ? `This Waybill answers only to ${own.hostname}. Have the proxy pass the Host header on.`
      : "A local Waybill answers only to localhost and 127.0.0.1.";
    throw new Problem("forbidden", message);
  }
  const origin = c.req.header("origin");
  if (origin !== undefined && origin !== own.origin && !(isLocal(c.env) && !publicUrl && isLoopback(origin))) {
    throw new Problem("forbidden", "Requests from pages of another origin are refused.");
  }
  await next();
};

/** Middleware that requires a bearer token of one of these kinds. Every route lists the kinds that it accepts. */
export const requireToken =
  (...kinds: TokenKind[]): MiddlewareHandler<App> =>
  async (c, next) => {
    const token = /^Bearer +(\S+)$/i.exec(c.req.header("authorization") ?? "")?.[1];
    const server = c.req.param("server") ?? OWN_SERVER;
    const { origin } = new URL(c.req.url);
    const caller =
      token && ((await callerByOAuthToken(c.env, origin, server, token)) ?? (await callerByToken(c.env, token)));
    if (!caller) {
      c.header("WWW-Authenticate", `Bearer resource_metadata="${metadataUrlOf(origin, encodeURIComponent(server))}"`);
      const cause = token
        ? "This token is unknown or revoked, or has expired."
        : "Send a token as `Authorization: Bearer …`.";
      throw new Problem("unauthenticated", `${cause} \`waybill grant create\` makes one.`);
    }
    if (!kinds.includes(caller.kind)) {
      throw new Problem("forbidden", `This needs a token of kind ${kinds.join(" or ")}; yours is ${caller.kind}.`);
    }
    checkRate(caller.id, Number(c.env.WAYBILL_REQUESTS_PER_SECOND) || LIMITS.requestsPerSecond);
    await noteUse(c.env, caller);
    c.set("caller", caller);
    c.set("workspace", caller.workspace);
    c.set("db", scopeOf(c.env, caller.workspace).db);
    if (!mayUseServer(caller, server))
      throw new Problem("forbidden", `This token opens only: ${caller.servers?.join(", ")}.`);
    await next();
  };

/** Middleware that requires the owner, the instance's first admin. Use it after `requireToken("admin")`. */
export const ownerOnly: MiddlewareHandler<App> = async (c, next) => {
  if (!isOwner(c.var.caller)) throw new Problem("forbidden", "Only the instance's owner token manages workspaces.");
  await next();
};
