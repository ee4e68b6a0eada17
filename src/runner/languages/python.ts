import type { AssertionSyntax, Doc, Language, Outline, TestFunction } from "./language.ts";
import type { Node } from "./parser.ts";
import { pythonCode } from "./python-code.ts";
import { ancestors, childrenOf, codeOf, descendants, field, spanOf, tokensOf } from "./syntax.ts";

const nameOf = (node: Node) => field(node, "name")?.text ?? "";
const enclosing = (node: Node) =>
  ancestors(node)
    .filter(({ type }) => type === "function_definition" || type === "class_definition")
    .reverse();
const decoratorsOf = ({ parent }: Node) =>
  childrenOf(parent?.type === "decorated_definition" ? parent : null).flatMap((node) =>
    node.type === "decorator" ? childrenOf(node) : [],
  );

function callee(node: Node): string | undefined {
  const called = node.type === "call" ? field(node, "function") : undefined;
  return (field(called, "attribute") ?? called)?.text;
}

function functions(root: Node, { inline }: { inline: boolean }): TestFunction[] {
  if (inline) return [];
  const found = descendants(root, "function_definition").flatMap((node): TestFunction[] => {
    const outer = enclosing(node);
    if (outer.some(({ type }) => type === "function_definition")) return [];
    const name = nameOf(node);
    const decorators = [node, ...outer].flatMap(decoratorsOf);
    const collected = outer.every((owner) => /Test|Mixin/.test(nameOf(owner)) || field(owner, "superclasses"));
    const isHook = /^(set_?up|tear_?down)/i.test(name) || decorators.some(({ text }) => /^[\w.]*fixture/.test(text));
    const tables = decorators.flatMap((call) => {
      const args = childrenOf(field(call, "arguments"));
      if (callee(call) === "parametrize") return args.slice(1, 2);
      return /^(expand|given|data)$/.test(callee(call) ?? "") ? args.slice(0, 1) : [];
    });
    const kind = isHook ? "hook" : name.startsWith("test") && collected ? "test" : "helper";
    const suite = outer.map(nameOf);
    return [{ kind, name, suite, body: field(node, "body"), tables: tables.length ? tables : undefined }];
  });
  // A later definition replaces an earlier one of the same name.
  return [...new Map(found.map((each) => [[...each.suite, each.name].join("."), each])).values()];
}

function assertion(node: Node): AssertionSyntax | undefined {
  if (node.type === "raise_statement") {
    return /^raise AssertionError/.test(node.text) ? { check: "fail", operands: "guard" } : undefined;
  }
  if (node.type === "assert_statement") {
    const [condition] = childrenOf(node);
    if (condition?.type === "false") return { check: "fail", operands: "guard" };
    return condition?.type === "tuple" ? undefined : { check: "assert", operands: [tokensOf(condition)] };
  }
  const check = callee(node) ?? "";
  if (check === "fail" && /^(pytest|self)\./.test(node.text)) return { check, operands: "guard" };
  if (!/^(_?assert|(raises|warns|deprecated_call|fnmatch_lines)$)/.test(check)) return undefined;
  const args = childrenOf(field(node, "arguments")).filter((arg) => nameOf(arg) !== "msg");
  const compared = /^assert(True|False)$/.test(check) ? 1 : /^assert(Equals?|Is)$/.test(check) ? 2 : args.length;
  const mock = /^assert_(not_|any_|has_)?(call|await)/.test(check) ? [field(field(node, "function"), "object")] : [];
  return { check, operands: [...mock, ...args.slice(0, compared)].map(tokensOf) };
}

const CATCHES_FAILURES = /\b(AssertionError|Exception|BaseException)\b/;

function swallowed(node: Node): Node | undefined {
  const ignores = (clause: Node) => {
    if (clause.type === "with_clause") return /\bsuppress\(/.test(clause.text) && CATCHES_FAILURES.test(clause.text);
    if (clause.type !== "except_clause") return false;
    const caught = field(clause, "value")?.text ?? "BaseException";
    return CATCHES_FAILURES.test(caught) && !/\b(raise|assert|fail)/.test(codeOf(childrenOf(clause).at(-1)));
  };
  return /^(try|with)_statement$/.test(node.type) && childrenOf(node).some(ignores) ? field(node, "body") : undefined;
}

/** Matches a doctest, which runs from its prompt to the next blank line. */
const EXAMPLE = /^[ \t]*>>>.*(\r?\n[ \t]*\S.*)*/gm;

export const pythonExamples = (text: string): string[] =>
  (text.match(EXAMPLE) ?? []).map((example) => {
    const indent = example.indexOf(">>>");
    return example
      .split(/\r?\n/)
      .map((line) => line.replace(/^[ \t]*/, (blank) => blank.slice(indent)))
      .join("\n");
  });

function docOf(owner: Node, text: string): Doc[] {
  const [first] = childrenOf(owner.type === "module" ? owner : field(owner, "body"));
  const start = first?.startIndex ?? text.length;
  const place = { scope: enclosing(owner).map(nameOf).join("."), owner: nameOf(owner) };
  const [literal] = first?.type === "expression_statement" ? childrenOf(first) : [];
  if (literal?.type !== "string") {
    const before = text.slice(text.lastIndexOf("\n", start - 1) + 1, start);
    const separator = before.trim() ? "; " : `\n${before}`;
    return [{ ...place, start, end: start, examples: [], prose: "", separator }];
  }
  const [open = "", close = ""] = [literal.firstChild?.text, literal.lastChild?.text];
  const content = literal.text.slice(open.length, -close.length);
  const prose = open + content.replace(EXAMPLE, "") + close;
  return [{ ...place, ...spanOf(literal), examples: pythonExamples(content), prose, separator: "" }];
}

function outline(root: Node, text: string): Outline {
  const owners = [root, ...descendants(root, "function_definition", "class_definition")];
  return { items: [], scopes: new Map(), docs: owners.flatMap((owner) => docOf(owner, text)), switches: [] };
}

export const python: Language = {
  extensions: /\.py$/,
  grammar: () => "python",
  code: pythonCode,
  functions,
  assertion,
  callee,
  exits: ({ type }) => /^(return|continue|break)_statement$/.test(type),
  swallowed,
  inline: { hint: />>>/, outline },
};
