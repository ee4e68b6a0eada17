import { groupBy } from "../../platform/collections.ts";
import type { Node } from "../languages/parser.ts";
import { childrenOf, descendants, field } from "../languages/syntax.ts";

/** The tables of cases that tests loop over, and the variables that hold them. */

const LIST = /^(array|list|tuple|array_expression|literal_value|(element_value_)?array_initializer)$/;
const WRAPPER =
  /^((reference|as|satisfies|parenthesized|array_creation)_expression|expression_list|composite_literal)$/;
export const BINDINGS = [
  "variable_declarator",
  "assignment",
  "short_var_declaration",
  "var_spec",
  "let_declaration",
  "const_item",
];

export const boundName = (node: Node) =>
  (field(node, "name") ?? field(node, "left") ?? field(node, "pattern"))?.text ?? "";
export const boundValue = (node: Node) => field(node, "value") ?? field(node, "right");

export const bindingsOf = (root: Node) => groupBy(descendants(root, ...BINDINGS), boundName);
export type Bindings = ReturnType<typeof bindingsOf>;

/** The rows of a literal table, given directly or through the nearest variable of that name. */
export function rowsOf(table: Node | undefined, bindings: Bindings, depth = 0): Node[] | undefined {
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
