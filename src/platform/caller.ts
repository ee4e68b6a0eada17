export const TOKEN_KINDS = ["agent", "runner", "admin", "viewer", "approver"] as const;
export type TokenKind = (typeof TOKEN_KINDS)[number];

/** The kinds of token that people hold. All may look, and those of `DECIDERS` may approve, accept and reject. */
export const PEOPLE: TokenKind[] = ["admin", "approver", "viewer"];
export const DECIDERS: TokenKind[] = ["admin", "approver"];

/** Who made a request: the grant that its token belongs to. */
export interface Caller {
  id: string;
  name: string;
  workspace: string;
  kind: TokenKind;
  /** The checkouts it may use or, for a runner, register. Null means all. */
  checkouts: string[] | null;
  /** The MCP servers it may call. Null means all. */
  servers: string[] | null;
  /** The name of its policy for each server where it does not use that server's default policy. */
  policies: Record<string, string>;
  expiresAt: number | null;
}

export const mayUseCheckout = (caller: Caller, checkout: string) => caller.checkouts?.includes(checkout) ?? true;

/** The server name that stands for Waybill's own tools. */
export const OWN_SERVER = "waybill";

/** The server name that stands for agents' own tools, such as their shell. */
export const BUILTIN = "builtin";

/** Every grant may ask about an agent's own tools, since asking can only take something away. */
export const mayUseServer = (caller: Caller, server: string) =>
  server === BUILTIN || (caller.servers?.includes(server) ?? true);

/** A tool's name in the call log. */
export const minedName = (server: string, tool: string) => (server === OWN_SERVER ? tool : `${server}/${tool}`);

/** Why a grant no longer works, or null if it does. */
export const endOf = ({ revokedAt = null, expiresAt }: Pick<Caller, "expiresAt"> & { revokedAt?: number | null }) =>
  revokedAt ? "revoked" : (expiresAt ?? Infinity) <= Date.now() ? "expired" : null;
