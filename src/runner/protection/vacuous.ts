import { type Token, textOf } from "../languages/syntax.ts";

/** Conditions whose outcome does not depend on the code under test. */

const isMark = (token: Token | undefined, marks: RegExp) => token?.kind === "mark" && marks.test(token.text);

/** Splits at the operators that are outside all brackets. */
function splitAt(tokens: Token[], operator: RegExp): Token[][] {
  const parts: Token[][] = [[]];
  let depth = 0;
  for (const token of tokens) {
    depth += isMark(token, /^[([{]$/) ? 1 : isMark(token, /^[)\]}]$/) ? -1 : 0;
    if (depth === 0 && isMark(token, operator)) parts.push([]);
    else parts.at(-1)?.push(token);
  }
  return parts;
}

function unwrap(tokens: Token[]): Token[] {
  const wrapped = isMark(tokens[0], /^\($/) && splitAt(tokens, /^\)$/)[0]?.length === tokens.length - 1;
  return wrapped ? unwrap(tokens.slice(1, -1)) : tokens;
}

/** The value of a condition, if it is plain from its text. */
export function truthOf(condition: Token[]): boolean | undefined {
  const tokens = unwrap(condition);
  for (const [operator, decisive] of [
    [/^(\|\||or)$/, true],
    [/^(&&|and)$/, false],
  ] as const) {
    const parts = splitAt(tokens, operator);
    if (parts.length === 1) continue;
    const values = parts.map(truthOf);
    return values.includes(decisive) ? decisive : values.includes(undefined) ? undefined : !decisive;
  }
  const [first, ...rest] = tokens;
  if (first?.kind === "literal" && rest.length === 0) return !/^(false|False|0|null|None|undefined|)$/.test(first.text);
  for (const [operator, same] of [
    [/^(===?|is|[<>]=)$/, true],
    [/^(!==?|[<>])$/, false],
  ] as const) {
    const [left = [], right, more] = splitAt(tokens, operator);
    if (!right || more) continue;
    if (textOf(left) === textOf(right)) return same;
    const constants = tokens.length === 3 && left[0]?.kind === "literal" && right[0]?.kind === "literal";
    if (constants && isMark(tokens[1], /^[=!]=/)) return !same;
  }
  const negated = isMark(first, /^(!|not)$/) ? truthOf(rest) : undefined;
  return negated === undefined ? undefined : !negated;
}

interface Context {
  isFixed(name: string): boolean;
  /** Whether the one operand is the condition of a failure, as in Go. */
  failsIfTrue: boolean;
}

/** Whether an assertion compares only constants, or a thing with itself. */
export function isVacuous(operands: Token[][], { isFixed, failsIfTrue }: Context): boolean {
  const [first = [], second] = operands;
  const tokens = operands.flat();
  if (tokens.length === 0) return false;
  if (tokens.every(({ kind, text }) => kind !== "word" || isFixed(text))) return true;
  if (second && operands.length === 2 && textOf(first) === textOf(second)) return true;
  return truthOf(first) === !failsIfTrue && (!second || (first.length > 1 && /^true$/i.test(textOf(second))));
}
