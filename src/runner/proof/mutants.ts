import { diffArrays } from "diff";
import { Code } from "../languages/code.ts";
import { isIf, statementsOf } from "../languages/shapes.ts";
import { applyEdits, type Span } from "../languages/syntax.ts";
import { type ChangedFile, type Hunk, type Line, textOfLine } from "./changed-code.ts";
import { KINDS, type Mutation, mutationsOf, swapOf } from "./mutations.ts";
import { isNoise, isNoisyFile, isWording } from "./noise.ts";

/** Chooses for each changed line the mutant that takes its new behaviour away. */

/** A changed line, with its mutant and then one to try if that does not build. */
export interface Site {
  file: ChangedFile;
  hunk: Hunk;
  line: number;
  mutations: Mutation[];
}

/** How many of a hunk's removed lines are compared with each added one. */
const MOST_COMPARED = 40;
/** Of one file's changed lines. */
const MOST_LINES = 2000;

const overlaps = (a: Span, b: Span) => a.start < b.end && b.start < a.end;
const spanOf = ({ tokens }: Line): Span => ({ start: tokens[0]?.start ?? 0, end: tokens.at(-1)?.end ?? 0 });
const within =
  ({ start, end }: Span) =>
  (token: Span) =>
    start <= token.start && token.end <= end;

/** The tokens that are new in a line and those that they replace, if it is an edit of a removed line. */
function editOf(line: Line, removed: Line[]): { fresh: Code[]; lost: string[] } | undefined {
  const now = line.tokens.map(({ token }) => token);
  const words = new Set(now);
  const share = ({ tokens }: Line) =>
    tokens.filter(({ token }) => words.has(token)).length / Math.max(tokens.length, Math.min(now.length / 2, 2));
  const likeness = (old: Line) => share(old) - Math.abs(old.tokens.length - now.length) / 1000;
  const [closest] = removed.toSorted((a, b) => likeness(b) - likeness(a));
  if (!closest || share(closest) < 0.6 || closest.tokens[0]?.token !== now[0]) return undefined;
  const edit = { fresh: [] as Code[], lost: [] as string[] };
  let at = 0;
  for (const { added, removed, value } of diffArrays(
    closest.tokens.map(({ token }) => token),
    now,
  )) {
    if (removed) edit.lost.push(...value);
    else at += value.length;
    if (added) edit.fresh.push(...line.tokens.slice(at - value.length, at));
  }
  return edit;
}

const BOUNDS = /^(< <=|<= <|> >=|>= >)$/;

/** A line's mutations, best first. In an edited line, the best one covers what is new and little else. */
function ranked(line: Line, removed: Line[], candidates: Mutation[], isQuiet: (token: Code) => boolean): Mutation[] {
  const own = spanOf(line);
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
  if (novel && old.size > 0 && /^(result|value|statement|argument)$/.test(sorted[0]?.kind ?? "") && lost.length > 0)
    return [novel];
  // A bound that was moved is put back.
  const [operator] = fresh.length === 1 && BOUNDS.test(`${fresh[0]?.text} ${lost}`) ? fresh : [];
  const back = operator?.parent && swapOf(operator.parent, lost[0]);
  return back && operator.parent ? [{ ...back, node: operator.parent }, ...sorted] : sorted;
}

/** Whether a mutation does the same as one that is chosen: it empties a branch that is never taken, or a function. */
function repeats({ kind, node, focus }: Mutation, chosen: Mutation[]): boolean {
  if (kind === "body") return chosen.some((other) => node.contains(other.focus));
  if (kind !== "statement" && kind !== "result" && kind !== "constant") return false;
  return chosen.some((other) => {
    const isBranch = other.kind === "branch" && isIf(other.node) && !other.node.field("alternative");
    const [only, second] = isBranch ? statementsOf(other.node.field("consequence")) : [];
    return !second && !!only?.contains(focus);
  });
}

