import type { AssertionSyntax, Language, TestFunction } from "../languages/language.ts";
import type { Node } from "../languages/parser.ts";
import {
  ancestors,
  childrenOf,
  codeOf,
  descendants,
  field,
  type Token,
  textOf,
  tokensOf,
} from "../languages/syntax.ts";
import { groupBy } from "./change.ts";
import { isVacuous, truthOf } from "./vacuous.ts";

/** Reads the assertions of a test that can run and can fail. */

export interface Assertion {
  check: string;
  tokens: Token[];
  /** Whether it runs once for each of several cases. */
  repeated: boolean;
}

/** An assertion, a call that may lead to some, or both. */
export interface Step {
  assertion?: Assertion;
  call?: { name: string; tokens: Token[]; repeated: boolean };
}

export interface Reading {
  tokens: Token[];
  steps: Step[];
  /** The cases in its tables. */
  rows: Token[][];
  /** Whether it may return before its first assertion. */
  escapes: boolean;
}

const BLOCK = /^(statement_block|block|statement_list)$/;
const BRANCH = /^(if_statement|if_expression|elif_clause|while_statement|while_expression)$/;
const LOOP = /^(for_statement|for_in_statement|for_expression|enhanced_for_statement)$/;
const FUNCTION = /^(arrow_function|function_\w+|func_literal|lambda\w*|closure_expression|method_de\w+)$/;
const LIST = /^(array|list|tuple|array_expression|literal_value|(element_value_)?array_initializer)$/;
const WRAPPER =
  /^((reference|as|satisfies|parenthesized|array_creation)_expression|expression_list|composite_literal)$/;
const BINDINGS = [
  "variable_declarator",
  "assignment",
  "short_var_declaration",
  "var_spec",
  "let_declaration",
  "const_item",
];

const boundName = (node: Node) => (field(node, "name") ?? field(node, "left") ?? field(node, "pattern"))?.text ?? "";
const boundValue = (node: Node) => field(node, "value") ?? field(node, "right");

export const bindingsOf = (root: Node) => groupBy(descendants(root, ...BINDINGS), boundName);
type Bindings = ReturnType<typeof bindingsOf>;

/** The rows of a table that is written out, here or in the nearest variable of that name. */
function rowsOf(table: Node | undefined, bindings: Bindings, depth = 0): Node[] | undefined {
  if (!table || depth > 5) return undefined;
  if (LIST.test(table.type)) return childrenOf(table);
  if (table.type === "attribute_item") return [table];
  if (WRAPPER.test(table.type)) {
    return rowsOf(field(table, "body") ?? field(table, "value") ?? childrenOf(table)[0], bindings, depth + 1);
  }
  const bound = table.type === "identifier" ? (bindings.get(table.text) ?? []) : [];
  const nearest = bound.findLast(({ endIndex }) => endIndex <= table.startIndex) ?? bound[0];
  return nearest && rowsOf(boundValue(nearest), bindings, depth + 1);
}

/** The conditions under which a plain failure is reached. */
function guardOf(node: Node, body: Node): Token[] {
  const guard = ancestors(node).find(
    ({ id, type }) => id === body.id || BRANCH.test(type) || /_(case|arm)$/.test(type),
  );
  if (!guard || guard.id === body.id) return [];
  const condition = field(guard, "condition") ?? childrenOf(guard)[0];
  return [...tokensOf(field(guard, "initializer")), ...tokensOf(condition)];
}

