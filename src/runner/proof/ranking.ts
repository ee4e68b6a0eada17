import { diffArrays } from "diff";
import type { Code } from "../languages/code.ts";
import { within } from "../languages/syntax.ts";
import { type Line, spanOfLines } from "./changed-code.ts";
import { KINDS, type Mutation } from "./mutations.ts";
import { type LineEdit, undoing } from "./undo.ts";

/** Ranks a line's mutations by how well they take its new behaviour away. */

/** The tokens that are new in a line and those that they replace, if it is an edit of a removed line. */
function editOf(line: Line, removed: Line[]): LineEdit | undefined {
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
  // Trim the common suffix first, or the diff would match it with tokens inserted before it.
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

/** A line's mutations, best first. In an edited line, the best one covers what is new and little else. */
export function ranked(
  line: Line,
  removed: Line[],
  candidates: Mutation[],
  isQuiet: (token: Code) => boolean,
): Mutation[] {
  const own = spanOfLines([line]);
  const edit = editOf(line, removed);
  const { fresh = [], lost = [] } = edit ?? {};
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
  // Only a newly added call is left out: without one that the line already had, the types would seldom fit.
  const fitting = candidates.filter((mutation) => mutation.kind !== "call" || (lost.length === 0 && fit(mutation) > 0));
  const sorted = fitting.toSorted((a, b) => fit(b) - fit(a) || order(a) - order(b));
  const back = edit && undoing(line, edit);
  if (back) return [back, ...sorted];
  // No mutant if none touches the new tokens, as when they are a type.
  if (telling.length > 0 && sorted[0] && sorted[0].kind !== "body" && fit(sorted[0]) === 0) return [];
  // Emptying a rewritten line takes its old behaviour away too, so prefer a constant that the old lines lack.
  const old = new Set(removed.flatMap(({ tokens }) => tokens.map(({ token }) => token)));
  const novel = sorted.find(({ kind, node }) => kind === "constant" && node.start >= own.start && !old.has(node.token));
  const isCoarse = /^(result|value|statement|argument)$/.test(sorted[0]?.kind ?? "");
  return novel && isCoarse && lost.length > 0 ? [novel] : sorted;
}
