/** Finds the calls that lost time for a reason that can be changed. Pure. */

import { type TimedCall, timed } from "../patterns/breakdown.ts";
import { REACH } from "../patterns/count.ts";
import type { RetainedSession } from "../patterns/retained.ts";
import { isTelling, signatureOf } from "../patterns/signature.ts";
import { sha256 } from "../platform/crypto.ts";
import { sum } from "../platform/statistics.ts";
import { isCheck } from "../protocol/calls/commands.ts";
import { familyOf } from "../protocol/calls/families.ts";
import { rolesOfName } from "../protocol/calls/intent.ts";
import { ruleIn } from "../protocol/calls/lint-rules.ts";
import type { Finding } from "../protocol/reports/advice.ts";

const CHECK_REACH = 20;
const SLOW_MS = 10_000;
/** The most that the way from a failure to its retry adds. After that, the agent has gone on to other work. */
const LONGEST_DETOUR_MS = 120_000;

export interface Loss {
  /** The id of the finding that it belongs to. */
  id: string;
  cause: Finding["cause"];
  call: TimedCall;
  ms: number | null;
}

/** The time from a failed call's start to its retry or, if there is none, to the next call. Waits are left out. */
function detour(calls: TimedCall[], index: number): number | null {
  const call = calls[index] as TimedCall;
  // Mending what a check found takes a few edits, and the check may then be run by another command.
  const next = calls.slice(index + 1, index + 1 + (call.kind === "check" ? CHECK_REACH : REACH));
  const isRetry = ({ tool }: TimedCall) =>
    tool === call.tool || (call.kind === "check" && rolesOfName(tool).some(isCheck));
  const way = next.slice(0, Math.max(0, next.findIndex(isRetry)) + 1);
  const own = call.ms === null ? null : call.ms - (call.waitedMs ?? 0);
  const gap =
    (way.at(-1)?.at ?? 0) - call.at - (call.ms ?? 0) - sum(way.slice(0, -1).map(({ waitedMs }) => waitedMs ?? 0));
  return gap > 0 ? (own ?? 0) + Math.min(gap, LONGEST_DETOUR_MS) : own;
}

export function lossesIn(session: RetainedSession): Loss[] {
  const calls = timed(session);
  return calls.flatMap((call, index) => {
    const { tool, kind, waitedMs, agent } = call;
    const loss = (cause: Loss["cause"], ms: number | null, ...subject: (string | null)[]): Loss => ({
      id: sha256(JSON.stringify([cause, ...subject])).slice(0, 8),
      cause,
      call,
      ms,
    });
    // A rule refuses at once, so a refusal that took time was a person's.
    if (kind === "refusal") return waitedMs ? [loss("refused", waitedMs, tool)] : [];
    const losses: Loss[] = [];
    if (waitedMs && familyOf(tool) === "edit" && call.harmless !== 0) losses.push(loss("edits_wait", waitedMs, agent));
    if (waitedMs && call.harmless) losses.push(loss("commands_wait", waitedMs, agent));
    const ranMs = (call.ms ?? 0) - (waitedMs ?? 0);
    if (call.rerun && ranMs >= SLOW_MS) losses.push(loss("rerun", ranMs));
    if (kind === "check" && ruleIn(call.error)) losses.push(loss("lint_rules", detour(calls, index)));
    const signature = (kind === "tool" || kind === "environment") && signatureOf(call.error);
    if (signature && isTelling(signature)) {
      const ms = detour(calls, index);
      losses.push(kind === "tool" ? loss("error", ms, tool, signature) : loss("environment", ms, signature));
    }
    return losses;
  });
}
