import { javaCode } from "./java-code.ts";
import type { AssertionSyntax, Language, TestFunction } from "./language.ts";
import type { Node } from "./parser.ts";
import { ancestors, childrenOf, codeOf, descendants, field, tokensOf } from "./syntax.ts";

const nameOf = (node: Node) => field(node, "name")?.text ?? "";

function functions(root: Node): TestFunction[] {
  return descendants(root, "method_declaration").flatMap((node): TestFunction[] => {
    const outer = ancestors(node).reverse();
    if (outer.some(({ type }) => type === "method_declaration")) return [];
    const classes = outer.filter(({ type }) => type === "class_declaration");
    const annotations = childrenOf(childrenOf(node).find(({ type }) => type === "modifiers"));
    const marked = (pattern: RegExp) => annotations.filter((each) => pattern.test(nameOf(each)));
    const isTest =
      marked(/(Test|TestFactory|TestTemplate|Theory|Property)$/).length > 0 ||
      (nameOf(node).startsWith("test") && /TestCase$/.test(field(classes.at(-1), "superclass")?.text ?? ""));
    const tables = marked(/Source$/).map(
      (source) => descendants(source, "element_value_array_initializer")[0] ?? source,
    );
    return [
      {
        kind: isTest ? "test" : marked(/^(Before|After)/).length ? "hook" : "helper",
        name: nameOf(node),
        suite: classes.map(nameOf),
        body: field(node, "body"),
        tables: tables.length ? tables : undefined,
        declared: marked(/Test$/).flatMap(({ text }) => text.match(/expected\w*\s*=\s*[\w.]+/) ?? []),
      },
    ];
  });
}

function assertion(node: Node): AssertionSyntax | undefined {
  if (node.type === "assert_statement") return { check: "assert", operands: [tokensOf(childrenOf(node)[0])] };
  if (node.type === "throw_statement" && /AssertionError/.test(node.text)) return { check: "fail", operands: "guard" };
  if (node.type !== "method_invocation" || field(node.parent, "object")?.id === node.id) return undefined;
  const chain: Node[] = [];
  for (let link: Node | undefined = node; link?.type === "method_invocation"; link = field(link, "object")) {
    chain.unshift(link);
  }
  const names = chain.map(nameOf);
  const args = chain.flatMap((link) => childrenOf(field(link, "arguments")));
  const check = names.join(".");
  if (check === "fail") return { check, operands: "guard" };
  // `assertAll` only groups others, and `assertThat(x)` alone checks nothing.
  if (check === "assertAll" || (check === "assertThat" && args.length < 2)) return undefined;
  if (!names.some((name) => /^(assert|verify|expect|andExpect)/.test(name))) return undefined;
  const compared = /^assert(True|False|(Not)?Null)$/.test(check) ? 1 : /^assert(Equals|Same)$/.test(check) ? 2 : 0;
  if (!compared || args.length <= compared) return { check, operands: args.map(tokensOf) };
  // JUnit 4 takes the message first, and JUnit 5 last.
  const messageFirst = args[0]?.type === "string_literal" && args.at(-1)?.type !== "string_literal";
  return { check, operands: (messageFirst ? args.slice(1) : args).slice(0, compared).map(tokensOf) };
}

function swallowed(node: Node): Node | undefined {
  const ignores = (clause: Node) =>
    clause.type === "catch_clause" &&
    /\b(Throwable|Error|Assertion\w*Error)\b/.test(childrenOf(clause)[0]?.text ?? "") &&
    !/\b(throw|assert|fail)/.test(codeOf(field(clause, "body")));
  return node.type.startsWith("try_") && childrenOf(node).some(ignores) ? field(node, "body") : undefined;
}

export const java: Language = {
  extensions: /\.java$/,
  grammar: () => "java",
  code: javaCode,
  functions,
  assertion,
  callee: (node) => (node.type === "method_invocation" ? nameOf(node) : undefined),
  exits: ({ type }) => /^(return|continue|break)_statement$/.test(type),
  swallowed,
};
