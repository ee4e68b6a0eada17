import type { CodeSyntax } from "./code.ts";
import type { Node } from "./parser.ts";
import type { Edit, Span, Token } from "./syntax.ts";

/** What Waybill knows of one language's syntax. */
export interface Language {
  extensions: RegExp;
  grammar(path: string): string;
  code: CodeSyntax;
  /** Finds a file's tests, hooks and helpers. With `inline` the file is source, and only its test code counts. */
  functions(root: Node, options: { inline: boolean }): TestFunction[];
  /** What a node asserts, if it is an assertion. */
  assertion(node: Node): AssertionSyntax | undefined;
  /** The name that a node calls, if it is a call. */
  callee(node: Node): string | undefined;
  /** Whether a node leaves its function or loop, with no failure. */
  exits(node: Node): boolean;
  /** The part of a node whose failed assertions are caught and ignored. */
  swallowed?(node: Node): Node | undefined;
  /** How to find inline tests, for languages that keep tests in source files. */
  inline?: {
    /** Matches every file that has inline tests, so that the others need no parsing. */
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
  /** For a parametrised test, the expressions that give its cases. */
  tables?: Node[];
  /** Assertions made outside the body's statements, such as `#[should_panic]`. */
  declared?: string[];
}

export interface AssertionSyntax {
  /** The function or matcher. */
  check: string;
  /** What is compared, without messages. `guard` is a bare `fail()` or the like: the condition around it counts. */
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
  /** `support` is test-only code that holds no test. `conditional` is product code that some builds leave out. */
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
  /** The header of the enclosing block, if the block can be declared a second time, as Rust's `impl Type` can. */
  header?: string;
}

/** The documentation of one item. If it has none, the span is empty and marks the place for it. */
export interface Doc extends Span {
  scope: string;
  owner: string;
  /** The code of its doctests. */
  examples: string[];
  /** Its text without the doctests. */
  prose: string;
  /** The text to put between documentation inserted here and the item. */
  separator: string;
}

/** A place where product code asks whether it is under test, with the edit that makes the answer no. */
export interface Switch extends Edit {
  key: string;
}
