import { javascriptCode } from "./javascript-code.ts";
import type { AssertionSyntax, Item, Language, Outline, TestFunction } from "./language.ts";
import type { Node } from "./parser.ts";
import { ancestors, childrenOf, codeOf, descendants, field, spanOf, tokensOf } from "./syntax.ts";

const FUNCTION = /^(arrow_function|function_expression|generator_function)$/;
const TEST =
  /^(([xf]?it|x?test|specify)|(t|Deno)\.test)(\.(each|for|only|skip|todo|fails|failing|concurrent|sequential|serial|skipIf|runIf|if|prop))*$/;
const SUITE = /^(test\.)?([xf]?describe|suite|context)(\.\w+)*$/;
const HOOK = /^((test|t)\.)?(before|after)(Each|All)?$/;
const COMPARISON = /^((not)?(deep)?(strict)?equals?|(doesNot)?(throws?|rejects?|match)|ok|ifError)$/i;
const CONTEXT_CHECK = /^(is|not|true|false|truthy|falsy|like|same|notOk|strictSame|regex|snapshot|\w*throws\w*|fail)$/i;
const CHAI = /^(to|should)$/;

/** Splits a chain such as `a.b(x).c(y)` into its names and the arguments of each call, in order. */
function chainOf(node: Node): { names: string[]; calls: Node[][] } {
  const [names, calls]: [string[], Node[][]] = [[], []];
  let link: Node | undefined = node;
  while (link) {
    if (link.type === "call_expression") {
      const list = field(link, "arguments");
      calls.unshift(list?.type === "arguments" ? childrenOf(list) : list ? [list] : []);
      link = field(link, "function");
    } else if (link.type === "member_expression") {
      names.unshift(field(link, "property")?.text ?? "");
      link = field(link, "object");
    } else if (/^(await|parenthesized|non_null)_expression$/.test(link.type)) {
      link = childrenOf(link)[0];
    } else {
      names.unshift(link.type === "identifier" ? link.text : "");
      link = undefined;
    }
  }
  return { names, calls };
}

/** Whether nothing more is chained to a node. */
const endsChain = ({ parent, id }: Node) => field(parent, "object")?.id !== id && field(parent, "function")?.id !== id;

