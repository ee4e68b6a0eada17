import { type Node, parse } from "./parser.ts";
import { type Edit, type Span, STRING, unquote, within } from "./syntax.ts";

/** Product code as a tree of plain objects, without the parts that do nothing when it runs. */

/** What one language does at run time, and how to take that away. */
export interface CodeSyntax {
  /** Whether a node is a type, documentation, a hint for tools or an inline test. Its own parts are still there. */
  isInert(node: Code): boolean;
  /** Comments that the compiler obeys. */
  directive?: RegExp;
  /** What a node imports by name, if it is such an import. Their order does not matter. */
  imports(node: Code): Import[] | undefined;
  spelling: { true: string; false: string; and: string; or: string; nothing?: string };
  /** A statement, rewritten so that it does not run. */
  skip(statement: Code): string;
  /** The edit after which a function gives nothing in place of this result. */
  emptyResult(result: Code, owner: Code): Edit | undefined;
  /** The same for the value that a declaration binds. */
  emptyValue?(value: Code, binding: Code): Edit | undefined;
  /** The edit after which a function does nothing. */
  emptyBody(owner: Code, body: Code): Edit | undefined;
  /** Makes a mutant's text exempt from checks that would reject it before any test ran. */
  exempt?(path: string, text: string): string;
  /** Code that gives itself away, as patterns over `Code.phrase`. */
  signs: {
    /** Asks whether a test runner is running it. */
    underTest: RegExp;
    /** Looks at how the process was started or called, which is suspect beside the name of a test runner. */
    introspects: RegExp;
    patchesAssertions: RegExp;
    /** Ends the process as a success. */
    exits: RegExp;
  };
}

export interface Import {
  /** The name that it binds, where only types may need that. */
  name?: string;
  text: string;
}

export class Code implements Span {
  children: Code[] = [];
  /** Among its parent's children. */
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

  /** A string without quotes, unless code is interpolated into it. */
  get stringValue(): string | undefined {
    if (
      !this.isString ||
      this.type === "regex" ||
      this.children.some(({ type }) => /interpolation|substitution/.test(type))
    )
      return undefined;
    return unquote(this.text);
  }

  /** Its tokens with a space between each two, and strings in double quotes. */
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

  /** The first of these fields that it has. */
  field(...roles: string[]): Code | undefined {
    return this.children.find(({ role }) => role !== null && roles.includes(role));
  }

  /** From the parent up to the root. */
  ancestors(): Code[] {
    const found: Code[] = [];
    for (let node = this.parent; node; node = node.parent) found.push(node);
    return found;
  }

  /** Itself and all below it, in order. Nothing below a node that fails `enter` is visited. */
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

/** Takes out what is inert, and what holds nothing else. Gives whether anything is left. */
function prune(node: Code, syntax: CodeSyntax): boolean {
  if (node.children.length === 0) return true;
  node.adopt(node.children);
  node.adopt(node.children.filter((child) => !syntax.isInert(child) && prune(child, syntax)));
  return node.children.length > 0;
}

/** The code of a file that takes part in a run. */
export function readCode(grammar: string, syntax: CodeSyntax, source: string) {
  return parse(grammar, source, (parsed) => {
    const root = copyOf(parsed, source, syntax);
    prune(root, syntax);
    return root;
  });
}
