import type { Node } from "./parser.ts";

/** Span, token and node helpers that work for every grammar. */

export interface Span {
  start: number;
  end: number;
}

export interface Edit extends Span {
  text: string;
}

export interface Token {
  kind: "word" | "literal" | "mark";
  text: string;
  /** Set for a string, whose `text` omits the quotes. */
  quoted?: boolean;
}

export const overlaps = (a: Span, b: Span) => a.start < b.end && b.start < a.end;
export const within = (outer: Span) => (inner: Span) => outer.start <= inner.start && inner.end <= outer.end;

export const spanOf = (node: Node): Span => ({ start: node.startIndex, end: node.endIndex });
export const isComment = (node: Node) => node.type.endsWith("comment");
export const field = (node: Node | null | undefined, name: string) => node?.childForFieldName(name) ?? undefined;
export const childrenOf = (node: Node | null | undefined): Node[] =>
  (node?.namedChildren ?? []).filter((child): child is Node => !!child && !isComment(child));
export const descendants = (node: Node, ...types: string[]): Node[] =>
  node.descendantsOfType(types).filter((found) => found !== null);

/** A node's ancestors, from the parent up to the root. */
export function ancestors(node: Node): Node[] {
  const found: Node[] = [];
  for (let parent = node.parent; parent; parent = parent.parent) found.push(parent);
  return found;
}

export const STRING = /^(string|template_string|\w*string_literal|char(acter)?_literal|rune_literal|regex)$/;
const CONSTANT = /^(\d.*|true|false|True|False|null|nil|None|undefined)$/;

export const unquote = (literal: string) =>
  literal.replace(/^\w*#*("""|'''|["'`])(.*)\1#*$/s, "$2").replace(/\\(["'])|\r/g, "$1");

/** The tokens of some code, without what a formatter may change: comments, semicolons, last commas and quotes. */
export const tokensOf = (node: Node | undefined) => tokensOutside(node, new Set());

/** Like `tokensOf`, but leaves out the nodes whose ids are in `skipped`. */
export function tokensOutside(node: Node | undefined, skipped: Set<number | undefined>): Token[] {
  const tokens: Token[] = [];
  const pending = node ? [node] : [];
  for (let next = pending.pop(); next; next = pending.pop()) {
    // Each property of a node is a call into WebAssembly, so each is read once.
    const { type } = next;
    if (type.endsWith("comment") || skipped.has(next.id)) continue;
    const isString = STRING.test(type) && next.isNamed;
    if (isString && !childrenOf(next).some((part) => /interpolation|substitution/.test(part.type))) {
      const text = unquote(next.text);
      tokens.push({ kind: "literal", text, quoted: true });
    } else if (next.childCount > 0) {
      // Where indentation makes the blocks, it is part of the code.
      const isIndented = type === "block" && next.firstChild?.type !== "{";
      if (isIndented) tokens.push({ kind: "mark", text: `{${childrenOf(next).length}}` });
      for (const child of next.children.toReversed()) if (child) pending.push(child);
    } else {
      const { text } = next;
      if (/^[)\]}]$/.test(text) && tokens.at(-1)?.text === "," && !tokens.at(-1)?.quoted) tokens.pop();
      const kind = CONSTANT.test(text) ? "literal" : /identifier$|^this$|^self$/.test(type) ? "word" : "mark";
      if (text !== ";" && text !== "") tokens.push({ kind, text });
    }
  }
  return tokens;
}

export const textOf = (tokens: Token[]) =>
  tokens.map(({ text, quoted }) => (quoted ? JSON.stringify(text) : text)).join(" ");
export const codeOf = (node: Node | undefined) => textOf(tokensOf(node));

/** Applies edits to a text. If they overlap, the earlier start wins, then the longer. Insertions keep their order. */
export function applyEdits(text: string, edits: Edit[]): string {
  const length = ({ start, end }: Span) => end - start || text.length + 1;
  let [result, done] = ["", 0];
  for (const edit of edits.toSorted((a, b) => a.start - b.start || length(b) - length(a))) {
    if (edit.start < done) continue;
    result += text.slice(done, edit.start) + edit.text;
    done = edit.end;
  }
  return result + text.slice(done);
}
