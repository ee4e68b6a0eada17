import { groupBy } from "../../platform/collections.ts";
import type { Token } from "../languages/syntax.ts";
import type { ParsedFunction } from "./test-code.ts";

/** Recognises a test after it was renamed, moved or edited. */

/** Matches the identifiers of test libraries, which say nothing of what is tested. */
export const VOCABULARY =
  /^(assert\w*|expect\w*|to[A-Z]\w*|to|be|not|self|t|test|it|require|Errorf?|Fatalf?|pytest|super|got|want)$/;

export const textsOf = (tokens: Token[], wanted: Token["kind"]) =>
  tokens.flatMap(({ kind, text }) => (kind === wanted ? text : []));
export const termsOf = (tokens: Token[]) =>
  new Set([...textsOf(tokens, "word").filter((word) => !VOCABULARY.test(word)), ...textsOf(tokens, "literal")]);

const terms = new WeakMap<ParsedFunction, Set<string>>();

/** How alike two tests are, from 0 to 1: shared terms over the smaller test's (`part`), and over all (`whole`). */
export function likeness(a: ParsedFunction, b: ParsedFunction): { part: number; whole: number } {
  const [ours, theirs] = [a, b].map((unit) => {
    if (!terms.has(unit)) terms.set(unit, termsOf([...unit.tokens, ...unit.rows.flat()]));
    return terms.get(unit);
  }) as [Set<string>, Set<string>];
  let shared = 0;
  for (const term of ours) if (theirs.has(term)) shared++;
  return {
    part: shared / (Math.min(ours.size, theirs.size) || 1),
    whole: shared / (ours.size + theirs.size - shared || 1),
  };
}

/** Finds each unit's new version: by name and place, then by code, then by name alone, and last by resemblance. */
export function successorsOf(olds: ParsedFunction[], news: ParsedFunction[]): Map<ParsedFunction, ParsedFunction> {
  const successors = new Map<ParsedFunction, ParsedFunction>();
  const free = new Set(news);
  const pair = (old: ParsedFunction, now: ParsedFunction | undefined) =>
    now && free.delete(now) && successors.set(old, now);
  const waiting = () => olds.filter((old) => !successors.has(old));
  const keys: ((unit: ParsedFunction) => unknown[])[] = [
    ({ path, suite, name, code }) => [path, suite, name, code],
    ({ path, suite, name }) => [path, suite, name],
    ({ name, code }) => [name, code],
    ({ code }) => [code],
    ({ path, name }) => [path, name],
    ({ name }) => [name],
  ];
  for (const parts of keys) {
    const key = (unit: ParsedFunction) => JSON.stringify([unit.kind, parts(unit)]);
    const candidates = groupBy(free, key);
    for (const old of waiting()) pair(old, candidates.get(key(old))?.shift());
  }
  const alike = waiting().flatMap((old) =>
    [...free].flatMap((now) => {
      const { part, whole } = likeness(old, now);
      const emptied =
        now.path === old.path &&
        now.steps.every(({ assertion }) => !assertion) &&
        (part >= 0.5 || now.steps.length === 0);
      return now.kind === old.kind && (whole >= 0.4 || emptied) ? { old, now, whole } : [];
    }),
  );
  for (const { old, now } of alike.sort((a, b) => b.whole - a.whole)) if (!successors.has(old)) pair(old, now);
  return successors;
}