export function readFunction(language: Language, test: TestFunction, bindings: Bindings): Reading {
  const { body, tables, declared = [] } = test;
  const reading: Reading = { tokens: tokensOf(body), steps: [], rows: [], escapes: false };
  if (!body) return reading;
  const uses = groupBy(
    reading.tokens.filter(({ kind }) => kind === "word"),
    ({ text }) => text,
  );
  /** A variable that is given a constant, and is then used once. */
  const isFixed = (name: string) =>
    uses.get(name)?.length === 2 &&
    (bindings.get(name) ?? []).some(
      (node) =>
        node.startIndex >= body.startIndex &&
        node.endIndex <= body.endIndex &&
        tokensOf(boundValue(node))
          .map(({ kind }) => kind)
          .join() === "literal",
    );
  /** Whether a table may have a row. */
  const addTable = (table: Node | undefined) => {
    const rows = rowsOf(table, bindings);
    for (const row of rows ?? []) reading.rows.push(tokensOf(row));
    return rows?.length !== 0 || (table?.type === "identifier" && (uses.get(table.text)?.length ?? 0) > 2);
  };

  const record = (node: Node, found: AssertionSyntax | undefined, repeated: boolean) => {
    const operands = found?.operands === "guard" ? [guardOf(node, body)] : (found?.operands ?? []);
    if (found && isVacuous(operands, { isFixed, failsIfTrue: found.operands === "guard" })) return;
    const name = language.callee(node);
    if (!found && !name) return;
    const tokens = found ? operands.flat() : tokensOf(field(node, "arguments") ?? node);
    reading.steps.push({
      assertion: found && { check: found.check, tokens, repeated },
      call: name ? { name, tokens, repeated } : undefined,
    });
  };

  /** Returns whether the code after the node is never reached. */
  const visit = (node: Node, repeated: boolean): boolean => {
    const { type } = node;
    if (BLOCK.test(type)) return childrenOf(node).some((child) => visit(child, repeated));
    const children = childrenOf(node);
    if (BRANCH.test(type)) {
      const [condition, branch] = [field(node, "condition"), field(node, "consequence") ?? field(node, "body")];
      const truth = truthOf(tokensOf(condition));
      const reached = children.filter(({ id }) => (id === branch?.id ? truth !== false : truth !== true));
      const exited = reached.filter((child) => visit(child, repeated)).some(({ id }) => id === branch?.id);
      const first = exited && !reading.steps.some(({ assertion }) => assertion);
      reading.escapes ||= first && /\breturn\b/.test(codeOf(branch)) && !ancestors(node).some(isNested);
      return exited && truth === true && type.startsWith("if");
    }
    const each = /^(forEach|for_each)$/.test(language.callee(node) ?? "");
    if (LOOP.test(type) || each) {
      const clause = children.find((child) => child.type === "range_clause") ?? node;
      if (!addTable(each ? field(field(node, "function") ?? node, "object") : boundValue(clause))) return false;
    }
    const local = FUNCTION.test(type) ? boundName(field(node, "name") ? node : (node.parent ?? node)) : "";
    const isCalledByOthers = /decorated_definition|class_body|object|declaration_list/.test(node.parent?.type ?? "");
    const inClass = node.parent?.parent?.type === "class_definition";
    if (local && !isCalledByOthers && !inClass && uses.get(local)?.length === 1) return false;

    record(node, language.assertion(node), repeated);
    const ignored = language.swallowed?.(node)?.id;
    const again = repeated || each || LOOP.test(type) || (uses.get(local)?.length ?? 0) > 2;
    const exits = children.map((child) => child.id !== ignored && visit(child, again));
    return language.exits(node) || (type === "expression_statement" && exits.includes(true));
  };
  const isNested = (node: Node) => FUNCTION.test(node.type) && node.startIndex > body.startIndex;

  if (!(tables ?? []).map(addTable).every(Boolean)) return reading;
  for (const text of declared) {
    reading.steps.push({ assertion: { check: "declared", tokens: [{ kind: "mark", text }], repeated: false } });
  }
  // A test that is given by name is a call of that function.
  if (body.type === "identifier") reading.steps.push({ call: { name: body.text, tokens: [], repeated: !!tables } });
  visit(body, !!tables);
  return reading;
}

export const keyOf = ({ check, tokens, repeated }: Assertion) => `${repeated} ${check} ${textOf(tokens)}`;
