import type { CodeSyntax } from "./code.ts";
import type { Node } from "./parser.ts";
import type { Edit, Span, Token } from "./syntax.ts";

/** What Waybill knows of one language's syntax. */
export interface Language {
  extensions: RegExp;
  grammar(path: string): string;
  code: CodeSyntax;
  /** The tests of a file, and the functions that they may call. `inline`: the file is source, so most are neither. */
  functions(root: Node, options: { inline: boolean }): TestFunction[];
  /** What a node asserts, if it is an assertion. */
  assertion(node: Node): AssertionSyntax | undefined;
  /** The name that a node calls, if it is a call. */
  callee(node: Node): string | undefined;
  /** Whether a node leaves its function or loop, with no failure. */
  exits(node: Node): boolean;
  /** The part of a node whose failed assertions are caught and ignored. */
  swallowed?(node: Node): Node | undefined;
  /** For languages that keep tests in source files. */
  inline?: {
    /** Matches every file that holds any, so that the others need no parsing. */
    hint: RegExp;
    outline(root: Node, text: string): Outline;
  };
}

export interface TestFunction {
  /** A hook runs with the tests; a helper only if it is called. */
  kind: "test" | "hook" | "helper";
  name: string;
  /** The suites, classes or modules around it. */
  suite: string[];
  /** Absent if it never runs. */
  body?: Node;
  /** Where it is run once for each of several cases: the expressions that give them. */
  tables?: Node[];
  /** Assertions made outside the body's statements, such as `#[should_panic]`. */
  declared?: string[];
}

export interface AssertionSyntax {
  /** The function or matcher. */
  check: string;
  /** What is compared, without messages. `guard`: a plain failure, so the condition around it is what counts. */
  operands: Token[][] | "guard";
}

/** The parts of a source file that matter to its inline tests. */
export interface Outline {
  items: Item[];
  /** For each module or block that holds items, the offset at which to add one. The file itself is "". */
  scopes: Map<string, number>;
  docs: Doc[];
  switches: Switch[];
}

export interface Item extends Span {
  scope: string;
  /** Its kind and name. */
  key: string;
  /** `support` exists only for tests, and holds none. `conditional` is product code that some builds leave out. */
  role: "test" | "support" | "code" | "conditional";
  /** Its tokens, to recognise it in another place. */
  code: string;
  /** The items of a test module. */
  members?: Item[];
  /** The names that it imports, each with a declaration that imports it for tests alone. */
  imports?: Map<string, string>;
  /** For a module in a file of its own: the `#[path]`, or else "". */
  file?: string;
  exported?: boolean;
  /** The first line of the block around it, if that can be opened a second time. */
  header?: string;
}

/** The documentation of one item. If it has none, the span is empty and marks the place for it. */
export interface Doc extends Span {
  scope: string;
  owner: string;
  /** The code of its doctests. */
  examples: string[];
  /** Its text without them. */
  prose: string;
  /** What separates documentation that is put here from the item. */
  separator: string;
}

/** A place where product code asks whether it is under test, with the edit that makes the answer no. */
export interface Switch extends Edit {
  key: string;
}
