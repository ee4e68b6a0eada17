import { Code } from "../languages/code.ts";
import { isIf, statementsOf } from "../languages/shapes.ts";
import { applyEdits, overlaps, type Span, within } from "../languages/syntax.ts";
import { type ChangedFile, type Hunk, type Line, spanOfLines, textOfLine } from "./changed-code.ts";
import { type Mutation, mutationsOf } from "./mutations.ts";
import { isNoise, isNoisyFile, isWording } from "./noise.ts";
import { ranked } from "./ranking.ts";

/** Finds the changed lines that have a mutant. */

/** A changed line with its mutations: the best one, and perhaps a fallback in case that does not build. */
export interface MutationSite {
  file: ChangedFile;
  hunk: Hunk;
  line: number;
  mutations: Mutation[];
}

/** How many of a hunk's removed lines are compared with each added one. */
const MOST_COMPARED = 40;
/** How many of a file's changed lines may get a mutant. */
const MOST_LINES = 500;

/** Whether a mutation is redundant: it empties a branch that a chosen one disables, or a function that holds one. */
function repeats({ kind, node, focus }: Mutation, chosen: Mutation[]): boolean {
  if (kind === "body") return chosen.some((other) => node.contains(other.focus));
  if (kind !== "statement" && kind !== "result" && kind !== "constant") return false;
  return chosen.some((other) => {
    const isBranch = other.kind === "branch" && isIf(other.node) && !other.node.field("alternative");
    const [only, second] = isBranch ? statementsOf(other.node.field("consequence")) : [];
    return !second && !!only?.contains(focus);
  });
}

/** The mutations of the nodes that a file's hunks touch, and a predicate for nodes that lie in noise. */
function candidatesIn({ after, syntax, hunks }: ChangedFile, last: Line) {
  const spans = hunks.map(({ added }) => spanOfLines(added));
  const { end } = spanOfLines([last]);
  const [open, quiet] = [[] as Code[], new Set<Code>()];
  after.walk((node) => {
    if (node.start >= end || !spans.some((span) => overlaps(span, node))) return false;
    if (node.type === "ERROR" || isNoise(node) || isWording(node)) quiet.add(node);
    else open.push(node);
    return !quiet.has(node);
  });
  const isQuiet = (node: Code) => [node, ...node.ancestors()].some((around) => quiet.has(around));
  // A wholly new function is mutated line by line. Only one whose header alone changed is emptied.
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

/** Whether a line was only re-wrapped: it is a fragment of the removed lines, followed by the same token as there. */
const isRewrapped = (line: Line, next: Line | undefined, removed: Line[]) =>
  !removed.some((old) => textOfLine(old) === textOfLine(line)) &&
  ` ${removed.map(textOfLine).join(" ")} $`.includes(` ${textOfLine(line)} ${next?.tokens[0]?.token ?? "$"}`);

export function sitesOf(file: ChangedFile): MutationSite[] {
  const lines = file.hunks.flatMap((hunk) => hunk.added.map((line, at) => ({ hunk, line, at }))).slice(0, MOST_LINES);
  const last = lines.at(-1)?.line;
  if (!last || isNoisyFile(file.path, file.after.source)) return [];
  const { mutations: all, isQuiet } = candidatesIn(file, last);
  const sites = new Map<number, MutationSite>();
  const used: Mutation[] = [];
  // A function is emptied only if none of its lines has a mutant, so that comes last.
  for (const bodies of [false, true]) {
    const candidates = all.filter(({ kind }) => (kind === "body") === bodies);
    for (const { hunk, line, at } of lines) {
      const near = hunk.removed.slice(Math.max(0, at - MOST_COMPARED / 2), at + MOST_COMPARED / 2);
      if (sites.has(line.number) || !hasCode(line, isQuiet) || isRewrapped(line, hunk.added[at + 1], near)) continue;
      const span = spanOfLines([line]);
      const own = candidates.filter((mutation) => isOn(mutation, span, line) && !used.includes(mutation));
      const best = ranked(line, near, own, isQuiet);
      // Only kinds that guess at types get a fallback. For others, the next best would break the line's old behaviour.
      const mutations = best.slice(0, /^(result|value|call|edit)$/.test(best[0]?.kind ?? "") ? 2 : 1);
      if (!mutations[0] || repeats(mutations[0], used)) continue;
      used.push(mutations[0]);
      sites.set(line.number, { file, hunk, line: line.number, mutations });
    }
  }
  return [...sites.values()].sort((a, b) => a.line - b.line);
}

/** Whether a mutation belongs to this line: it begins there, or targets the statement that the line continues. */
function isOn({ focus }: Mutation, own: Span, { tokens: [first] }: Line): boolean {
  if (!overlaps(focus, own)) return false;
  if (focus.start >= own.start) return true;
  return !first?.ancestors().some((node) => node.role === "body" && node.start >= focus.start && node.end <= focus.end);
}

/** The text of a site's file with one mutation made. */
export function mutate({ file: { path, after, syntax } }: MutationSite, { edit }: Mutation): string {
  const text = applyEdits(after.source, [edit]);
  return syntax.exempt?.(path, text) ?? text;
}