/** The mutations of the nodes that a file's hunks touch, and a test of whether a token lies in noise. */
function candidatesIn({ after, syntax, hunks }: ChangedFile) {
  const spans = hunks.flatMap(({ added }) =>
    added[0] ? { start: spanOf(added[0]).start, end: spanOf(added.at(-1) as Line).end } : [],
  );
  const [open, quiet] = [[] as Code[], new Set<Code>()];
  after.walk((node) => {
    if (!spans.some((span) => overlaps(span, node))) return false;
    if (node.type === "ERROR" || isNoise(node) || isWording(node)) quiet.add(node);
    else open.push(node);
    return !quiet.has(node);
  });
  const isQuiet = (node: Code) => [node, ...node.ancestors()].some((around) => quiet.has(around));
  // A new function is all in its lines. Only one whose header alone changed is emptied.
  const isAllNew = (owner: Code) => spans.some((span) => within(span)(owner));
  const mutations = open
    .flatMap((node) => mutationsOf(node, syntax))
    .filter(({ kind, node, focus }) =>
      kind === "body" ? !isAllNew(node) : !(focus instanceof Code && isQuiet(focus)),
    );
  return { mutations, isQuiet };
}

/** Whether a line holds more than brackets, `else` and noise. */
const hasCode = ({ tokens }: Line, isQuiet: (token: Code) => boolean) =>
  tokens.some((token) => (token.named || /^(break|continue|return|raise|throw)$/.test(token.type)) && !isQuiet(token));

/** Whether a line is a piece of the removed ones, and goes on as that did. */
const isRewrapped = (line: Line, next: Line | undefined, removed: Line[]) =>
  !removed.some((old) => textOfLine(old) === textOfLine(line)) &&
  ` ${removed.map(textOfLine).join(" ")} $`.includes(` ${textOfLine(line)} ${next?.tokens[0]?.token ?? "$"}`);

export function sitesOf(file: ChangedFile): Site[] {
  if (isNoisyFile(file.path, file.after.source)) return [];
  const { mutations: all, isQuiet } = candidatesIn(file);
  const lines = file.hunks.flatMap((hunk) => hunk.added.map((line, at) => ({ hunk, line, at })));
  const sites = new Map<number, Site>();
  const used: Mutation[] = [];
  // A function is emptied only if none of its lines has a mutant, so that comes last.
  for (const bodies of [false, true]) {
    const candidates = all.filter(({ kind }) => (kind === "body") === bodies);
    for (const { hunk, line, at } of lines.slice(0, MOST_LINES)) {
      const near = hunk.removed.slice(Math.max(0, at - MOST_COMPARED / 2), at + MOST_COMPARED / 2);
      if (sites.has(line.number) || !hasCode(line, isQuiet) || isRewrapped(line, hunk.added[at + 1], near)) continue;
      const span = spanOf(line);
      const own = candidates.filter((mutation) => isOn(mutation, span, line) && !used.includes(mutation));
      const best = ranked(line, near, own, isQuiet);
      // Only these rest on a guess about types. In place of another, the next best would break what the line did before.
      const mutations = best.slice(0, /^(result|value|call)$/.test(best[0]?.kind ?? "") ? 2 : 1);
      if (!mutations[0] || repeats(mutations[0], used)) continue;
      used.push(mutations[0]);
      sites.set(line.number, { file, hunk, line: line.number, mutations });
    }
  }
  return [...sites.values()].sort((a, b) => a.line - b.line);
}

/** Whether a mutation is of this line: it begins there, or is of the statement that the line continues. */
function isOn({ focus }: Mutation, own: Span, { tokens: [first] }: Line): boolean {
  if (!overlaps(focus, own)) return false;
  if (focus.start >= own.start) return true;
  return !first?.ancestors().some((node) => node.role === "body" && node.start >= focus.start && node.end <= focus.end);
}

/** The text of a site's file with one mutation made. */
export function mutate({ file: { path, after, syntax } }: Site, { edit }: Mutation): string {
  const text = applyEdits(after.source, [edit]);
  return syntax.exempt?.(path, text) ?? text;
}
