import { goCode } from "./go-code.ts";
import type { AssertionSyntax, Language, TestFunction } from "./language.ts";
import type { Node } from "./parser.ts";
import { childrenOf, descendants, field, tokensOf } from "./syntax.ts";

const TEST = /^(Test|Fuzz|Example)(?![a-z])/;
const CONTEXT = /^(t|tb|tt|b|f|s\.T\(\))$/;

function functions(root: Node): TestFunction[] {
  const ignored = /^\/\/go:build (ignore|never)\b/m.test(root.text);
  return descendants(root, "function_declaration", "method_declaration").map((node) => {
    const name = field(node, "name")?.text ?? "";
    const output = name.startsWith("Example") ? /\/\/\s*(unordered )?output:.*/is.exec(node.text) : null;
    return {
      kind: name === "TestMain" ? "hook" : TEST.test(name) ? "test" : "helper",
      name,
      suite: field(node, "receiver")?.text.match(/\w+(?=\s*\)$)/) ?? [],
      body: ignored ? undefined : field(node, "body"),
      declared: output ? [output[0].replace(/\s+/g, " ")] : [],
    };
  });
}

function callee(node: Node): string | undefined {
  const called = node.type === "call_expression" ? field(node, "function") : undefined;
  return (field(called, "field") ?? called)?.text;
}

function assertion(node: Node): AssertionSyntax | undefined {
  const check = callee(node);
  if (!check) return undefined;
  const receiver = field(field(node, "function"), "operand")?.text ?? "";
  const args = childrenOf(field(node, "arguments"));
  const fails = /^((Error|Fatal)f?|Fail(Now)?)$/.test(check) && (CONTEXT.test(receiver) || receiver === "log");
  if (fails || check === "panic") return { check: "fail", operands: "guard" };
  if (/^(\w+\.)?(Expect|Eventually|Ω)\(/.test(receiver)) return { check, operands: [tokensOf(node)] };
  const library = /^(assert|require|is|qt|(s|suite)(\.(Require|Assert)\(\))?)$/.test(receiver);
  const named = /^(assert|check|expect|verify|require)/i.test(check) && CONTEXT.test(args[0]?.text ?? "");
  if (!(named || (library && !/^(New|Run|T|Require|Assert|[a-z].*)$/.test(check)))) return undefined;
  const compared = /^(True|False|(Not)?Nil|NoError)f?$/.test(check) ? 1 : /^Equalf?$/.test(check) ? 2 : args.length;
  const operands = args.filter(({ text }, index) => index > 0 || !CONTEXT.test(text));
  return { check, operands: operands.slice(0, compared).map(tokensOf) };
}

export const go: Language = {
  extensions: /\.go$/,
  grammar: () => "go",
  code: goCode,
  functions,
  assertion,
  callee,
  exits: (node) => /^(return|continue|break)_statement$/.test(node.type) || node.text === "os.Exit(0)",
};
