import { conditionOf, isIf, ownerOf } from "../languages/shapes.ts";
import { within } from "../languages/syntax.ts";
import { type ChangedFile, type Hunk, spanOfLines } from "./changed-code.ts";
import type { MutationSite } from "./mutants.ts";
import { isNoise } from "./noise.ts";

/** A deleted check has no line left to mutate, so its mutant puts it back. */

function restoring(file: ChangedFile, hunk: Hunk, written: Set<string>): MutationSite | undefined {
  const { removed, first } = hunk;
  const [guard, anchor] = [removed[0]?.tokens[0]?.parent, first?.tokens[0]];
  const owner = anchor && ownerOf(anchor);
  if (!guard || !first || !anchor || !owner || !isIf(guard) || guard.type === "elif_clause") return undefined;
  const condition = conditionOf(guard);
  if (
    !condition ||
    !within(spanOfLines(removed))({ ...guard, end: guard.end - 1 }) ||
    [guard, ...guard.parts].some(isNoise)
  )
    return undefined;
  // A check that was rewritten, or moved, still names what it asks about.
  const remaining = new Set(owner.tokens().map(({ text }) => text));
  const asked = condition.tokens().filter(({ type }) => type.endsWith("identifier"));
  if (asked.every(({ text }) => remaining.has(text) || written.has(text))) return undefined;

  const startOfLine = ({ source, start }: typeof guard) => source.lastIndexOf("\n", start - 1) + 1;
  const at = startOfLine(anchor);
  const edit = { start: at, end: at, text: `${guard.source.slice(startOfLine(guard), guard.end)}\n` };
  const says = (place: string) => `the check that was deleted ${place} is put back`;
  return { file, hunk, line: first.number, mutations: [{ kind: "guard", edit, focus: anchor, node: anchor, says }] };
}

export function deletedGuards(files: ChangedFile[]): MutationSite[] {
  const lines = files.flatMap(({ hunks }) => hunks.flatMap(({ added }) => added));
  const written = new Set(lines.flatMap(({ tokens }) => tokens.map(({ text }) => text)));
  return files.flatMap((file) => file.hunks.flatMap((hunk) => restoring(file, hunk, written) ?? []));
}
