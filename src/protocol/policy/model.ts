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
] as const;
export type Operator = (typeof OPERATORS)[number];

export const SCOPES = ["grant", "session", "server", "workspace"] as const;

export interface ValueTest {
  op: Operator;
  value: unknown;
}

export interface Condition extends ValueTest {
  path: string[];
  pattern?: { test(text: string): boolean };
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
