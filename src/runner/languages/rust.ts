import type { AssertionSyntax, Language, TestFunction } from "./language.ts";
import type { Node } from "./parser.ts";
import { attributesOf, neverUnderTest, onlyUnderTest, preamble, TEST_ATTRIBUTE } from "./rust-attributes.ts";
import { rustCode } from "./rust-code.ts";
import { RUST_HINT, rustOutline } from "./rust-outline.ts";
import { ancestors, childrenOf, descendants, field, type Token, tokensOf } from "./syntax.ts";

function functions(root: Node, { inline }: { inline: boolean }): TestFunction[] {
  return descendants(root, "function_item", "macro_definition").flatMap((node): TestFunction[] => {
    const outer = ancestors(node).reverse();
    if (outer.some(({ type }) => type === "function_item")) return [];
    const own = attributesOf(node);
    const all = [
      ...outer.flatMap((each) => (/^(mod_item|impl_item|source_file)$/.test(each.type) ? attributesOf(each) : [])),
      ...own,
    ];
    const isTest = own.some((text) => TEST_ATTRIBUTE.test(text));
    if (inline && !isTest && !onlyUnderTest(all)) return [];
    const cases = preamble(node).filter(({ text }) => /^#\[\s*(test_)?case\b/.test(text));
    const off = neverUnderTest(all);
    return [
      {
        kind: isTest ? "test" : "helper",
        name: field(node, "name")?.text ?? "",
        suite: outer.flatMap((each) => (each.type === "mod_item" ? (field(each, "name")?.text ?? []) : [])),
        body: off ? undefined : (field(node, "body") ?? node),
        tables: cases.length ? cases : undefined,
        declared: own.filter((text) => text.startsWith("should_panic")),
      },
    ];
  });
}

/** A macro's name and arguments. Inside another macro, the grammar sees only a name, `!` and a token tree. */
function macroOf(node: Node): { name: string; tree?: Node } | undefined {
  if (node.type === "macro_invocation") {
    return { name: /\w*$/.exec(field(node, "macro")?.text ?? "")?.[0] ?? "", tree: childrenOf(node).at(-1) };
  }
  const bang = node.type === "token_tree" ? node.previousSibling : null;
  return bang?.text === "!" && bang.previousSibling ? { name: bang.previousSibling.text, tree: node } : undefined;
}

function assertion(node: Node): AssertionSyntax | undefined {
  const { name = "", tree } = macroOf(node) ?? {};
  if (name === "panic" || name === "unreachable") return { check: "fail", operands: "guard" };
  if (!/^(debug_|prop_)?assert/.test(name)) {
    const method = callee(node) ?? "";
    const checks = /^(unwrap_err|expect_err|assert\w*)$/.test(method);
    return checks ? { check: method, operands: [tokensOf(node)] } : undefined;
  }
  const operands: Token[][] = [[]];
  for (const child of tree?.children.slice(1, -1) ?? []) {
    if (child?.text === ",") operands.push([]);
    else operands.at(-1)?.push(...tokensOf(child ?? undefined));
  }
  const compared = name.endsWith("assert") ? 1 : /_(eq|ne)$/.test(name) ? 2 : operands.length;
  return { check: name, operands: operands.slice(0, compared) };
}

function callee(node: Node): string | undefined {
  if (node.type !== "call_expression") return macroOf(node)?.name;
  return /(\w+)(::<.*>)?$/.exec(field(node, "function")?.text ?? "")?.[1];
}

function swallowed(node: Node): Node | undefined {
  const unused = node.parent?.type === "expression_statement" || field(node.parent, "pattern")?.text === "_";
  return node.type === "call_expression" && callee(node) === "catch_unwind" && unused
    ? field(node, "arguments")
    : undefined;
}

export const rust: Language = {
  extensions: /\.rs$/,
  grammar: () => "rust",
  code: rustCode,
  functions,
  assertion,
  callee,
  exits: ({ type }) => /^(return|continue|break)_expression$/.test(type),
  swallowed,
  inline: { hint: RUST_HINT, outline: rustOutline },
};
