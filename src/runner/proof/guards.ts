import type { Code } from "../languages/code.ts";
import { conditionOf, isCall, isIf, nameOf, ownerOf, statementsOf } from "../languages/shapes.ts";
import { type ChangedFile, type Hunk, textOfLine } from "./changed-code.ts";
import type { MutationSite } from "./mutants.ts";
import { isNoise } from "./noise.ts";

/** Mutants that put a deleted check back, since it has no line left to mutate. */

const DECIDES = /^(&&|\|\||\?\?|\?\.?|and|or|if|elif|else|assert|switch|case|match|while|catch|except|default)$/;

const namesIn = (tokens: Code[]) => tokens.flatMap(({ type, text }) => (type.endsWith("identifier") ? text : []));
const startOfLine = ({ source, start }: Code) => source.lastIndexOf("\n", start - 1) + 1;
const isCallStatement = ({ type, parts }: Code) => type === "expression_statement" && isCall(parts[0]);

/** What the change wrote that could do a deleted check's work. */
interface Replacements {
  /** The identifiers on added lines that branch or are call statements. */
  names: Set<string>;
  /** The text of every added line. */
  lines: Set<string>;
}

function wasReplaced(guard: Code, { names, lines }: Replacements): boolean {
  const [first] = statementsOf(guard.field("consequence"));
  const asked = namesIn(conditionOf(guard)?.tokens() ?? []).filter((name) => !/^(self|this|len)$/.test(name));
  return asked.some((name) => names.has(name)) || lines.has(first?.phrase.replace(/ ;$/, "") ?? "");
}

/** The first token of the statement before which a deleted check would stand, if its function is still there. */
function anchorOf({ after }: ChangedFile, hunk: Hunk, guard: Code): Code | undefined {
  const [owner, start] = [ownerOf(guard), hunk.first?.tokens[0]];
  const now = start && ownerOf(start);
  if (!owner || !now || nameOf(now) !== nameOf(owner)) return undefined;
  const kept = now.walk();
  if (kept.some((node) => isIf(node) && conditionOf(node)?.phrase === conditionOf(guard)?.phrase)) return undefined;
  // The diff may misalign two similar checks, so look first for the statement that followed the deleted one.
  const follower = guard.sibling(1)?.phrase;
  const anchor = kept.find(
    (node) => node.start >= start.start && node.type === guard.sibling(1)?.type && node.phrase === follower,
  );
  const isNear = anchor && after.source.slice(start.start, anchor.start).split("\n").length <= hunk.removed.length;
  return isNear ? anchor.tokens()[0] : start;
}

function restoring(file: ChangedFile, hunk: Hunk, replacements: Replacements): MutationSite[] {
  const guard = hunk.removed
    .map(({ tokens: [first] }) => (first?.text === "if" ? first.parent : undefined))
    .find((node) => node && isIf(node) && !node.field("alternative") && ![node, ...node.parts].some(isNoise));
  const anchor = guard && !wasReplaced(guard, replacements) && anchorOf(file, hunk, guard);
  if (!guard || !anchor) return [];
  const at = startOfLine(anchor);
  const edit = { start: at, end: at, text: `${guard.source.slice(startOfLine(guard), guard.end)}\n` };
  const describe = (place: string) => `the check that was deleted ${place} is put back`;
  const line = anchor.source.slice(0, at).split("\n").length;
  return [{ file, hunk, line, mutations: [{ kind: "guard", edit, focus: anchor, node: anchor, describe }] }];
}

export function deletedGuards(files: ChangedFile[]): MutationSite[] {
  const added = files.flatMap(({ hunks }) => hunks.flatMap((hunk) => hunk.added));
  const deciding = added.filter(
    ({ tokens }) => tokens.some(({ text }) => DECIDES.test(text)) || tokens[0]?.ancestors().some(isCallStatement),
  );
  const replacements = {
    names: new Set(deciding.flatMap(({ tokens }) => namesIn(tokens))),
    lines: new Set(added.map(textOfLine)),
  };
  return files.flatMap((file) => file.hunks.flatMap((hunk) => restoring(file, hunk, replacements)));
}
