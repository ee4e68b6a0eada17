import { type Caller, OWN_SERVER } from "../platform/caller.ts";
import { sha256, signValue, verifyValue } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import type { Env } from "../platform/worker/env.ts";

export const SESSION_HEADER = "mcp-session-id";

const scope = (caller: Caller, server: string) => ["mcp session", caller.id, server];

/** Signs an MCP session id so that only this grant can use it, and only with this server. Nothing is stored. */
export const issueMcpSession = (env: Env, caller: Caller, server: string, id: string) =>
  signValue(env.WAYBILL_SECRET, scope(caller, server), id);

/** The id inside the request's MCP session header, or null if it has none. Throws if the signature is wrong. */
export function mcpSessionOf(env: Env, caller: Caller, server: string, request: Request): string | null {
  const header = request.headers.get(SESSION_HEADER);
  if (header === null) return null;
  const id = verifyValue(env.WAYBILL_SECRET, scope(caller, server), header);
  if (id === null)
    throw new Problem("not_found", "That MCP session was not opened with this token. Initialize a new one.");
  return id;
}

/**
 * The agent session that a call is logged under. With no MCP session, a grant's calls of one UTC day form one. An
 * upstream's MCP session id is hashed, to keep it secret.
 */
export function agentSessionOf(caller: Caller, server: string, session: string | null): string {
  if (session === null) return `${caller.id}:${new Date().toISOString().slice(0, 10)}`;
  return server === OWN_SERVER ? session : `${server}:${sha256(caller.id + session).slice(0, 16)}`;
}
