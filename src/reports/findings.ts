/** Turns losses into a report's findings. Pure. docs/patterns.md has the method. */

import { measured } from "../patterns/breakdown.ts";
import type { Counts } from "../patterns/counts.ts";
import type { Retained } from "../patterns/retained.ts";
import { signatureOf } from "../patterns/signature.ts";
import { groupBy } from "../platform/collections.ts";
import { round, sum } from "../platform/statistics.ts";
import { duration, some } from "../platform/text.ts";
import { roleOf } from "../protocol/calls/commands.ts";
import { partsOfName } from "../protocol/calls/intent.ts";
import { FORMATTING, ruleIn } from "../protocol/calls/lint-rules.ts";
import type { Change, Finding } from "../protocol/reports/advice.ts";
import {
  agentsLine,
  allowCommands,
  allowEdits,
  codeList,
  denyPolicy,
  isPlainName,
  prevent,
  repair,
} from "./changes.ts";
import type { Loss } from "./losses.ts";

const LEAST_CALLS = 3;
const LEAST_LOST_MS = 60_000;
/** A failure with a shorter detour is one that agents mend by themselves. */
const SOON_MENDED_MS = 30_000;
const LONGEST_DELAY_MS = 20_000;
const MOST = { rules: 15, reruns: 3, lintRules: 6, paths: 3, examples: 3 };

type Losses = [Loss, ...Loss[]];
const msOf = (losses: Loss[]) => sum(losses.map(({ ms }) => ms ?? 0));
const median = (losses: Loss[]) => losses.map(({ ms }) => ms ?? 0).sort((a, b) => a - b)[losses.length >> 1] ?? 0;
const commandsOf = ({ call }: Loss) => partsOfName(call.tool).commands;
const distinct = (texts: string[]) => [...new Set(texts)];

/** The losses of the tools or rules that lost most and lost often, one after another. */
const worst = (losses: Loss[], most: number, keyOf = ({ call }: Loss) => call.tool) =>
  [...groupBy(losses, keyOf).values()]
    .filter(({ length }) => length >= LEAST_CALLS)
    .sort((a, b) => msOf(b) - msOf(a))
    .slice(0, most)
    .flat();

const toolsOf = (losses: Loss[]) =>
  [...groupBy(losses, ({ call }) => call.tool)].sort(([, a], [, b]) => msOf(b) - msOf(a)).map(([tool]) => tool);

/** The values of a field that at least `least` of these calls have, the commonest first. */
const commonest = (losses: Loss[], field: "path" | "repo", least: number) =>
  [...groupBy(losses, ({ call }) => call[field] ?? "")]
    .filter(([value, { length }]) => value && length >= least)
    .sort(([, a], [, b]) => b.length - a.length)
    .map(([value]) => value);

const refusalsOf = (counts: Counts, tool: string) => counts.find("failedIn", "refusal", tool)?.occurrences ?? 0;

/** For each cause: its title and change, and the losses that the change answers if those are not all. */
const ADVICE: Record<
  Loss["cause"],
  (losses: Losses, counts: Counts, all: Loss[]) => { title: string; change: Change | null; answered?: Loss[] }
> = {
  edits_wait(losses, _, all) {
    const tools = toolsOf(losses);
    // Only a refusal that took time is known to be a person's, and not a hook's.
    const refused = all.filter(({ cause, call }) => cause === "refused" && tools.includes(call.tool)).length;
    const price = refused ? ` (they refused at least ${refused} more, which would have to be caught in review)` : "";
    return {
      title: `${tools.join(" and ")} waited for people who then said yes${price}`,
      change: allowEdits(losses[0].call.agent),
    };
  },
  commands_wait(losses) {
    const mayAllow = (command: string) =>
      isPlainName(command) && !["other", "format", "filter"].includes(roleOf(command));
    const answered = worst(
      losses.filter((loss) => commandsOf(loss).length > 0 && commandsOf(loss).every(mayAllow)),
      MOST.rules,
    );
    const commands = distinct(answered.flatMap(commandsOf));
    return {
      title: `Commands that only read or check waited for a person: ${some(commands, 4)}`,
      change: allowCommands(losses[0].call.agent, commands),
      answered,
    };
  },
  rerun(losses) {
    const answered = worst(
      losses.filter((loss) => commandsOf(loss).every(isPlainName)),
      MOST.reruns,
    );
    const commands = distinct(answered.flatMap(commandsOf));
    const usual = duration(median(answered));
    const line = `Slow checks (${codeList(commands)}) take about ${usual}. Run one once with \`> /tmp/check.log 2>&1\` and search that file. Do not run it again until you have changed something.`;
    return {
      title: `Slow checks were run again with nothing changed: ${commands.join(", ")}`,
      change: agentsLine(line),
      answered,
    };
  },
  lint_rules(losses) {
    const ruleOf = ({ call }: Loss) => ruleIn(call.error) ?? "";
    const answered = worst(
      losses.filter(({ ms }) => (ms ?? 0) >= SOON_MENDED_MS),
      MOST.lintRules,
      ruleOf,
    );
    const rules = distinct(answered.map(ruleOf));
    const named = rules.filter((rule) => rule !== FORMATTING);
    const line = [
      rules.includes(FORMATTING) && "Run the formatter before the linter.",
      named.length > 0 &&
        `New code here most often breaks these lint rules: ${codeList(named)}. Meet them as you write.`,
    ]
      .filter(Boolean)
      .join(" ");
    return {
      title: `The linter kept sending work back for the same rules: ${rules.join(", ")}`,
      change: agentsLine(line),
      answered,
    };
  },
  refused(
    [
      {
        call: { tool },
      },
    ],
    counts,
  ) {
    const [refused, calls] = [refusalsOf(counts, tool), counts.find("tool", tool)?.occurrences ?? 0];
    return {
      title: `${tool} was refused ${refused} times of ${calls}`,
      change: 2 * refused > calls ? denyPolicy(tool) : null,
    };
  },
  environment(losses) {
    const error = losses[0].call.error ?? "";
    return {
      title: `A broken environment stopped ${some(toolsOf(losses), 3)}: "${signatureOf(error)}"`,
      change: repair(error),
    };
  },
  error(losses) {
    const { tool, error } = losses[0].call;
    const isSoonMended = median(losses) < SOON_MENDED_MS;
    const isOneOff = distinct(losses.map(({ call }) => call.session)).length < 2;
    const paths = commonest(losses, "path", 2).slice(0, MOST.paths);
    return {
      title: `${tool} failed with "${signatureOf(error)}"`,
      change: isSoonMended || isOneOff ? null : prevent(tool, error ?? "", paths),
    };
  },
};

