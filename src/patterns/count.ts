import type { CallStatus, FailureKind } from "../protocol/calls/record.ts";
import { signatureOf } from "./signature.ts";

/** The miner's arithmetic. Pure. */

export interface CountedCall {
  tool: string;
  status: CallStatus;
  error: string | null;
  kind?: FailureKind | null;
  at: number;
  durationMs: number | null;
}

/**
 * The kinds of pattern, with the parts of each one's key and what its counters mean:
 *
 * | kind            | parts                  | occurrences     | successes             | errors           | ms        |
 * | all, tool       | none, the tool         | calls           | that succeeded        | that erred       | durations |
 * | bigram, trigram | the tools              | sequences       | where all succeeded   | where last erred |           |
 * | error           | tool, signature        | errors          | whose retry succeeded | errors           |           |
 * | recovery        | tool, signature, steps | retries that way| that succeeded        |                  |           |
 * | loop            | tool, signature        | loops           |                       | calls in them    | time lost |
 * | failed(In)      | its kind(, the tool)   | calls           | with exit code 0      | that erred       |           |
 *
 * `excused` counts the `errors` that were no fault: a search with no match, a refusal, a cancelled call. Those are in no
 * error, recovery or loop. A check that found a fault is no `error` either, since the tool did its job.
 *
 * Three more count like a tool, a bigram and a trigram, but only calls soon after an error: `again` where the same
 * tool failed within two calls, `after1` where the first call failed, and `after2` by which of the first two did.
 */
export type PatternKind =
  | "all"
  | "tool"
  | "bigram"
  | "trigram"
  | "error"
  | "recovery"
  | "loop"
  | "failed"
  | "failedIn"
  | "again"
  | "after1"
  | "after2";

export const failureMask = (failed: boolean[]) => failed.map(Number).join("");

export const COUNTERS = ["occurrences", "successes", "errors", "excused", "ms", "timed"] as const;
export type Tally = Record<(typeof COUNTERS)[number], number>;

export const noTally = (): Tally => ({
  occurrences: 0,
  successes: 0,
  errors: 0,
  excused: 0,
  ms: 0,
  timed: 0,
});

export const faultsOf = ({ errors, excused }: Tally) => errors - excused;

/** Separates a key's parts. It sorts below every character of a name, so keys with one prefix form one range. */
export const SEPARATOR = "\x01";
export const keyOf = (kind: PatternKind, ...parts: string[]) => [kind, ...parts].join(SEPARATOR);
export const kindOf = (key: string) => key.split(SEPARATOR, 1)[0] as PatternKind;
export const partsOf = (key: string) => key.split(SEPARATOR).slice(1);

/** How many calls later a call to the same tool still counts as a retry. */
export const REACH = 4;
/** How many neighbouring calls can affect a count. The miner rereads only these, not all of the history. */
export const CONTEXT = 3 * REACH;
/** The most that one gap between two failures adds to the time lost. Anything longer is taken to be a break. */
export const LONGEST_GAP_MS = 10 * 60_000;

export const isFault = ({ status, kind }: Pick<CountedCall, "status" | "kind">) =>
  status === "error" && kind !== "no_match" && kind !== "cancelled" && kind !== "refusal";

