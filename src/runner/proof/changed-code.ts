import { setImmediate } from "node:timers/promises";
import { diffArrays } from "diff";
import { type Code, type CodeSyntax, readCode } from "../languages/code.ts";
import { isCode, languageOf } from "../languages/index.ts";
import { isBlock, unwrap } from "../languages/shapes.ts";
import type { Span } from "../languages/syntax.ts";
import { readTexts, type TreeChange } from "../protection/change.ts";
import { isOwnVersion } from "./noise.ts";

/** What a change did to code that runs, apart from comments, types, formatting and inline tests. */

const LONGEST_PARSED = 500_000;
const LONGEST_LINE = 5000;
const MOST_PARSED = 200;
const DIFF_TIMEOUT_MS = 2000;

export interface Line {
  number: number;
  tokens: Code[];
}

export interface Hunk {
  added: Line[];
  removed: Line[];
  /** The line of the new version at which the hunk begins. */
  first?: Line;
}

/** A file that was parsed, before and after. A side that does not exist is empty. */
export interface ChangedFile {
  path: string;
  syntax: CodeSyntax;
  before: Code;
  after: Code;
  hunks: Hunk[];
}

export interface ChangedCode {
  /** Every product file whose change may matter when it runs. */
  paths: string[];
  files: ChangedFile[];
  /** The code files among `paths` that were not parsed, because of their language or their size. */
  unparsed: string[];
}

/** Whether a node is a separator that a formatter may add or remove. */
function isOptional(node: Code): boolean {
  if (node.named || !/^[,;]$/.test(node.type)) return false;
  const next = node.sibling(1)?.type;
  return /^[)\]}]$/.test(next ?? "") || (node.type === ";" && (!next || isBlock(node.parent)));
}

/** A canonical text of a file, which ignores layout, the package's version, import order and type-only imports. */
function canonicalText(root: Code, syntax: CodeSyntax): string {
  const imports: NonNullable<ReturnType<CodeSyntax["imports"]>> = [];
  const words = new Set<string>();
  const spell = (given: Code): string => {
    const node = unwrap(given);
    const imported = node.parent === root && syntax.imports(node);
    if (imported) imports.push(...imported);
    if (imported || isOptional(node) || (node === root && node.isToken)) return "";
    if (isOwnVersion(node)) return "‹version›";
    if (node.isToken) {
      words.add(node.token);
      return node.token;
    }
    const isLoneParameter = node.role === "parameters" && node.parts.length === 1;
    const parts = (isLoneParameter ? node.parts : node.children).map(spell).filter(Boolean);
    return parts.length > 1 ? `‹${parts.join(" ")}›` : parts.join();
  };
  const body = spell(root);
  const isMentioned = (name: string) => root.source.split(/[^\w$]+/).filter((word) => word === name).length > 1;
  // An import that nothing mentions is there for its effect, or to be exported again.
  const needed = imports.filter(({ name }) => !name || words.has(name) || !isMentioned(name));
  return [body, ...needed.map(({ text }) => text).sort()].join("\n");
}

/** The lines that hold code. A token belongs to the line on which it begins. */
function linesOf(root: Code): Line[] {
  const lines: Line[] = [];
  let [number, lineEnd] = [0, -1];
  for (const token of root.isToken ? [] : root.tokens()) {
    for (; lineEnd < token.start; number++) lineEnd = (root.source.indexOf("\n", lineEnd + 1) + 1 || Infinity) - 1;
    if (isOptional(token)) continue;
    if (lines.at(-1)?.number === number) lines.at(-1)?.tokens.push(token);
    else lines.push({ number, tokens: [token] });
  }
  return lines;
}

export const spanOfLines = (lines: Line[]): Span => ({
  start: lines[0]?.tokens[0]?.start ?? 0,
  end: lines.at(-1)?.tokens.at(-1)?.end ?? 0,
});

export const textOfLine = ({ tokens }: Line) => tokens.map(({ token }) => token).join(" ");

/** A line's key in the diff. A trailing comma is dropped, since a list's last item gains one when another follows. */
const keyOfLine = (line: Line) => textOfLine(line).replace(/ ,$/, "");

/** Diffs two versions into hunks. Nesting counts only if nothing else differs, as when Python code leaves a block. */
function hunksOf(before: Line[], after: Line[], keyOf = keyOfLine): Hunk[] {
  const changes = diffArrays(before.map(keyOf), after.map(keyOf), { timeout: DIFF_TIMEOUT_MS });
  if (!changes) return [{ added: after, removed: before }];
  const hunks: Hunk[] = [];
  let [old, now, open]: [number, number, Hunk | undefined] = [0, 0, undefined];
  for (const { added, removed, count } of changes) {
    if (!added && !removed) open = undefined;
    else if (!open) {
      open = { added: [], removed: [], first: after[now] };
      hunks.push(open);
    }
    if (open && added) open.added = after.slice(now, now + count);
    if (open && removed) open.removed = before.slice(old, old + count);
    if (!added) old += count;
    if (!removed) now += count;
  }
  const withDepth = (line: Line) => `${line.tokens[0]?.ancestors().length} ${textOfLine(line)}`;
  return hunks.length > 0 || keyOf !== keyOfLine ? hunks : hunksOf(before, after, withDepth);
}

export async function changedCode({ base, delivered }: TreeChange, product: string[]): Promise<ChangedCode> {
  const code = product.filter(isCode);
  const [olds, news] = await Promise.all([readTexts(base, code), readTexts(delivered, code)]);
  const found: ChangedCode = { paths: [], files: [], unparsed: [] };
  for (const path of product) {
    const language = languageOf(path);
    const texts = [olds.get(path) ?? "", news.get(path) ?? ""] as const;
    const isHuge = texts.some(
      (text) => text.length > LONGEST_PARSED || text.split("\n").some(({ length }) => length > LONGEST_LINE),
    );
    if (!language || isHuge || found.files.length === MOST_PARSED) {
      found.paths.push(path);
      if (isCode(path)) found.unparsed.push(path);
      continue;
    }
    // Yield to the event loop, so that the runner's heartbeat gets through.
    await setImmediate();
    const syntax = language.code;
    const read = (text: string) => readCode(language.grammar(path), syntax, text);
    const [before, after] = [await read(texts[0]), await read(texts[1])];
    // Adding or deleting an empty file counts as a change, since it can change what is imported.
    const isThere = base.has(path) === delivered.has(path) || !texts.every((text) => !text.trim());
    if (isThere && canonicalText(before, syntax) === canonicalText(after, syntax)) continue;
    found.paths.push(path);
    found.files.push({ path, syntax, before, after, hunks: hunksOf(linesOf(before), linesOf(after)) });
  }
  return found;
}
