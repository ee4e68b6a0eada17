export const TOKEN_KINDS = ["agent", "runner", "admin", "viewer"] as const;
export type TokenKind = (typeof TOKEN_KINDS)[number];

/** The grant behind a request. */
export interface Caller {
  id: string;
  name: string;
  workspace: string;
  kind: TokenKind;
  /** The checkouts it may use or, for a runner, register. Null means all. */
  checkouts: string[] | null;
  /** The servers it opens. Null means all. */
  servers: string[] | null;
  /** By server, the policy it is under where that is not the usual one. */
  policies: Record<string, string>;
}

export const mayUseCheckout = (caller: Caller, checkout: string) => caller.checkouts?.includes(checkout) ?? true;

/** The name of our own tools wherever a server is named. */
export const OWN_SERVER = "waybill";

export const mayUseServer = (caller: Caller, server: string) => caller.servers?.includes(server) ?? true;

/** A tool's name in the call log. */
export const minedName = (server: string, tool: string) => (server === OWN_SERVER ? tool : `${server}/${tool}`);
