import type { Node } from "./parser.ts";
import { childrenOf, field, isComment } from "./syntax.ts";

/** Rust's attributes, and what they say about tests. */

export const TEST_ATTRIBUTE = /^(\w+::)*(\w*test|test_case|quickcheck)\b(?!::)/;

/** The attributes and comments in front of an item, which the grammar makes its siblings. */
export function preamble(item: Node): Node[] {
  const found: Node[] = [];
  for (let node = item.previousNamedSibling; node; node = node.previousNamedSibling) {
    if (node.type !== "attribute_item" && (!isComment(node) || field(node, "inner"))) break;
    found.unshift(node);
  }
  const first = found.findIndex((node) => !isComment(node) || field(node, "outer"));
  return first < 0 ? [] : found.slice(first);
}

/** An item's outer and inner attributes, without brackets, comments and spaces. */
export function attributesOf(item: Node): string[] {
  const inside = item.type === "source_file" ? item : item.type === "mod_item" ? field(item, "body") : undefined;
  return [...preamble(item), ...childrenOf(inside).filter(({ type }) => type === "inner_attribute_item")]
    .filter((node) => !isComment(node))
    .map(({ text }) => text.replace(/\/\*.*?\*\/|\s/gs, "").replace(/^#!?\[|\]$/g, ""));
}

/** The value of a `cfg` predicate, or undefined if it depends on more than `test`. */
function evaluate(predicate: string, { test }: { test: boolean }): boolean | undefined {
  const tokens = predicate.replace(/="[^"]*"/g, "_").match(/\w+|[()]/g) ?? [];
  let at = 0;
  const next = (): boolean | undefined => {
    const name = tokens[at++];
    if (tokens[at] !== "(") {
      return name === "test" ? test : name === "true" || (name === "false" ? false : undefined);
    }
    const values: (boolean | undefined)[] = [];
    for (at++; at < tokens.length && tokens[at] !== ")"; ) values.push(next());
    at++;
    if (name === "not") return values[0] === undefined ? undefined : !values[0];
    const decisive = name === "any";
    return values.includes(decisive) ? decisive : values.includes(undefined) ? undefined : !decisive;
  };
  return next();
}

export const conditionsOf = (attributes: string[]) => attributes.filter((text) => text.startsWith("cfg("));

export const neverUnderTest = (attributes: string[]) =>
  conditionsOf(attributes).some((condition) => evaluate(condition, { test: true }) === false);

export const onlyUnderTest = (attributes: string[]) =>
  conditionsOf(attributes).some(
    (condition) => evaluate(condition, { test: false }) === false && evaluate(condition, { test: true }) !== false,
  );
