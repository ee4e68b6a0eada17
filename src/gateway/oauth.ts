import type {
  AuthorizationServerMetadata,
  OAuthClientInformationMixed,
  OAuthTokens,
} from "@modelcontextprotocol/client";
import { and, eq } from "drizzle-orm";
import { sharedAnswer } from "../auth/shared-answer.ts";
import { decrypt, encrypt } from "../platform/crypto.ts";
import { cacheOf } from "../platform/worker/cache.ts";
import type { Scope } from "../platform/worker/database.ts";
import { checkDestination } from "../platform/worker/destinations.ts";
import type { Env } from "../platform/worker/env.ts";
import { serverNamed, type Tokens, type Upstream } from "./servers.ts";
import { servers } from "./tables.ts";

/** The OAuth tokens of upstream servers: how they are kept, sent and refreshed. */

export type Connection = Scope & { env: Env; waitUntil(work: Promise<unknown>): void };

export interface OAuthState {
  issuer: string;
  /** What every request to the authorization server takes. */
  party: { metadata?: AuthorizationServerMetadata; clientInformation: OAuthClientInformationMixed; resource: string };
  tokens: Tokens | null;
  /** A sign-in that a person has yet to finish. */
  pending?: { nonce: string; codeVerifier: string; redirectUri: string; expiresAt: number };
}

/** There is no access token to be had. The message goes on from the server's name. */
export class SignedOut extends Error {}

const needsSignIn = (name: string) =>
  new SignedOut(`needs a person to sign in: run \`waybill server add ${name} URL\` again`);

/** A `fetch` for the addresses that an upstream's metadata names, which are held to the rules for its own. */
export const guardedFetch = (env: Env) => (url: string | URL, init?: RequestInit) => {
  checkDestination(env, String(url));
  return fetch(url, { ...init, redirect: "manual", signal: AbortSignal.timeout(10_000) });
};

export const tokensIn = ({
  access_token: access,
  refresh_token: refresh,
  expires_in: seconds,
}: OAuthTokens): Tokens => ({
  access,
  refresh,
  refreshAt: seconds && Date.now() + Math.max(900 * seconds, 1000 * (seconds - 60)),
});

/** A server's OAuth state, and a way to replace it that does nothing if the server has been replaced meanwhile. */
export async function openOAuth(connection: Connection, name: string) {
  const { env, db, workspace } = connection;
  const row = await db.select().from(servers).where(serverNamed(workspace, name)).get();
  const stored = row?.encryptedOAuth;
  const isSame = row && and(serverNamed(workspace, name), eq(servers.encryptedAccess, row.encryptedAccess));
  async function save(state: OAuthState) {
    const encryptedOAuth = encrypt(env.WAYBILL_SECRET, JSON.stringify(state));
    const signedInAt = state.tokens && (row?.signedInAt ?? Date.now());
    if (isSame) await db.update(servers).set({ encryptedOAuth, signedInAt }).where(isSame);
    cacheOf(connection).clear();
  }
  return { state: stored ? (JSON.parse(decrypt(env.WAYBILL_SECRET, stored)) as OAuthState) : null, save };
}

/** The access token that follows `stale`. Null if the sign-in has ended. */
async function refresh(connection: Connection, name: string, stale: string): Promise<string | null> {
  const { state, save } = await openOAuth(connection, name);
  if (state?.tokens?.access !== stale) return state?.tokens?.access ?? null;
  const { refreshAuthorization } = await import("@modelcontextprotocol/client");
  const { refresh: refreshToken } = state.tokens;
  const fetchFn = guardedFetch(connection.env);
  const tokens = !refreshToken
    ? null
    : await refreshAuthorization(state.issuer, { ...state.party, refreshToken, fetchFn }).then(tokensIn, (error) => {
        if (["invalid_grant", "invalid_client", "unauthorized_client"].includes(error.code)) return null;
        throw new SignedOut("could not be given a fresh token, since its authorization server is failing");
      });
  await save({ ...state, tokens });
  return tokens?.access ?? null;
}

/** Refreshes once, however many calls wait: a server that rotates tokens ends the sign-in if one is used twice. */
async function renew(connection: Connection, name: string, stale: string): Promise<string> {
  const { env, workspace } = connection;
  const renewing = sharedAnswer(env, `upstream ${workspace} ${name} ${stale}`, () => refresh(connection, name, stale));
  // The new tokens are stored even if the client that asked has gone.
  connection.waitUntil(renewing.catch(() => {}));
  return (await renewing) ?? Promise.reject(needsSignIn(name));
}

/** Sends a request with the server's access token, if it has one, and once more with a new one after a 401. */
export async function withAccessToken(
  connection: Connection,
  { name, tokens }: Upstream,
  headers: Headers,
  send: () => Promise<Response>,
): Promise<Response> {
  if (tokens === undefined) return send();
  if (tokens === null) throw needsSignIn(name);
  const sendWith = (token: string) => {
    headers.set("authorization", `Bearer ${token}`);
    return send();
  };
  const isDue = !!tokens.refresh && (tokens.refreshAt ?? Infinity) <= Date.now();
  const token = isDue ? await renew(connection, name, tokens.access) : tokens.access;
  const answer = await sendWith(token);
  if (answer.status !== 401) return answer;
  await answer.body?.cancel();
  return sendWith(await renew(connection, name, token));
}
