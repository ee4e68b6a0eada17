import { sharedAnswer } from "../auth/shared-answer.ts";
import { newSecret, signValue, verifyValue } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { clip, oneLine } from "../platform/text.ts";
import { scopeOf } from "../platform/worker/database.ts";
import { checkDestination } from "../platform/worker/destinations.ts";
import { refreshTools } from "./client.ts";
import { type Connection, guardedFetch, openOAuth, tokensIn } from "./oauth.ts";
import { findUpstream, type Upstream } from "./servers.ts";

/** A person's sign-in to an upstream server, by OAuth's authorization code flow. */

export const CALLBACK_PATH = "/oauth/upstream";
const SIGN_IN_MS = 10 * 60_000;
const PURPOSE = ["upstream sign-in"];

interface Asked {
  /** The server's 401. */
  challenge: Response;
  /** Waybill's own origin. */
  origin: string;
  client?: { id: string; secret?: string };
}

/** Follows a 401's metadata, and gives the address at which a person signs in. Null if the server offers no OAuth. */
export async function beginSignIn(
  connection: Connection,
  { name, url }: Upstream,
  { challenge, origin, client }: Asked,
) {
  const { env, workspace } = connection;
  const sdk = await import("@modelcontextprotocol/client");
  const fetchFn = guardedFetch(env);
  const { resourceMetadataUrl, scope: challenged } = sdk.extractWWWAuthenticateParams(challenge);
  const found = await sdk.discoverOAuthServerInfo(url, { resourceMetadataUrl, fetchFn }).catch(() => null);
  if (!found?.authorizationServerMetadata) return null;
  const { authorizationServerUrl: issuer, authorizationServerMetadata: metadata, resourceMetadata } = found;
  const resource = resourceMetadata?.resource ?? new URL(new URL(url).pathname, url).href;
  // Otherwise a server could ask for a token that is meant for another.
  if (!sdk.checkResourceAllowed({ requestedResource: url, configuredResource: resource }))
    throw new Problem(
      "invalid",
      `The OAuth metadata of ${name} is for another address, so nobody was asked to sign in.`,
    );
  const scope = challenged ?? resourceMetadata?.scopes_supported?.join(" ");
  const redirectUri = origin + CALLBACK_PATH;
  const clientMetadata = {
    client_name: "Waybill",
    redirect_uris: [redirectUri],
    grant_types: ["authorization_code", "refresh_token"],
    response_types: ["code"],
  };
  const clientInformation = client
    ? { client_id: client.id, client_secret: client.secret }
    : await sdk.registerClient(issuer, { metadata, clientMetadata, scope, fetchFn }).catch(() => {
        const advice = `Register one there with the redirect URL ${redirectUri}, and give --client-id and --client-secret.`;
        throw new Problem("invalid", `${name} wants OAuth, but did not register a client for Waybill. ${advice}`);
      });
  const party = { metadata, clientInformation, resource };
  const nonce = newSecret();
  const state = signValue(env.WAYBILL_SECRET, PURPOSE, `${workspace} ${name} ${nonce}`);
  const { authorizationUrl, codeVerifier } = await sdk.startAuthorization(issuer, {
    ...party,
    redirectUrl: redirectUri,
    scope,
    state,
  });
  checkDestination(env, authorizationUrl.href);
  const pending = { nonce, codeVerifier, redirectUri, expiresAt: Date.now() + SIGN_IN_MS };
  await (await openOAuth(connection, name)).save({ issuer, party, tokens: null, pending });
  return { url: authorizationUrl.href, expiresAt: pending.expiresAt };
}

/** Takes the authorization server's answer, and gives the server's name. */
export async function finishSignIn(
  runtime: Pick<Connection, "env" | "waitUntil">,
  answer: Record<string, string>,
): Promise<string> {
  const { env } = runtime;
  const { state: signed = "", code, iss, error = "no code" } = answer;
  const again = "Run `waybill server add` again.";
  const stale = new Problem("invalid", `This sign-in has expired, or was replaced by a newer one. ${again}`);
  const [workspace, name, nonce] = verifyValue(env.WAYBILL_SECRET, PURPOSE, signed)?.split(" ") ?? [];
  if (!workspace || !name) throw stale;
  if (!code)
    throw new Problem("forbidden", `The sign-in to ${name} was refused (${clip(oneLine(error), 60)}). ${again}`);
  const connection = { ...runtime, ...scopeOf(env, workspace) };
  return sharedAnswer(env, `${signed} ${code}`, async () => {
    const { state, save } = await openOAuth(connection, name);
    if (!state?.pending || state.pending.nonce !== nonce || state.pending.expiresAt < Date.now()) throw stale;
    const { issuer, party, pending } = state;
    const { exchangeAuthorization } = await import("@modelcontextprotocol/client");
    const asked = { ...party, ...pending, authorizationCode: code, iss, fetchFn: guardedFetch(env) };
    const tokens = await exchangeAuthorization(issuer, asked).then(tokensIn, () => {
      throw new Problem("forbidden", `The authorization server of ${name} gave no token for this sign-in. ${again}`);
    });
    await save({ issuer, party, tokens });
    await refreshTools(connection, await findUpstream(env, connection, name));
    return name;
  });
}
