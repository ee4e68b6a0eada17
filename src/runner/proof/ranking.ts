import { diffArrays } from "diff";
import type { Code } from "../languages/code.ts";
import { within } from "../languages/syntax.ts";
import { type Line, spanOfLines } from "./changed-code.ts";
import { KINDS, type Mutation, swapOf } from "./mutations.ts";

/** Which of a line's mutations takes its new behaviour away. */

/** The tokens that are new in a line and those that they replace, if it is an edit of a removed line. */
function editOf(line: Line, removed: Line[]): { fresh: Code[]; lost: string[] } | undefined {
  const now = line.tokens.map(({ token }) => token);
  const words = new Set(now);
  const share = ({ tokens }: Line) =>
    tokens.filter(({ token }) => words.has(token)).length / Math.max(tokens.length, 2);
  const likeness = (old: Line) => share(old) - Math.abs(old.tokens.length - now.length) / 1000;
  const [closest] = removed.toSorted((a, b) => likeness(b) - likeness(a));
  if (!closest || share(closest) < 0.6 || closest.tokens[0]?.token !== now[0]) return undefined;
  const edit = { fresh: [] as Code[], lost: [] as string[] };
  const old = closest.tokens.map(({ token }) => token);
  // The common end is set aside first, or what was put in front of it would be matched with it.
  let same = 0;
  while (same < Math.min(old.length, now.length) - 1 && old.at(-1 - same) === now.at(-1 - same)) same++;
  let at = 0;
  for (const { added, removed, value } of diffArrays(
    old.slice(0, old.length - same),
    now.slice(0, now.length - same),
  )) {
    if (removed) edit.lost.push(...value);
    else at += value.length;
    if (added) edit.fresh.push(...line.tokens.slice(at - value.length, at));
  }
  return edit;
}

const BOUNDS = /^(< <=|<= <|> >=|>= >)$/;

/** A line's mutations, best first. In an edited line, the best one covers what is new and little else. */
export function ranked(
  line: Line,
  removed: Line[],
  candidates: Mutation[],
  isQuiet: (token: Code) => boolean,
): Mutation[] {
  const own = spanOfLines([line]);
  const { fresh = [], lost = [] } = editOf(line, removed) ?? {};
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
  // Emptying a rewritten line takes its old behaviour away too. A value that the old lines lack is what is new.
  const old = new Set(removed.flatMap(({ tokens }) => tokens.map(({ token }) => token)));
  const novel = sorted.find(({ kind, node }) => kind === "constant" && node.start >= own.start && !old.has(node.token));
  if (novel && /^(result|value|statement|argument)$/.test(sorted[0]?.kind ?? "") && lost.length > 0) return [novel];
  // A bound that was moved is put back.
  const [operator] = fresh.length === 1 && BOUNDS.test(`${fresh[0]?.text} ${lost}`) ? fresh : [];
  const back = operator?.parent && swapOf(operator.parent, lost[0]);
  return back && operator.parent ? [{ ...back, node: operator.parent }, ...sorted] : sorted;
}