function declaration(call: Node) {
  const { names, calls } = chainOf(call);
  const args = calls.at(-1) ?? [];
  const title = args[0] && !FUNCTION.test(args[0].type) ? args[0] : undefined;
  return {
    callee: names.join("."),
    name: title?.text.replace(/^(["'`])(.*)\1$/s, "$2").replace(/\\(["'`])/g, "$1"),
    run: args.find(({ type }) => FUNCTION.test(type)) ?? args[1],
    table: names.includes("each") || names.includes("for") ? calls.at(-2)?.[0] : undefined,
  };
}

function declaredBy(call: Node): TestFunction[] {
  const head = /^[\w.]+/.exec(field(call, "function")?.text ?? "")?.[0].replace(/\.$/, "") ?? "";
  if (!(TEST.test(head) || HOOK.test(head)) || !endsChain(call)) return [];
  const { callee, name, run, table } = declaration(call);
  if (!(HOOK.test(callee) || (TEST.test(callee) && name !== undefined))) return [];
  const around = ancestors(call).reverse();
  const suites = around
    .filter(({ type }) => type === "call_expression")
    .map(declaration)
    .filter((outer) => SUITE.test(outer.callee) || TEST.test(outer.callee));
  // A subtest is part of its test's body.
  if (suites.some((outer) => TEST.test(outer.callee))) return [];
  const loops = around.map((node) => {
    const each = field(node, "function");
    if (/^(forEach|map)$/.test(field(each, "property")?.text ?? "")) return field(each, "object");
    return node.type === "for_in_statement" ? field(node, "right") : undefined;
  });
  const tables = [...suites.map((outer) => outer.table), ...loops, table].filter((node) => !!node);
  const unreached = around.some((node) => /^\( (false|0) \)$/.test(codeOf(field(node, "condition"))));
  return [
    {
      kind: HOOK.test(callee) ? "hook" : "test",
      name: HOOK.test(callee) ? callee : (name ?? ""),
      suite: suites.map((outer) => outer.name ?? ""),
      body: unreached ? undefined : (field(run, "body") ?? run),
      tables: tables.length ? tables : undefined,
    },
  ];
}

function functions(root: Node, { inline }: { inline: boolean }): TestFunction[] {
  if (inline) return inSourceBlocks(root).flatMap((block) => functions(block, { inline: false }));
  const tests = descendants(root, "call_expression").flatMap(declaredBy);
  const bodies = new Set(tests.map(({ body }) => body?.id));
  const helpers = descendants(root, "function_declaration", "method_definition", "variable_declarator").flatMap(
    (node): TestFunction[] => {
      const body = field(field(node, "value") ?? node, "body");
      if (!body || ancestors(node).some(({ id }) => bodies.has(id))) return [];
      return [{ kind: "helper", name: field(node, "name")?.text ?? "", suite: [], body }];
    },
  );
  return [...tests, ...helpers];
}

function assertion(node: Node): AssertionSyntax | undefined {
  if (node.type === "throw_statement") {
    // In a callback, a throw is more often the test's input than its check.
    return /^(if_statement|else_clause|try_statement)$/.test(node.parent?.parent?.type ?? "") ||
      node.parent?.type === "if_statement"
      ? { check: "fail", operands: "guard" }
      : undefined;
  }
  if (!/^(call|member)_expression$/.test(node.type) || !endsChain(node)) return undefined;
  const { names, calls } = chainOf(node);
  const [first = "", second = ""] = names;
  const last = names.at(-1) ?? "";
  const isCall = node.type === "call_expression";
  const isChai = names.slice(1, -1).some((name) => CHAI.test(name));
  if (!isCall && !isChai) return undefined;
  if (last === "fail" || last === "unreachable") return { check: "fail", operands: "guard" };
  const check = names.slice(1).join(".") || first;
  if (/^expect(TypeOf)?$/.test(first) || (names.includes("expect") && last !== "expect")) {
    const [subject, ...rest] = calls;
    if (!isChai && rest.length === 0) return undefined;
    return { check, operands: [...(subject?.slice(0, 1) ?? []), ...rest.flat()].map(tokensOf) };
  }
  if (names.includes("should") || (last === "expect" && names.length > 1)) return { check, operands: [tokensOf(node)] };
  const named =
    names.includes("assert") ||
    /^(assert|expect)[A-Z_]/.test(last) ||
    (names.length === 1 && COMPARISON.test(first) && first !== "match" && first !== "reject") ||
    (first === "t" && (COMPARISON.test(second) || CONTEXT_CHECK.test(second)));
  if (!named) return undefined;
  const compared = /^(assert|ok|true|false|truthy|falsy|isTrue|isOk)$/.test(last)
    ? 1
    : /equal|^is$/i.test(last)
      ? 2
      : 9;
  return { check: last, operands: (calls.at(-1) ?? []).slice(0, compared).map(tokensOf) };
}

const PASSES_ON = /\b(throw|done|reject|fail|assert|expect|t \.)/;

function swallowed(node: Node): Node | undefined {
  if (node.type === "try_statement") {
    const [handler, finalizer] = [field(node, "handler"), field(node, "finalizer")];
    const returns = childrenOf(field(finalizer, "body")).some(({ type }) => type === "return_statement");
    return returns || (handler && !PASSES_ON.test(codeOf(handler))) ? field(node, "body") : undefined;
  }
  const callee = node.type === "call_expression" ? field(node, "function") : undefined;
  return field(callee, "property")?.text === "catch" && !PASSES_ON.test(codeOf(field(node, "arguments")))
    ? callee
    : undefined;
}

/** Vitest's in-source tests. */
const inSourceBlocks = (root: Node) =>
  childrenOf(root).filter(
    (node) => codeOf(field(node, "condition")) === "( import . meta . vitest )" && !field(node, "alternative"),
  );

function outline(root: Node, text: string): Outline {
  const items = inSourceBlocks(root).map(
    (node): Item => ({ ...spanOf(node), scope: "", key: "vitest", role: "test", code: codeOf(node) }),
  );
  const switches = descendants(root, "member_expression")
    .filter((node) => field(node, "property")?.text === "vitest" && field(node, "object")?.type === "meta_property")
    .filter(({ startIndex }) => !items.some(({ start, end }) => start <= startIndex && startIndex < end))
    .map((node) => ({ ...spanOf(node), text: "undefined", key: codeOf(node.parent ?? node) }));
  return { items, scopes: new Map([["", text.length]]), docs: [], switches };
}

export const javascript: Language = {
  extensions: /\.[cm]?[jt]sx?$/,
  grammar: (path) => (path.endsWith(".tsx") ? "tsx" : path.endsWith("ts") ? "typescript" : "javascript"),
  code: javascriptCode,
  functions,
  assertion,
  callee(node) {
    if (node.type !== "call_expression") return undefined;
    const { names } = chainOf(node);
    return names[0] === "expect" ? "expect" : names.at(-1);
  },
  exits: ({ type }) => /^(return|continue|break)_statement$/.test(type),
  swallowed,
  inline: { hint: /import\s*\.\s*meta\s*\??\.\s*vitest/, outline },
};
