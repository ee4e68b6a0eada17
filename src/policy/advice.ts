import { RISK_CLASSES, type RiskClass } from "../platform/risk.ts";
import type { Policy } from "../protocol/policy/model.ts";
import { didYouMean } from "../protocol/policy/parse.ts";
import { rulesFor } from "./decide.ts";

/** Warnings about a policy, and a suggested policy, for a server's tools. Pure. */

export interface KnownTool {
  name: string;
  risk: RiskClass;
  /** Tools that a caller needs next, to finish what this one starts. */
  followUps?: string[];
}

export function warningsAbout(policy: Policy, tools: KnownTool[]): string[] {
  const names = tools.map(({ name }) => name);
  const callable = new Set(
    tools.flatMap(({ name, risk }) => {
      const rules = rulesFor(policy, { tool: name, risk });
      return Array.isArray(rules) && !rules.some((rule) => rule.kind === "denyIf" && rule.conditions.length === 0)
        ? [name]
        : [];
    }),
  );
  const stranded = tools.flatMap(({ name, followUps = [] }) => {
    const denied = callable.has(name) ? followUps.filter((followUp) => !callable.has(followUp)) : [];
    return denied.length ? [`${name} is allowed, but its follow-ups are not: ${denied.join(", ")}.`] : [];
  });
  const unknown = [...policy.tools.keys(), ...policy.hidden].filter(
    (name) => name !== "*" && names.length > 0 && !names.includes(name),
  );
  return [
    ...stranded,
    ...unknown.slice(0, 10).map((name) => `The server has no tool "${name}".${didYouMean(name, names)}`),
  ];
}

export interface ToolUsage {
  calls: number;
  /** The most calls that one grant made in one minute. */
  peak: number;
}

/** A commented starting policy: unused tools hidden, limits above real peaks, dangerous tools held for approval. */
export function suggestPolicy(server: string, tools: KnownTool[], use: Map<string, ToolUsage>): string {
  // JSON is YAML, so a quoted name stays a name whatever it holds.
  const quoted = (name: string) =>
    JSON.stringify(name).replace(/[^ -~]/g, (char) => `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`);
  const used = tools.filter(({ name }) => use.has(name));
  const needed = new Set(used.flatMap(({ name, followUps = [] }) => [name, ...followUps]));
  const [kept, hidden] = used.length
    ? [tools.filter(({ name }) => needed.has(name)), tools.filter(({ name }) => !needed.has(name))]
    : [tools, []];
  const entry = ({ name, risk }: KnownTool) => {
    const { calls, peak } = use.get(name) ?? { calls: 0, peak: 0 };
    const max = Math.max(2 * peak, risk === "Read" ? 60 : 10);
    return [
      `  # ${risk}; ${calls ? `${calls} calls seen, at most ${peak} in a minute` : "no calls seen"}`,
      `  ${quoted(name)}:`,
      ...(risk === "Destructive" || risk === "Financial" ? ["    approval: true"] : []),
      `    limits: [{ counter: ${quoted(`${name}_rate`)}, window: minute, max: ${max}, scope: grant }]`,
    ];
  };
  return [
    `# A starting policy for ${server}. Risk classes of upstream tools are guessed from their names: read it first.`,
    "# Try it with `waybill policy apply FILE --shadow` before putting it in force.",
    'version: "1"',
    "default: deny",
    ...(hidden.length
      ? ["# Never called in the retained log.", "hide:", ...hidden.map(({ name }) => `  - ${quoted(name)}`)]
      : []),
    "all_tools:",
    "  stuck_loop: { failures: 5, seconds: 120 }",
    "tools:",
    ...kept.toSorted((a, b) => RISK_CLASSES.indexOf(a.risk) - RISK_CLASSES.indexOf(b.risk)).flatMap(entry),
    "",
  ].join("\n");
}
