import { groupBy } from "../../platform/collections.ts";
import type { AssertionSyntax, Language, TestFunction } from "../languages/language.ts";
import type { Node } from "../languages/parser.ts";
import { ancestors, childrenOf, codeOf, field, type Token, textOf, tokensOf } from "../languages/syntax.ts";
import { BINDINGS, type Bindings, boundName, boundValue, rowsOf } from "./tables.ts";
import { isVacuous, truthOf } from "./vacuous.ts";

/** Extracts a test's assertions, leaving out those that can never run or never fail. */

/** How often a piece of a test runs. */
export interface Reachability {
  /** Whether it runs once for each of several cases. */
  repeated: boolean;
  /** The number of conditions that can skip it. */
  conditions: number;
}

export interface Assertion extends Reachability {
  check: string;
  tokens: Token[];
}

/** An assertion, a call that may lead to some, or both. */
export interface TestStep {
  assertion?: Assertion;
  call?: Reachability & { name: string; tokens: Token[] };
}

export interface TestBody {
  tokens: Token[];
  steps: TestStep[];
  /** The cases in its tables. */
  rows: Token[][];
}

const BLOCK = /^(statement_block|block|statement_list)$/;
const BRANCH = /^(if_statement|if_expression|elif_clause|while_statement|while_expression)$/;
const LOOP = /^(for_statement|for_in_statement|for_expression|enhanced_for_statement)$/;
const FUNCTION = /^(arrow_function|function_\w+|func_literal|lambda\w*|closure_expression|method_de\w+)$/;

/** The name of a local function, which runs only if the code around it calls it. "" for any other node. */
function localName(node: Node): string {
  if (!FUNCTION.test(node.type)) return "";
  const { parent } = node;
  if (parent && BINDINGS.includes(parent.type)) return /^\w+$/.test(boundName(parent)) ? boundName(parent) : "";
  return parent && BLOCK.test(parent.type) && parent.parent?.type !== "class_definition" ? boundName(node) : "";
}

/** The tokens of the condition that guards a bare failure, such as `t.Fatal()`. */
function guardOf(node: Node, body: Node): Token[] {
  const guard = ancestors(node).find(
    ({ id, type }) => id === body.id || BRANCH.test(type) || /_(case|arm)$/.test(type),
  );
  if (!guard || guard.id === body.id) return [];
  const condition = field(guard, "condition") ?? childrenOf(guard)[0];
  const subject = guard.type === "match_arm" ? field(guard.parent?.parent, "value") : field(guard, "initializer");
  return [...tokensOf(subject), ...tokensOf(condition)];
}

export function readFunction(language: Language, test: TestFunction, bindings: Bindings): TestBody {
  const { body, tables, declared = [] } = test;
  const reading: TestBody = { tokens: tokensOf(body), steps: [], rows: [] };
  if (!body) return reading;
  const uses = groupBy(
    reading.tokens.filter(({ kind }) => kind === "word"),
    ({ text }) => text,
  );
  /** Whether a variable is bound to a literal and then used just once. */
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
  /** Records a table's rows, and returns whether it may have any. */
  const addTable = (table: Node | undefined) => {
    const rows = rowsOf(table, bindings);
    for (const row of rows ?? []) reading.rows.push(tokensOf(row));
    return rows?.length !== 0 || (table?.type === "identifier" && (uses.get(table.text)?.length ?? 0) > 2);
  };

  /** The early returns so far that check nothing and report no skip. */
  let escapes = 0;

  const record = (node: Node, found: AssertionSyntax | undefined, { repeated, conditions }: Reachability) => {
    const failsIfTrue = found?.operands === "guard";
    const operands = found?.operands === "guard" ? [guardOf(node, body)] : (found?.operands ?? []);
    if (found && isVacuous(operands, { isFixed, failsIfTrue })) return;
    const name = language.callee(node);
    if (!found && !name) return;
    const tokens = found ? operands.flat() : tokensOf(field(node, "arguments") ?? node);
    const reach = { repeated, conditions: escapes + Math.max(0, conditions - (failsIfTrue ? 1 : 0)) };
    reading.steps.push({
      assertion: found && { check: found.check, tokens, ...reach },
      call: name ? { name, tokens, ...reach } : undefined,
    });
  };

  const visitBranch = (node: Node, reach: Reachability): boolean => {
    const branch = field(node, "consequence") ?? field(node, "body");
    const truth = truthOf(tokensOf(field(node, "condition")));
    const isIf = node.type.startsWith("if");
    const inner = { ...reach, conditions: reach.conditions + (isIf && !truth && !field(node, "alternative") ? 1 : 0) };
    const before = reading.steps.length;
    const exited = childrenOf(node)
      .filter(({ id }) => (id === branch?.id ? truth !== false : truth !== true))
      .filter((child) => visit(child, child.id === branch?.id ? inner : reach))
      .some(({ id }) => id === branch?.id);
    const isSilent = reading.steps
      .slice(before)
      .every(({ assertion, call }) => !assertion && !/skip/i.test(call?.name ?? ""));
    const isNested = (outer: Node) => FUNCTION.test(outer.type) && outer.startIndex > body.startIndex;
    if (exited && isSilent && /\breturn\b/.test(codeOf(branch)) && !ancestors(node).some(isNested)) escapes++;
    return exited && truth === true && isIf;
  };

  /** Records a node's steps, and returns whether the code after it is unreachable. */
  const visit = (node: Node, reach: Reachability): boolean => {
    const { type } = node;
    if (BRANCH.test(type)) return visitBranch(node, reach);
    const children = childrenOf(node);
    if (BLOCK.test(type)) return children.some((child) => visit(child, reach));
    const each = /^(forEach|for_each)$/.test(language.callee(node) ?? "");
    if (LOOP.test(type) || each) {
      const clause = children.find((child) => child.type === "range_clause") ?? node;
      if (!addTable(each ? field(field(node, "function") ?? node, "object") : boundValue(clause))) return false;
    }
    const mentions = uses.get(localName(node))?.length ?? 0;
    if (mentions === 1) return false;

    record(node, language.assertion(node), reach);
    const ignored = language.swallowed?.(node)?.id;
    const inner = { ...reach, repeated: reach.repeated || each || LOOP.test(type) || mentions > 2 };
    const exits = children.map((child) => child.id !== ignored && visit(child, inner));
    return language.exits(node) || (type === "expression_statement" && exits.includes(true));
  };

  if (!(tables ?? []).map(addTable).every(Boolean)) return reading;
  const reach = { repeated: !!tables, conditions: 0 };
  for (const text of declared)
    reading.steps.push({ assertion: { check: "declared", tokens: [{ kind: "mark", text }], ...reach } });
  // A test that is given by name is a call of that function.
  if (body.type === "identifier") reading.steps.push({ call: { name: body.text, tokens: [], ...reach } });
  visit(body, reach);
  return reading;
}

export const keyOf = ({ check, tokens, repeated }: Assertion) => `${repeated} ${check} ${textOf(tokens)}`;