/** Leaves out short waits that are nearly all of one length. Those are a hook's or a timeout's, since people vary. */
function withoutFixedDelays(losses: Loss[]): Loss[] {
  if (!losses[0]?.cause.endsWith("_wait")) return losses;
  const isFixed = (alike: Loss[]) =>
    alike.length >= 10 && 3 * alike.length > losses.length && median(alike) <= LONGEST_DELAY_MS;
  return [...groupBy(losses, ({ ms }) => String(Math.round((ms ?? 0) / 1000))).values()]
    .filter((alike) => !isFixed(alike))
    .flat();
}

/** A minute lost weighs as much as a dollar. */
const weightOf = ({ timeLostMs, costLostUsd }: Finding) => (timeLostMs ?? 0) / 60_000 + (costLostUsd ?? 0);

/** Every finding that has a change, the costliest first. */
export function findingsOf(all: Loss[], { counts, sessions, used }: Retained): Finding[] {
  const costs = groupBy(used, ({ session }) => session);
  const costOfCall = new Map(
    sessions.map(({ session, calls }) => {
      const cost = measured(costs.get(session)?.map(({ costUsd }) => costUsd) ?? []);
      return [session, cost && cost / calls.length];
    }),
  );
  const findings = [...groupBy(all, ({ id }) => id)].flatMap(([id, found]): Finding[] => {
    const own = withoutFixedDelays(found);
    if (own.length < LEAST_CALLS) return [];
    const [{ cause }] = own as Losses;
    const { title, change, answered: losses = own } = ADVICE[cause](own as Losses, counts, all);
    if (!change || losses.length < LEAST_CALLS || (cause !== "environment" && msOf(losses) < LEAST_LOST_MS)) return [];
    const bySession = groupBy(
      losses.toSorted((a, b) => (b.ms ?? 0) - (a.ms ?? 0)),
      ({ call }) => call.session,
    );
    const cost = cause.endsWith("_wait")
      ? null
      : measured(losses.map(({ call }) => costOfCall.get(call.session) ?? null));
    const repos = commonest(losses, "repo", losses.length / 5);
    const examples = [...bySession]
      .slice(0, MOST.examples)
      .map(([session, [worst]]) => ({ session, at: worst?.call.at ?? 0 }));
    const size = {
      calls: losses.length,
      sessions: bySession.size,
      lastAt: losses.reduce((last, { call }) => Math.max(last, call.at), 0),
      timeLostMs: measured(losses.map(({ ms }) => ms)),
      costLostUsd: cost && round(cost),
    };
    return [{ id, cause, title, tools: toolsOf(losses), repos, ...size, examples, change }];
  });
  return findings.sort((a, b) => weightOf(b) - weightOf(a));
}

/** Gives the findings that change one policy the same text, so that applying one does not undo another. */
export function withSharedPolicies(findings: Finding[]): Finding[] {
  const refused = findings.flatMap(({ cause, tools }) => (cause === "refused" ? tools : []));
  return findings.map((finding) => {
    const shared = finding.cause === "refused" && denyPolicy(finding.tools[0] as string, refused);
    return shared ? { ...finding, change: shared } : finding;
  });
}
