import { OWN_SERVER } from "../platform/caller.ts";
import { RISK_CLASSES, type RiskClass } from "../platform/risk.ts";
import { plural } from "../platform/text.ts";
import type { Policy } from "../protocol/policy/model.ts";
import { EACH, isHidden, type PolicyRule } from "../protocol/policy/model.ts";
import { didYouMean } from "../protocol/policy/parse.ts";
import { describePath } from "./conditions.ts";
import { rulesFor } from "./decide.ts";

/** Warnings about a policy, and a suggested policy, for a server's tools. Pure. */

export interface KnownTool {
  name: string;
  risk: RiskClass;
  /** Tools that a caller needs next, to finish what this one starts. */
  followUps?: string[];
  /** The names of its arguments, where its schema lists any, and of those that are lists. */
  takes?: string[];
  lists?: string[];
  /** Why clients may refuse it. */
  flaw?: string;
}

const PATH_NAME = /path|file|dir|folder|^(cwd|source|destination)$/i;

function conditionWarnings(policy: Policy, tools: KnownTool[], { hasFolders }: { hasFolders: boolean }): string[] {
  const sections: [string | null, PolicyRule[]][] = [
    ...Array.from(policy.tools, ([name, { rules }]): [string, PolicyRule[]] => [name, rules]),
    [null, [...policy.everyTool, ...[...policy.classes.values()].flat()]],
  ];
  return sections.flatMap(([owner, rules]) => {
    const lists = tools.flatMap(({ name, lists = [] }) => (name === (owner ?? name) ? lists : []));
    return rules
      .flatMap((rule) => (rule.kind === "stuck" ? [] : rule.conditions))
      .flatMap(({ path, op, value }) => {
        const named = describePath(path);
        const { takes = [] } = tools.find(({ name }) => name === owner) ?? {};
        if (takes.length > 0 && !takes.includes(path[0] as string))
          return `${owner} has no argument "${path[0]}".${didYouMean(path[0] as string, takes)}`;
        if (op.endsWith("within") && !hasFolders && [value].flat().some((folder) => !String(folder).startsWith("/")))
          return `${named} is compared with a folder that is not absolute, which only builtin can judge.`;
        if (path.length === 1 && lists.includes(path[0] as string) && op !== "exists") {
          const effect = op === "contains" ? "looks only for a whole element" : "can never be judged";
          return `${named} is a list, on which ${op} ${effect}. To test each element, write ${named}${EACH}.`;
        }
        return op === "regex" && PATH_NAME.test(path.findLast((step) => step !== EACH) ?? "")
          ? `${named} looks like a path, and a regex is fooled by "..". Use within or glob, which normalise it.`
          : [];
      });
  });
}

export function warningsAbout(policy: Policy, tools: KnownTool[], place = { hasFolders: false }): string[] {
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
  const unknown = [...new Set([...policy.tools.keys(), ...policy.hidden])].filter(
    (name) => name !== "*" && names.length > 0 && !names.includes(name),
  );
  return [
    ...(policy.statesDefault ? [] : ['There is no "default", so every tool that is not hidden is allowed. Add one.']),
    ...new Set(conditionWarnings(policy, tools, place)),
    ...tools.flatMap(({ name, flaw }) => (flaw && !isHidden(policy, name) ? `${name} ${flaw}. Hide it.` : [])),
    ...stranded,
    ...unknown.slice(0, 10).map((name) => `The server has no tool "${name}".${didYouMean(name, names)}`),
  ];
}

export interface ToolUsage {
  calls: number;
  /** The most calls that one grant made in one minute. */
  peak: number;
}

/** The words of a tool that reaches other people or systems in a way that is hard to take back. */
const HARD_TO_UNDO =
  /(^|[^a-z])(merge|send|publish|push|deploy|transfer|sql|exec|execute|eval|shell|bash|command)([^a-z]|$)/;

const needsAPerson = (server: string, { name, risk }: KnownTool) =>
  risk === "Destructive" ||
  risk === "Financial" ||
  (server !== OWN_SERVER &&
    risk !== "Read" &&
    HARD_TO_UNDO.test(name.replace(/(?<=[a-z])(?=[A-Z])/g, " ").toLowerCase()));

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
      `  # ${risk}; ${calls ? `${plural(calls, "call")} seen, at most ${peak} in a minute` : "no calls seen"}`,
      `  ${quoted(name)}:`,
      ...(needsAPerson(server, { name, risk }) ? ["    approval: true"] : []),
      `    limits: [{ counter: ${quoted(`${name}_rate`)}, window: minute, max: ${max}, scope: grant }]`,
    ];
  };
  return [
    `# A starting policy for ${server}. Risk classes of upstream tools are guessed from their names: read it first.`,
    `# Try it with \`waybill policy apply FILE --server ${server} --shadow\` before putting it in force.`,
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
