import type { Code } from "../languages/code.ts";
import { isFunction, nameOf } from "../languages/shapes.ts";
import { type Line, spanOfLines } from "./changed-code.ts";
import type { Mutation } from "./mutations.ts";

/**
 * Mutants that undo a small edit. Swapping a literal, an operator or a called name, or deleting a condition or a call,
 * is seldom a refactoring, and any other mutant of the line would be killed by tests that know only the old code.
 */

/** The token diff of a line against the old line that it replaces: `fresh` tokens were added, `lost` ones removed. */
export interface LineEdit {
  old: Line;
  fresh: Code[];
  lost: Code[];
}

const LITERAL = /^([rb]*"|\d|\/.)|^([tT]rue|[fF]alse)$/;
const OPERATOR = /^([<>]=?|[!=]==?|[-+*/%]=?|&&|\|\||and|or)$/;
const CONDITION = /^(&&|\|\||and|or|\?|if)$/;
const MOST_SWAPPED = 6;

function kindOf(token: Code): "literal" | "operator" | "call" | "punctuation" | "other" {
  const { text, source, end, position } = token;
  if (LITERAL.test(token.token) || (text === "-" && position === 0 && LITERAL.test(token.sibling(1)?.text ?? "")))
    return "literal";
  if (OPERATOR.test(text)) return "operator";
  if (/^[(),.]$/.test(text)) return "punctuation";
  return /^\w+$/.test(text) && token.named && /^\s*\(/.test(source.slice(end, end + 9)) ? "call" : "other";
}

/** Whether a name is that of a function in the same file. A call switched to such a function counts as a rename. */
const isOwnFunction = (name: Code) =>
  !!name
    .ancestors()
    .at(-1)
    ?.walk()
    .some((node) => isFunction(node) && nameOf(node) === name.text);

const openBrackets = ({ tokens }: Line) =>
  tokens.reduce((open, { text }) => open + Number(/^[([{]$/.test(text)) - Number(/^[)\]}]$/.test(text)), 0);

/** The description of the mutant that undoes an edit. Undefined for an edit that may be a refactoring. */
function describeUndo({ fresh, lost }: LineEdit): Mutation["describe"] | undefined {
  const [came = [], went = []] = [fresh, lost].map((tokens) =>
    tokens.filter((token) => kindOf(token) !== "punctuation"),
  );
  const areAll = (tokens: Code[], ...kinds: string[]) => tokens.every((token) => kinds.includes(kindOf(token)));
  const changed = [...came, ...went];
  if (went.length === 0) return undefined;
  if (came.length === 1 && went.length === 1 && areAll(changed, "operator")) {
    // `===` for `==` is a matter of style.
    const isStyle = [/^===?$/, /^!==?$/].some((pattern) => changed.every(({ text }) => pattern.test(text)));
    return isStyle ? undefined : (place) => `\`${came[0]?.text}\` ${place} is \`${went[0]?.text}\` again`;
  }
  if (went.some(({ text }) => CONDITION.test(text)) && came.length <= 1 && areAll(came, "operator"))
    return (place) => `the condition that was deleted ${place} is put back`;
  if (changed.length > MOST_SWAPPED) return undefined;
  if (areAll(changed, "literal")) return (place) => `the value ${place} is as it was before`;
  const [newCalls = [], oldCalls = []] = [came, went].map((tokens) =>
    tokens.filter((token) => kindOf(token) === "call"),
  );
  // One call in place of several, as `MustParse(a)` for `Must(Parse(a))`, is a shorthand.
  const isOneForOne = oldCalls.length > 0 && [0, oldCalls.length].includes(newCalls.length);
  const isCallSwapped = areAll(changed, "literal", "call") && isOneForOne && !newCalls.some(isOwnFunction);
  return isCallSwapped ? (place) => `the call ${place} is as it was before` : undefined;
}

/** The mutation that restores the old line in place of an edited one, if the edit is small enough to undo. */
export function undoing(line: Line, edit: LineEdit): Mutation | undefined {
  const [node, describe] = [line.tokens[0], describeUndo(edit)];
  if (!node || !describe || openBrackets(line) !== openBrackets(edit.old)) return undefined;
  const [focus, before] = [spanOfLines([line]), spanOfLines([edit.old])];
  const text = edit.old.tokens[0]?.source.slice(before.start, before.end) ?? "";
  return { kind: "edit", edit: { ...focus, text }, focus, node, describe };
}
