import type { z } from "zod";
import { chanceOfAtLeast, mean, rateAtLeast, round, sum } from "../platform/statistics.ts";
import type {
  FailureProne,
  NextSteps,
  OutcomeLink,
  Recovery,
  RiskySequence,
  Sequence,
  StuckLoop,
} from "../protocol/reports/findings.ts";
import { type Pattern, partsOf } from "./count.ts";
import type { Counts } from "./counts.ts";

/** Derives findings from the pattern counts. Pure. docs/patterns.md has the methods. */

const FALSE_FINDINGS = 0.05;

const byKey = (a: Pattern, b: Pattern) => (a.key < b.key ? -1 : 1);
export const mostCommon = (a: Pattern, b: Pattern) =>
  b.occurrences - a.occurrences || b.successes - a.successes || byKey(a, b);
export const mostErrors = (a: Pattern, b: Pattern) =>
  b.errors - a.errors || a.occurrences - b.occurrences || byKey(a, b);
export const rate = (part: number, whole: number) => round(part / whole);

export function commonSequences(
  counts: Counts,
  type: "bigram" | "trigram",
  least: number,
  most: number,
): z.infer<typeof Sequence>[] {
  const common = counts.of(type).filter(({ occurrences }) => occurrences >= least);
  return common
    .sort(mostCommon)
    .slice(0, most)
    .map(({ key, occurrences, successes, sessions }) => {
      const share = successes / occurrences;
      return {
        type,
        sequence: partsOf(key),
        occurrences,
        successRate: round(share),
        failureRate: rate(occurrences - successes, occurrences),
        uniqueSessions: sessions,
        context: share >= 0.9 ? "reliable" : share >= 0.5 ? "mixed" : "mostly fails",
      };
    });
}

export const failureProne = (counts: Counts, least: number): z.infer<typeof FailureProne>[] =>
  counts
    .of("bigram")
    .filter(({ errors }) => errors >= least)
    .sort(mostErrors)
    .slice(0, 10)
    .map(({ key, errors, occurrences }) => ({
      sequence: partsOf(key),
      errorCount: errors,
      totalCount: occurrences,
      errorRate: rate(errors, occurrences),
    }));

/** Sequences whose last tool fails more than it does otherwise, by more than chance. The costliest come first. */
export function riskySequences(all: Counts, most: number): RiskySequence[] {
  const counts = all.withoutExcused();
  const found = [...counts.of("bigram"), ...counts.of("trigram")].flatMap(({ key, errors, occurrences, examples }) => {
    const sequence = partsOf(key);
    const tool = counts.find("tool", sequence.at(-1) as string);
    if (!tool || errors < 2) return [];
    // This sequence's share of the false-positive allowance. Each call ends at most two sequences, so the shares add up
    // to no more than the whole.
    const allowance = (FALSE_FINDINGS * occurrences) / (2 * counts.all.occurrences);
    if (chanceOfAtLeast(errors, occurrences, tool.errors, tool.occurrences) > allowance) return [];
    const otherwise = (tool.errors - errors) / (tool.occurrences - occurrences);
    const atLeast = rateAtLeast(errors, occurrences);
    const risky: RiskySequence = {
      sequence,
      errorCount: errors,
      totalCount: occurrences,
      errorRate: rate(errors, occurrences),
      errorRateAtLeast: round(atLeast),
      otherwiseRate: round(otherwise),
      lift: otherwise ? round(errors / occurrences / otherwise) : null,
      exampleSessions: examples,
    };
    return [{ risky, excess: (atLeast - otherwise) * occurrences }];
  });
  const bigramRates = new Map(found.map(({ risky }) => [JSON.stringify(risky.sequence), risky.errorRate]));
  return found
    .filter(({ risky }) => risky.errorRateAtLeast >= (bigramRates.get(JSON.stringify(risky.sequence.slice(1))) ?? 0))
    .sort((a, b) => b.excess - a.excess)
    .slice(0, most)
    .map(({ risky }) => risky);
}

/** Ways from an error to a successful retry, the best supported first. */
export const waysOut = (recoveries: Pattern[]): NextSteps[] =>
  recoveries
    .filter(({ successes }) => successes > 0)
    .sort((a, b) => rateAtLeast(b.successes, b.occurrences) - rateAtLeast(a.successes, a.occurrences) || byKey(a, b))
    .slice(0, 3)
    .map(({ key, occurrences, successes }) => ({
      steps: partsOf(key).slice(2),
      tried: occurrences,
      succeeded: successes,
      successRate: rate(successes, occurrences),
    }));

export function recoveryOf(counts: Counts, { key, occurrences, successes, sessions, examples }: Pattern): Recovery {
  const [tool = "", error = ""] = partsOf(key);
  const nextSteps = waysOut(counts.extending("recovery", tool, error));
  return {
    tool,
    error,
    occurrences,
    uniqueSessions: sessions,
    recovered: successes,
    nextSteps,
    exampleSessions: examples,
  };
}

export const recoveries = (counts: Counts, least: number, most: number): Recovery[] =>
  counts
    .of("error")
    .filter(({ errors }) => errors >= least)
    .sort(mostErrors)
    .slice(0, most)
    .map((error) => recoveryOf(counts, error));

export const stuckLoops = (counts: Counts, most: number): StuckLoop[] =>
  counts
    .of("loop")
    .sort(mostErrors)
    .slice(0, most)
    .map(({ key, occurrences, errors, ms, examples }) => {
      const [tool = "", error = ""] = partsOf(key);
      return {
        tool,
        error,
        loops: occurrences,
        failedCalls: errors,
        timeLostMs: ms || null,
        exampleSessions: examples,
      };
    });

export function outcomeLinks(counts: Counts, most: number): z.infer<typeof OutcomeLink>[] {
  const known = ({ goodSessions, badSessions }: Pattern) => goodSessions + badSessions;
  const { all } = counts;
  const candidates = counts.of("bigram").filter((pattern) => known(pattern) >= 5);
  const weight = sum(candidates.map(known));
  return candidates
    .map((pattern) => ({
      pattern,
      chance: chanceOfAtLeast(pattern.badSessions, known(pattern), all.badSessions, known(all)),
    }))
    .filter(({ pattern, chance }) => chance < (FALSE_FINDINGS * known(pattern)) / weight)
    .sort((a, b) => a.chance - b.chance)
    .slice(0, most)
    .map(({ pattern }) => ({
      sequence: partsOf(pattern.key),
      sessions: known(pattern),
      failedSessions: pattern.badSessions,
      failureRate: rate(pattern.badSessions, known(pattern)),
      otherwiseRate: rate(all.badSessions - pattern.badSessions, known(all) - known(pattern)),
      note: "An association, not a cause: hard tasks run longer and hold more sequences.",
      exampleSessions: pattern.examples,
    }));
}

export function summarise(bigrams: z.infer<typeof Sequence>[], trigrams: unknown[], failing: unknown[]) {
  return {
    totalBigramsFound: bigrams.length,
    totalTrigramsFound: trigrams.length,
    totalFailurePatterns: failing.length,
    avgBigramSuccessRate: bigrams.length ? round(mean(bigrams.map(({ successRate }) => successRate))) : null,
  };
}
