import type { RiskClass } from "../../platform/risk.ts";

/** The compiled form of a policy, into which both file formats are read. */

export const OPERATORS = [
  "eq",
  "neq",
  "in",
  "not_in",
  "lt",
  "lte",
  "gt",
  "gte",
  "regex",
  "contains",
  "exists",
  "within",
  "not_within",
  "glob",
  "not_glob",
] as const;
export type Operator = (typeof OPERATORS)[number];

export const SCOPES = ["grant", "session", "server", "workspace"] as const;

export interface ValueTest {
  op: Operator;
  value: unknown;
}

/** The step of a condition's path that stands for each element of a list. */
export const EACH = "[*]";

export interface Condition extends ValueTest {
  path: string[];
  /** For `regex`, and for `glob`, which may be unable to tell. */
  pattern?: { test(text: string): boolean | null };
}

export interface Counter {
  name: string;
  scope: (typeof SCOPES)[number];
  windowMs: number;
  increment: number;
  incrementFrom: string[] | null;
}

/** A test that a counter's value must pass, with the current call already counted. */
export interface CounterBound extends ValueTest {
  counter: Counter;
}

export type PolicyRule = { name: string; message: string | null } & (
  | { kind: "denyIf" | "approveIf"; conditions: Condition[] }
  | { kind: "require"; conditions: Condition[]; bounds: CounterBound[]; counts: Counter | null }
  | { kind: "stuck"; failures: number; pauseMs: number }
);

export interface Policy {
  default: "allow" | "deny";
  /** Whether the file says what happens to unlisted tools, or is in a format that need not. */
  statesDefault: boolean;
  /** What a hook or a stdio relay does with a call while it cannot ask the server. */
  whenDown: "allow" | "deny";
  hidden: Set<string>;
  tools: Map<string, { risk: RiskClass | null; rules: PolicyRule[] }>;
  classes: Map<RiskClass, PolicyRule[]>;
  everyTool: PolicyRule[];
  /** Every tool that the policy names, normalized by `fold`. */
  named: Set<string>;
}

/** Normalizes a name's case and Unicode width. Some servers ignore both, and treat names that fold alike as one. */
export const fold = (name: string) => name.normalize("NFKC").trim().toUpperCase().toLowerCase();

export const isHidden = ({ hidden }: Policy, tool: string) => hidden.has("*") || hidden.has(tool);

export const AMBIGUOUS = Symbol("two keys that differ only in case");

/** The argument at `path`, or `AMBIGUOUS` if a key is also there in another case, since a server may read either. */
export function argumentAt(args: unknown, path: string[]): unknown {
  let value = args;
  for (const key of path) {
    if (typeof value !== "object" || value === null) return undefined;
    const folded = fold(key);
    if (!Array.isArray(value) && Object.keys(value).some((other) => other !== key && fold(other) === folded))
      return AMBIGUOUS;
    value = Object.hasOwn(value, key) ? (value as Record<string, unknown>)[key] : undefined;
  }
  return value;
}
