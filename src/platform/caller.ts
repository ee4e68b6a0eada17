export const TOKEN_KINDS = ["agent", "runner", "admin"] as const;
export type TokenKind = (typeof TOKEN_KINDS)[number];

/** The grant behind a request. */
export interface Caller {
  id: string;
  name: string;
  workspace: string;
  kind: TokenKind;
  /** The checkouts it may use or, for a runner, register. Null means all. */
  checkouts: string[] | null;
}

export const mayUseCheckout = (caller: Caller, checkout: string) => caller.checkouts?.includes(checkout) ?? true;
