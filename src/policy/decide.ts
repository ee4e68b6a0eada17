import type { RiskClass } from "../platform/risk.ts";
import {
  argumentAt,
  type Condition,
  type Counter,
  type CounterBound,
  fold,
  isHidden,
  type Policy,
  type PolicyRule,
} from "../protocol/policy/model.ts";
import type { Place } from "../protocol/policy/paths.ts";
import { allOf, anyOf, describeCondition, describePath, holds } from "./conditions.ts";

export interface ToolCall {
  tool: string;
  risk: RiskClass;
  args: unknown;
  /** What conditions are tested on in place of `args`, each by itself: the simple commands of a shell line. */
  parts?: unknown[];
  place?: Place;
}

export interface Denial {
  rule: string;
  reason: string;
  /** Null where waiting will not help. */
  retryAt: number | null;
}

/** What a call that no rule denies still needs before it may run: quota from counters, and a person's approval. */
export interface Permit {
  charges: { counter: Counter; amount: number }[];
  bounds: (CounterBound & { rule: string; message: string | null })[];
  stuck: Extract<PolicyRule, { kind: "stuck" }> | null;
  approval: PolicyRule | null;
}

export type Decision = { denial: Denial } | { permit: Permit };

const deny = (rule: string, reason: string): Decision => ({ denial: { rule, reason, retryAt: null } });

/** The rules for a tool in order: its own, its class's, those for every tool. Or why it may not be called at all. */
export function rulesFor(policy: Policy, { tool, risk }: Omit<ToolCall, "args">): PolicyRule[] | Decision {
  if (isHidden(policy, tool)) return deny("hide", "This tool is not available.");
  const own = policy.tools.get(tool);
  if (!own && policy.named.has(fold(tool)))
    return deny("name", "The policy knows this tool under another spelling. Use its exact name.");
  const ofClass = policy.classes.get(own?.risk ?? risk);
  if (!own && !ofClass && policy.default === "deny")
    return deny("default", "The policy does not list this tool, and denies unlisted ones.");
  return [...(own?.rules ?? []), ...(ofClass ?? []), ...policy.everyTool];
}

/** The results of a rule's conditions, on the first part of the call that it stops, if there is one. */
function resultsOf(rule: Exclude<PolicyRule, { kind: "stuck" }>, { args, parts = [args], place }: ToolCall) {
  const isRequirement = rule.kind === "require";
  const all = parts.map((part) => rule.conditions.map((one) => holds(part, one, isRequirement ? allOf : anyOf, place)));
  const stopping = all.filter((results) => (isRequirement ? allOf(results) !== true : allOf(results) !== false));
  return stopping.find((results) => !results.includes(null)) ?? stopping[0] ?? rule.conditions.map(() => isRequirement);
}

const whyUnknown = ({ path, op }: Condition, { parts }: ToolCall) =>
  parts
    ? `${describePath(path)} cannot be told from this line. Write the command out, with no variable in its place.`
    : `${describePath(path)} is missing, ambiguous or of the wrong type${/within|glob/.test(op) ? ", or is not an absolute path" : ""}.`;

/** Denies or permits a call under a policy. Pure. Its cost depends on this tool's rules, not on the policy's size. */
export function decide(policy: Policy, call: ToolCall): Decision {
  const rules = rulesFor(policy, call);
  if (!Array.isArray(rules)) return rules;
  const permit: Permit = { charges: [], bounds: [], stuck: null, approval: null };
  for (const rule of rules) {
    const { name, message } = rule;
    if (rule.kind === "stuck") {
      permit.stuck ??= rule;
      continue;
    }
    const results = resultsOf(rule, call);
    const unknown = rule.conditions[results.indexOf(null)];
    // A rule's own words would mislead about a line that could not be read at all.
    const isUnread = unknown && call.parts && results.every((result) => result === null);
    const why = (usual: string) =>
      isUnread ? whyUnknown(unknown, call) : `${message ?? usual}${unknown ? ` (${whyUnknown(unknown, call)})` : ""}`;
    if (rule.kind !== "require") {
      if (results.includes(false)) continue;
      if (rule.kind === "approveIf") permit.approval ??= rule;
      else
        return deny(
          name,
          why(
            results.length
              ? `Denied when ${rule.conditions.map(describeCondition).join(" and ")}.`
              : "This tool is denied.",
          ),
        );
      continue;
    }
    const broken = rule.conditions[results.findIndex((result) => result !== true)];
    if (broken) return deny(name, why(`It requires ${describeCondition(broken)}.`));
    const counter = rule.counts;
    if (counter) {
      const amount = counter.incrementFrom ? argumentAt(call.args, counter.incrementFrom) : counter.increment;
      if (typeof amount !== "number" || !Number.isFinite(amount) || amount < 0) {
        return deny(
          name,
          `${counter.incrementFrom ? `args.${counter.incrementFrom.join(".")}` : "Its increment"} must be a number of 0 or more.`,
        );
      }
      permit.charges.push({ counter, amount });
    }
    permit.bounds.push(...rule.bounds.map((bound) => ({ ...bound, rule: name, message })));
  }
  return { permit };
}
