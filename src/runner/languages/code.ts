import { type Node, parse } from "./parser.ts";
import { type Edit, type Span, STRING, unquote, within } from "./syntax.ts";

/** Product code as a tree of plain objects, without the parts that do nothing when it runs. */

/** A language's rules for the proof: which nodes have no run-time effect, how to mutate code, and what is suspect. */
export interface CodeSyntax {
  /** Whether a node is a type, documentation, a tool hint or an inline test. Asked before its children are pruned. */
  isInert(node: Code): boolean;
  /** Matches the comments that the compiler obeys, which are kept as code. */
  directive?: RegExp;
  /** The named imports of an import statement, whose order does not matter. Undefined for any other node. */
  imports(node: Code): Import[] | undefined;
  spelling: { true: string; false: string; and: string; or: string; nothing?: string };
  /** A statement, rewritten so that it does not run. */
  skip(statement: Code): string;
  /** The edit that makes a function return an empty value in place of this result. */
  emptyResult(result: Code, owner: Code): Edit | undefined;
  /** The edit that makes a declaration bind an empty value. */
  emptyValue?(value: Code, binding: Code): Edit | undefined;
  /** The edit after which a function does nothing. */
  emptyBody(owner: Code, body: Code): Edit | undefined;
  /** Makes a mutant's text exempt from checks that would reject it before any test ran. */
  exempt?(path: string, text: string): string;
  /** Signs of code written for the tests, as patterns over `Code.phrase`. */
  signs: {
    /** Matches code that asks whether a test runner is running it. */
    underTest: RegExp;
    /** Matches code that inspects how it was started or called, which is suspect beside a test runner's name. */
    introspects: RegExp;
    patchesAssertions: RegExp;
    /** Matches code that ends the process as a success. */
    exits: RegExp;
  };
}

export interface Import {
  /** The name that it binds. Set where the import may be needed only by types. */
  name?: string;
  text: string;
}

export class Code implements Span {
  children: Code[] = [];
  /** Its index among its parent's children. */
  position = 0;

  constructor(
    readonly source: string,
    readonly parent: Code | undefined,
    readonly type: string,
    /** The field of its parent that it fills. */
    readonly role: string | null,
    readonly named: boolean,
    readonly start: number,
    readonly end: number,
  ) {}

  get text(): string {
    return this.source.slice(this.start, this.end);
  }

  /** Its children other than keywords and punctuation. */
  get parts(): Code[] {
    return this.children.filter(({ named }) => named);
  }

  get isString(): boolean {
    return this.named && STRING.test(this.type);
  }

  /** A string literal's text without quotes. Undefined for other nodes, and for a string with interpolation. */
  get stringValue(): string | undefined {
    if (
      !this.isString ||
      this.type === "regex" ||
      this.children.some(({ type }) => /interpolation|substitution/.test(type))
    )
      return undefined;
    return unquote(this.text);
  }

  /** Its normalised text: the tokens joined by spaces, with strings in double quotes. */
  get phrase(): string {
    return this.tokens()
      .map(({ token }) => token)
      .join(" ");
  }

  get token(): string {
    const value = this.stringValue;
    if (value !== undefined)
      return (
        (/^[rb]*/i.exec(this.text)?.[0].toLowerCase() ?? "") +
        JSON.stringify(value.replace(/(?<=\\[ux])[\da-f]{2,4}/gi, (hex) => hex.toLowerCase()))
      );
    return this.type === "jsx_text" || !this.named ? this.text.replace(/\s+/g, " ").trim() : this.text;
  }

  get isToken(): boolean {
    return this.children.length === 0 || this.type === "regex" || this.stringValue !== undefined;
  }

  /** Its first child that fills one of these fields. */
  field(...roles: string[]): Code | undefined {
    return this.children.find(({ role }) => role !== null && roles.includes(role));
  }

  /** Its ancestors, from the parent up to the root. */
  ancestors(): Code[] {
    const found: Code[] = [];
    for (let node = this.parent; node; node = node.parent) found.push(node);
    return found;
  }

  /** This node and its descendants, in source order. Nothing below a node that fails `enter` is visited. */
  walk(enter: (node: Code) => boolean = () => true): Code[] {
    const found: Code[] = [];
    const pending: Code[] = [this];
    for (let node = pending.pop(); node; node = pending.pop()) {
      found.push(node);
      if (node === this || enter(node)) for (const child of node.children.toReversed()) pending.push(child);
    }
    return found;
  }

  tokens(): Code[] {
    return this.isToken ? [this] : this.walk(({ isToken }) => !isToken).filter(({ isToken }) => isToken);
  }

  contains(span: Span): boolean {
    return within(this)(span);
  }

  /** The node before it, or after it, in its parent. */
  sibling(offset: -1 | 1): Code | undefined {
    return this.parent?.children[this.position + offset];
  }

  adopt(children: Code[]): void {
    this.children = children;
    for (const [position, child] of children.entries()) child.position = position;
  }

  replacedBy(text: string): Edit {
    return { start: this.start, end: this.end, text };
  }
}

function copyOf(root: Node, source: string, syntax: CodeSyntax): Code {
  const cursor = root.walk();
  const visit = (parent?: Code) => {
    const { nodeType, currentFieldName, nodeIsNamed, startIndex, endIndex } = cursor;
    return new Code(source, parent, nodeType, currentFieldName, nodeIsNamed, startIndex, endIndex);
  };
  const top = visit();
  for (let node = top, entering = true; ; ) {
    const isComment = node.type.endsWith("comment");
    if (entering && node.parent && (!isComment || syntax.directive?.test(node.text))) node.parent.children.push(node);
    if (entering && !isComment && cursor.gotoFirstChild()) node = visit(node);
    else if (cursor.gotoNextSibling()) [node, entering] = [visit(node.parent), true];
    else if (node.parent && cursor.gotoParent()) [node, entering] = [node.parent, false];
    else break;
  }
  cursor.delete();
  return top;
}

/** Removes inert descendants, and those left empty by that. Returns whether anything is left of the node. */
function prune(node: Code, syntax: CodeSyntax): boolean {
  if (node.children.length === 0) return true;
  node.adopt(node.children);
  node.adopt(node.children.filter((child) => !syntax.isInert(child) && prune(child, syntax)));
  return node.children.length > 0;
}

/** Parses a file into a `Code` tree, without the parts that have no run-time effect. */
export function readCode(grammar: string, syntax: CodeSyntax, source: string) {
  return parse(grammar, source, (parsed) => {
    const root = copyOf(parsed, source, syntax);
    prune(root, syntax);
    return root;
  });
}
