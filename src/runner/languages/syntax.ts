import type { Node } from "./parser.ts";

/** What the grammars have in common. */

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
  /** For a string, whose text is without its quotes. */
  quoted?: boolean;
}

export const spanOf = (node: Node): Span => ({ start: node.startIndex, end: node.endIndex });
export const isComment = (node: Node) => node.type.endsWith("comment");
export const field = (node: Node | null | undefined, name: string) => node?.childForFieldName(name) ?? undefined;
export const childrenOf = (node: Node | null | undefined): Node[] =>
  (node?.namedChildren ?? []).filter((child): child is Node => !!child && !isComment(child));
export const descendants = (node: Node, ...types: string[]): Node[] =>
  node.descendantsOfType(types).filter((found) => found !== null);

/** From the parent up to the root. */
export function ancestors(node: Node): Node[] {
  const found: Node[] = [];
  for (let parent = node.parent; parent; parent = parent.parent) found.push(parent);
  return found;
}

const STRING = /^(string|template_string|\w*string_literal|char(acter)?_literal|rune_literal|regex)$/;
const CONSTANT = /^(\d.*|true|false|True|False|null|nil|None|undefined)$/;

/** The tokens of some code, without what a formatter may change: comments, semicolons, last commas and quotes. */
export function tokensOf(node: Node | undefined): Token[] {
  const tokens: Token[] = [];
  const pending = node ? [node] : [];
  for (let next = pending.pop(); next; next = pending.pop()) {
    if (isComment(next)) continue;
    const isString = next.isNamed && STRING.test(next.type);
    if (isString && !childrenOf(next).some(({ type }) => /interpolation|substitution/.test(type))) {
      const text = next.text.replace(/^\w*#*("""|'''|["'`])(.*)\1#*$/s, "$2").replace(/\\(["'])|\r/g, "$1");
      tokens.push({ kind: "literal", text, quoted: true });
    } else if (next.childCount > 0) {
      // Where indentation makes the blocks, it is part of the code.
      if (next.type === "block" && next.firstChild?.type !== "{")
        tokens.push({ kind: "mark", text: `{${childrenOf(next).length}}` });
      for (const child of next.children.toReversed()) if (child) pending.push(child);
    } else if (!/^;?$/.test(next.text)) {
      if (/^[)\]}]$/.test(next.text) && tokens.at(-1)?.text === "," && !tokens.at(-1)?.quoted) tokens.pop();
      const isWord = next.type.endsWith("identifier") || next.type === "this" || next.type === "self";
      tokens.push({ kind: CONSTANT.test(next.text) ? "literal" : isWord ? "word" : "mark", text: next.text });
    }
  }
  return tokens;
}

export const textOf = (tokens: Token[]) =>
  tokens.map(({ text, quoted }) => (quoted ? JSON.stringify(text) : text)).join(" ");
export const codeOf = (node: Node | undefined) => textOf(tokensOf(node));

/** Of edits that overlap, the one that starts first wins, and then the longer. Insertions keep their order. */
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
