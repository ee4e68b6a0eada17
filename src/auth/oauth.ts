import { OAuthAuthorizationServer } from "@cloudflare/workers-oauth-provider";
import { type Caller, OWN_SERVER } from "../platform/caller.ts";
import { messageOf } from "../platform/errors.ts";
import type { Env } from "../platform/worker/env.ts";
import { callerById } from "./grants.ts";

/** An OAuth token stands for a grant, and for one MCP URL. The grant decides everything else, and can be revoked. */

const DAY_SECONDS = 86_400;

const pathOf = (server: string) => (server === OWN_SERVER ? "/mcp" : `/mcp/${server}`);
export const resourceOf = (origin: string, server: string) => origin + pathOf(server);
export const metadataUrlOf = (origin: string, server: string) =>
  `${origin}/.well-known/oauth-protected-resource${pathOf(server)}`;

/** The server that an MCP URL or path names; ours if it names none. */
export const serverIn = (url: string) => /\/mcp\/([A-Za-z0-9][\w.-]*)\/?$/.exec(url)?.[1] ?? OWN_SERVER;

/** The OAuth user id. The provider prefixes its codes and tokens with it, so each one names its server. */
export const subjectOf = (grantId: string, server: string) => `${grantId}.${server}`;
export const serverOfToken = (token: string) => /^\w+\.([A-Za-z0-9][\w.-]*):/.exec(token)?.[1] ?? OWN_SERVER;

/** Makes an OAuth provider for one server. Each request makes its own, since servers are added at run time. */
export const providerFor = (origin: string, server: string) =>
  new OAuthAuthorizationServer<Env>({
    issuer: origin,
    resources: [resourceOf(origin, server)],
    authorizeEndpoint: "/oauth/authorize",
    tokenEndpoint: "/oauth/token",
    clientRegistrationEndpoint: "/oauth/register",
    clientIdMetadataDocumentEnabled: true,
    allowPrivateUseRedirectUris: true,
    refreshTokenIdleTTL: 30 * DAY_SECONDS,
    onError: () => {},
  });

/** KV takes one write a second to a key. */
const KV_PAUSE_MS = 1100;

/** The environment for the provider, which writes a grant at consent and again, a moment later, at the code exchange. */
export function withPatientKv(env: Env): Env {
  const { OAUTH_KV: kv } = env;
  const put: KVNamespace["put"] = (...args) =>
    kv.put(...args).catch(async (error) => {
      if (!messageOf(error).includes("429")) throw error;
      await scheduler.wait(KV_PAUSE_MS);
      return kv.put(...args);
    });
  const get = (_: unknown, method: keyof KVNamespace) => (method === "put" ? put : kv[method]?.bind(kv));
  return { ...env, OAUTH_KV: new Proxy<KVNamespace>(kv, { get }) };
}

export async function callerByOAuthToken(
  env: Env,
  origin: string,
  server: string,
  token: string,
): Promise<Caller | undefined> {
  if (!token.includes(":") || serverOfToken(token) !== server) return undefined;
  const valid = await providerFor(origin, server).validateToken<{ grantId: string }>(
    resourceOf(origin, server),
    token,
    env,
  );
  return valid ? callerById(env, valid.props.grantId) : undefined;
}
