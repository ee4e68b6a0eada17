import { memoized } from "../../../platform/collections.ts";
import type { Code } from "../../languages/code.ts";
import * as shapes from "../../languages/shapes.ts";
import type { Finder } from "./new-code.ts";

/** Finds functions that count their own calls, and choose their result by the count. */

/** Patterns for `n++`, `n += 1`, `n = n + 1` and the atomic forms. Each captures the counter's name. */
const INCREMENTS = [
  /^(?:\+\+ )([\w .]+?)$|^(?:\* )?([\w .[\]"]+?) (?:\+\+|\+= 1)$/,
  /^([\w .]+?) = (?:\1|getattr \( .* \)|\( \1 (?:\?\?|\|\|) 0 \)) \+ 1$/,
  /^([\w .]+?) \. (?:fetch_add \( 1|Add \( 1|incrementAndGet|getAndIncrement)\b|^atomic \. Add\w+ \( & (\w+) , 1 \)$/,
];

function counterOf(node: Code): string | undefined {
  if (!shapes.isAssignment(node) && !shapes.isCall(node)) return undefined;
  const { phrase } = node;
  return INCREMENTS.map((pattern) => pattern.exec(phrase)?.findLast(Boolean)).find(Boolean);
}

/** Whether a variable outlives the call. An object's own count of anything but calls is ordinary state. */
function lasts(counter: string, owner: Code): boolean {
  const [head = ""] = counter.split(" ");
  const isField =
    /^(this|self)$/.test(head) ||
    !!owner
      .field("receiver")
      ?.tokens()
      .some(({ text }) => text === head);
  if (isField) return /call|invo[ck]|times/i.test(counter);
  const isDeclaredIn = (scope: Code) =>
    shapes.parametersOf(scope).includes(head) ||
    scope
      .walk()
      .some((node) => shapes.isBinding(node) && node.type !== "static_item" && shapes.boundName(node)?.text === head);
  if (new RegExp(`\\bglobal [\\w ,]*\\b${head}\\b`).test(owner.phrase)) return true;
  if (isDeclaredIn(owner)) return false;
  const isModuleWide = !owner.ancestors().some((outer) => shapes.isFunction(outer) && isDeclaredIn(outer));
  const isInstances =
    owner.type === "method_declaration" && !owner.field("receiver") && !/\bstatic\b/.test(owner.parts[0]?.text ?? "");
  return (isModuleWide && !isInstances) || /call|invo[ck]|times/i.test(counter);
}

/** Whether what a function returns is chosen by comparing one of these names with a small number, or indexed by it. */
function choosesBy(owner: Code, names: string[]): boolean {
  const reads = (node: Code | undefined) => !!node && names.some((name) => ` ${node.phrase} `.includes(` ${name} `));
  const results = shapes.resultsOf(owner);
  const isSmall = (node: Code) => shapes.isNumber(node) && Number(shapes.literalOf(node)) <= 5;
  const compares = (node: Code) =>
    shapes.isBinary(node) &&
    /^([!=]==?|[<>]=?|%)$/.test(shapes.operatorOf(node)?.text ?? "") &&
    node.parts.some(isSmall) &&
    reads(node);
  return owner.walk().some((node) => {
    if (/^(subscript|(subscript|index)_expression|array_access)$/.test(node.type))
      return results.some((result) => result.contains(node)) && reads(node.parts[1]) && shapes.isList(node.parts[0]);
    if (/^(match|switch)_(expression|statement)$|^expression_switch/.test(node.type))
      return reads(node.field("value", "condition", "subject")) && results.some((result) => node.contains(result));
    if (!compares(node)) return false;
    const decided = node.ancestors().find((outer) => shapes.conditionOf(outer)?.contains(node));
    return results.some((result) => result.contains(node) || decided?.contains(result));
  });
}

const phraseOf = memoized(({ phrase }: Code) => phrase);

export const countsCalls: Finder = ({ file: { after }, nodes }) =>
  nodes.flatMap((node) => {
    const [counter, owner] = [counterOf(node), shapes.ownerOf(node)];
    if (!counter || !owner || !lasts(counter, owner)) return [];
    const holder = node.ancestors().find((outer) => shapes.isBinding(outer) && owner.contains(outer));
    const names = [counter, ...(holder ? [shapes.boundName(holder)?.text ?? counter] : [])];
    // Ignore a counter that is also decremented, such as a depth or a reference count.
    const falls = (down: string) => phraseOf(after).includes(counter + down);
    if (!choosesBy(owner, names) || [" --", " -= ", " . fetch_sub", " . decrement"].some(falls)) return [];
    return { node, why: "counts its calls to change its answer" };
  });
