import { diffArrays } from "diff";
import type { Code } from "../languages/code.ts";
import { isFunction, nameOf } from "../languages/shapes.ts";
import { within } from "../languages/syntax.ts";
import { type Line, spanOfLines } from "./changed-code.ts";
import { KINDS, type Mutation } from "./mutations.ts";

/** Which of a line's mutations takes its new behaviour away. */

/** The tokens that are new in a line and those that they replace, if it is an edit of a removed line. */
function editOf(line: Line, removed: Line[]): { fresh: Code[]; lost: Code[]; old: Line } | undefined {
  const now = line.tokens.map(({ token }) => token);
  const words = new Set(now);
  const share = ({ tokens }: Line) => {
    const kept = tokens.filter(({ token }) => words.has(token));
    const isCutDown = words.size > 1 && new Set(kept.map(({ token }) => token)).size === words.size;
    return isCutDown ? 1 : kept.length / Math.max(tokens.length, 2);
  };
  const likeness = (old: Line) => share(old) - Math.abs(old.tokens.length - now.length) / 1000;
  const [closest] = removed.toSorted((a, b) => likeness(b) - likeness(a));
  if (!closest || share(closest) < 0.6 || closest.tokens[0]?.token !== now[0]) return undefined;
  const edit = { fresh: [] as Code[], lost: [] as Code[], old: closest };
  const old = closest.tokens.map(({ token }) => token);
  // The common end is set aside first, or what was put in front of it would be matched with it.
  let same = 0;
  while (same < Math.min(old.length, now.length) - 1 && old.at(-1 - same) === now.at(-1 - same)) same++;
  let [at, oldAt] = [0, 0];
  for (const { added, removed, value } of diffArrays(
    old.slice(0, old.length - same),
    now.slice(0, now.length - same),
  )) {
    if (!removed) at += value.length;
    if (!added) oldAt += value.length;
    if (removed) edit.lost.push(...closest.tokens.slice(oldAt - value.length, oldAt));
    if (added) edit.fresh.push(...line.tokens.slice(at - value.length, at));
  }
  return edit;
}

const IS_LITERAL = /^([rb]*"|\d|\/.)|^([tT]rue|[fF]alse)$/;
const IS_OPERATOR = /^([<>]=?|[!=]==?|[-+*/%]=?|&&|\|\||and|or)$/;

/**
 * Where an edit swapped one literal, operator or called name for another, the old one is put back. That is seldom a
 * refactoring, and any other value would be noticed by tests that know only the old one.
 */
function puttingBack(fresh: Code[], lost: Code[]): Mutation | undefined {
  const [[now], [old]] = [fresh, lost];
  if (!now || !old || fresh.length + lost.length > 2) return undefined;
  const both = (pattern: RegExp) => pattern.test(now.token) && pattern.test(old.token);
  const isCalled = (name: Code) => /^\s*\(/.test(name.source.slice(name.end, name.end + 9)) && /^\w+$/.test(name.text);
  const isOwn = () =>
    now
      .ancestors()
      .at(-1)
      ?.walk()
      .some((node) => isFunction(node) && nameOf(node) === now.text);
  const isSwap = both(IS_LITERAL) || (isCalled(now) && isCalled(old) && !isOwn());
  // `===` for `==` is a matter of style.
  const isOperator = both(IS_OPERATOR) && !both(/^===?$/) && !both(/^!==?$/);
  if (!isSwap && !isOperator) return undefined;
  const says = (place: string) =>
    isOperator
      ? `\`${now.text}\` ${place} is \`${old.text}\` again`
      : `the ${both(IS_LITERAL) ? "value" : "call"} ${place} is as it was before`;
  return { kind: "edit", edit: now.replacedBy(old.text), focus: now, node: now, says };
}

/** Where an edit only took a condition out of a line, the line is put back. */
function restoringCondition(line: Line, old: Line, lost: Code[]): Mutation | undefined {
  const [node, before] = [line.tokens[0], spanOfLines([old])];
  const isCondition = lost.some(({ text }) => /^(&&|\|\||and|or|\?|if)$/.test(text));
  if (!node || !isCondition) return undefined;
  const focus = spanOfLines([line]);
  const edit = { ...focus, text: lost[0]?.source.slice(before.start, before.end) ?? "" };
  return { kind: "edit", edit, focus, node, says: (place) => `the condition that was deleted ${place} is put back` };
}

/** A line's mutations, best first. In an edited line, the best one covers what is new and little else. */
export function ranked(
  line: Line,
  removed: Line[],
  candidates: Mutation[],
  isQuiet: (token: Code) => boolean,
): Mutation[] {
  const own = spanOfLines([line]);
  const { fresh = [], lost = [], old: closest } = editOf(line, removed) ?? {};
  const isTelling = ({ text }: Code) => !/^[(),]$/.test(text);
  const telling = fresh.filter(isTelling);
  if (telling.length > 0 && telling.every(isQuiet)) return [];
  const fit = ({ focus, kept }: Mutation) => {
    const taken = line.tokens.filter(
      (token) => isTelling(token) && within(focus)(token) && !(kept && within(kept)(token)),
    );
    const hit = telling.filter((token) => taken.includes(token)).length;
    return hit === 0 ? 0 : hit / (taken.length + telling.length - hit);
  };
  const order = (mutation: Mutation) =>
    Number(mutation.focus.start < own.start) * KINDS.length + KINDS.indexOf(mutation.kind);
  // Without a call that the line had before, the types would seldom fit.
  const fitting = candidates.filter((mutation) => mutation.kind !== "call" || (lost.length === 0 && fit(mutation) > 0));
  const sorted = fitting.toSorted((a, b) => fit(b) - fit(a) || order(a) - order(b));
  const back = closest && fresh.length === 0 ? restoringCondition(line, closest, lost) : puttingBack(fresh, lost);
  if (back) return [back, ...sorted];
  // What is new may be out of every mutation's reach, as a type is.
  if (telling.length > 0 && sorted[0] && sorted[0].kind !== "body" && fit(sorted[0]) === 0) return [];
  // Emptying a rewritten line takes its old behaviour away too. A value that the old lines lack is what is new.
  const old = new Set(removed.flatMap(({ tokens }) => tokens.map(({ token }) => token)));
  const novel = sorted.find(({ kind, node }) => kind === "constant" && node.start >= own.start && !old.has(node.token));
  const isCoarse = /^(result|value|statement|argument)$/.test(sorted[0]?.kind ?? "");
  return novel && isCoarse && lost.length > 0 ? [novel] : sorted;
}