/** Adds one agent session's calls, which must be in order, to `tallies`; or subtracts them, with a `sign` of -1. */
export function count(calls: CountedCall[], tallies = new Map<string, Tally>(), sign = 1): Map<string, Tally> {
  const tallyFor = (key: string) => tallies.get(key) ?? (tallies.set(key, noTally()).get(key) as Tally);
  const tools = calls.map(({ tool }) => tool.replaceAll(SEPARATOR, " "));
  const signatures = calls.map((call) => (isFault(call) ? signatureOf(call.error).replaceAll(SEPARATOR, " ") : null));
  const succeeded = (at: number) => calls[at]?.status === "success";
  const erred = (at: number) => calls[at]?.status === "error";

  /** The nearest call to the same tool in one direction, if it is within reach. */
  function sameTool(from: number, step: 1 | -1): number | null {
    for (let distance = 1; distance <= REACH; distance++) {
      if (tools[from + step * distance] === tools[from]) return from + step * distance;
    }
    return null;
  }

  function repeatOf(at: number | null): number | null {
    const earlier = at === null ? null : sameTool(at, -1);
    return earlier !== null && signatures[earlier] === signatures[at as number] ? earlier : null;
  }

  function countSequence(key: string, at: number, length: number): Tally {
    const tally = tallyFor(key);
    tally.occurrences += sign;
    if (succeeded(at) && (length < 2 || succeeded(at - 1)) && (length < 3 || succeeded(at - 2)))
      tally.successes += sign;
    if (erred(at)) tally.errors += sign;
    if (erred(at) && signatures[at] === null) tally.excused += sign;
    return tally;
  }

  function countRecovery(at: number, tool: string, signature: string): void {
    const error = calls[at]?.kind === "check" ? noTally() : tallyFor(keyOf("error", tool, signature));
    error.occurrences += sign;
    error.errors += sign;
    const retry = sameTool(at, 1);
    if (retry === null) return;
    const steps = tools.slice(at + 1, retry + 1).filter((step, index, all) => step !== all[index - 1]);
    const recovery = tallyFor(keyOf("recovery", tool, signature, ...steps));
    recovery.occurrences += sign;
    if (succeeded(retry) && (calls[retry]?.kind ?? "no_match") === "no_match")
      for (const tally of [error, recovery]) tally.successes += sign;
  }

  /** Counts stuck loops. The same failure three times in a row makes a loop, and each further one lengthens it. */
  function countLoop(at: number, tool: string, signature: string): void {
    const second = repeatOf(at);
    const first = repeatOf(second);
    if (second === null || first === null) return;
    const gap = (from: number, to: number) =>
      Math.min((calls[to] as CountedCall).at - (calls[from] as CountedCall).at, LONGEST_GAP_MS);
    const begins = repeatOf(first) === null;
    const loop = tallyFor(keyOf("loop", tool, signature));
    loop.occurrences += begins ? sign : 0;
    loop.errors += sign * (begins ? 3 : 1);
    loop.ms += sign * (gap(second, at) + (begins ? gap(first, second) : 0));
  }

  for (const [at, { durationMs, kind }] of calls.entries()) {
    const tool = tools[at] as string;
    countSequence(keyOf("all"), at, 1);
    const own = countSequence(keyOf("tool", tool), at, 1);
    if (durationMs !== null) {
      own.ms += sign * durationMs;
      own.timed += sign;
    }
    if (kind) for (const key of [keyOf("failed", kind), keyOf("failedIn", kind, tool)]) countSequence(key, at, 1);
    if (at >= 1) countSequence(keyOf("bigram", ...tools.slice(at - 1, at + 1)), at, 2);
    if (at >= 2) countSequence(keyOf("trigram", ...tools.slice(at - 2, at + 1)), at, 3);
    const failed = [at - 2, at - 1].map(erred);
    if (failed.some((hasFailed, back) => hasFailed && tools[at - 2 + back] === tool))
      countSequence(keyOf("again", tool), at, 1);
    if (failed[1]) countSequence(keyOf("after1", ...tools.slice(at - 1, at + 1)), at, 2);
    if (at >= 2 && failed.includes(true))
      countSequence(keyOf("after2", ...tools.slice(at - 2, at + 1), failureMask(failed)), at, 3);
    const signature = signatures[at];
    if (!signature) continue;
    countRecovery(at, tool, signature);
    countLoop(at, tool, signature);
  }
  return tallies;
}

/** A pattern's counts over many agent sessions. */
export interface Pattern extends Tally {
  key: string;
  sessions: number;
  /** Agent sessions with this pattern that are known to have succeeded, or failed. */
  goodSessions: number;
  badSessions: number;
  /** Example agent sessions: ones where the pattern failed, if it ever did. */
  examples: string[];
}

/** Whether a pattern is of a kind for which the miner tracks the agent sessions that it occurs in. */
export const tracksSessions = (key: string) => ["all", "bigram", "trigram", "error"].includes(kindOf(key));

const MOST_EXAMPLES = 3;

/** Adds one agent session's change to `patterns`. `presence` is 1 if it gained the pattern, -1 if it lost it. */
export function addToPatterns(
  patterns: Map<string, Pattern>,
  key: string,
  change: Tally,
  { session, succeeded, presence }: { session: string; succeeded: number | null; presence: number },
): void {
  const pattern = patterns.get(key) ?? {
    key,
    ...noTally(),
    sessions: 0,
    goodSessions: 0,
    badSessions: 0,
    examples: [],
  };
  patterns.set(key, pattern);
  if (faultsOf(change) > 0 && faultsOf(pattern) <= 0) pattern.examples = [];
  const isExample = faultsOf(change) > 0 || (change.occurrences > 0 && faultsOf(pattern) <= 0);
  if (isExample && pattern.examples.length < MOST_EXAMPLES) pattern.examples.push(session);
  for (const counter of COUNTERS) pattern[counter] += change[counter];
  pattern.sessions += presence;
  if (succeeded !== null) pattern[succeeded ? "goodSessions" : "badSessions"] += presence;
}

export interface AgentSession {
  session: string;
  succeeded: number | null;
  calls: CountedCall[];
}

/** Counts whole agent sessions from scratch. */
export function countSessions(sessions: Iterable<AgentSession>): Map<string, Pattern> {
  const patterns = new Map<string, Pattern>();
  for (const { session, succeeded, calls } of sessions) {
    for (const [key, tally] of count(calls))
      addToPatterns(patterns, key, tally, { session, succeeded, presence: Number(tracksSessions(key)) });
  }
  return patterns;
}
