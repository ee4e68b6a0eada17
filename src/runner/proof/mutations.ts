import { groupBy, memoized } from "../../platform/collections.ts";
import type { Code, CodeSyntax } from "../languages/code.ts";
import * as shapes from "../languages/shapes.ts";
import type { Edit, Span } from "../languages/syntax.ts";

/** Generates the possible mutations of one syntax node. */

/** The kinds of mutation, in order of how much of a new line's behaviour each takes away. */
export const KINDS = [
  "guard",
  "edit",
  "branch",
  "statement",
  "result",
  "operand",
  "operator",
  "constant",
  "argument",
  "value",
  "call",
  "loop",
  "body",
] as const;

export interface Mutation {
  kind: (typeof KINDS)[number];
  edit: Edit;
  /** The code whose effect it takes away. */
  focus: Span;
  /** A part of `focus` that stays in effect. */
  kept?: Span;
  node: Code;
  /** Describes the mutant, given a place such as "on line 3". It quotes no source, which may not leave the machine. */
  describe(place: string): string;
}

type Mutator = (node: Code, syntax: CodeSyntax) => (Omit<Mutation, "node"> | false | undefined)[];

const span = (from: Span, to: Span): Span => ({ start: from.start, end: to.end });

const branch: Mutator = (node, { spelling }) => {
  const condition = shapes.conditionOf(node);
  if (!condition || condition.type === "let_chain" || shapes.isBoolean(condition)) return [];
  const [pattern, value] = [condition.field("pattern"), condition.field("value")];
  const never =
    condition.type === "let_condition"
      ? `let (${pattern?.text}, true) = (${value?.text}, false)`
      : `(${condition.text}) ${spelling.and} ${spelling.false}`;
  const describe = (place: string) => `the check ${place} is never true`;
  return [{ kind: "branch", edit: condition.replacedBy(never), focus: condition, describe }];
};

const tokensByText = memoized((scope: Code) => groupBy(scope.tokens(), ({ text }) => text));

/** Whether a Python statement first assigns a name. Dropping it would crash any use, whatever the tests assert. */
function declares(statement: Code): boolean {
  const [first] = statement.parts;
  const target = first?.type === "assignment" ? first.field("left") : undefined;
  if (!target || /^(attribute|subscript)$/.test(target.type)) return false;
  const scope = shapes.ownerOf(statement) ?? statement.ancestors().at(-1);
  return !scope || (tokensByText(scope).get(target.text)?.[0]?.start ?? target.start) >= target.start;
}

const DROPPABLE = /^(expression|assignment|inc|dec|defer|go|send|throw|raise|break|continue|delete)_statement$/;

const statement: Mutator = (node, syntax) => {
  const inHeader = /^(initializer|update|condition|communication)$/.test(node.role ?? "");
  const edit = () => node.replacedBy(syntax.skip(node));
  if (shapes.isLoop(node) && node.parent?.type !== "labeled_statement") {
    const focus = { start: node.start, end: node.field("body")?.start ?? node.end };
    return [{ kind: "loop", edit: edit(), focus, describe: (place) => `the loop ${place} never runs` }];
  }
  const isLast = () => shapes.statementsOf(shapes.ownerOf(node)?.field("body")).at(-1) === node;
  if (inHeader || !(DROPPABLE.test(node.type) || (node.type === "return_statement" && !node.parts[0] && !isLast())))
    return [];
  const [first] = node.type === "expression_statement" ? node.parts : [];
  // Rust's `if` and `match` are expressions, and have mutants of their own.
  if (first && (/^(if|match|while|for|loop|unsafe|block|string|ellipsis)/.test(first.type) || declares(node)))
    return [];
  if (/^super\s*\((?!\)\.)/.test(node.text) || (shapes.isReturn(first) && first?.parts[0])) return [];
  const describe = (place: string) => `the statement ${place} is left out`;
  return [{ kind: "statement", edit: edit(), focus: node, describe }];
};

const NOTHING =
  /^((null|undefined|nil|None|false|False|0|""|\[ \]|\{ \}|[\w .]+ \{ \}|Ok \( \( \) \)|Default :: default \( \)|Self)( , |$))+$/;

const results: Mutator = (owner, syntax) => {
  const body = shapes.isFunction(owner) ? owner.field("body") : undefined;
  if (!body) return [];
  const emptied = shapes.statementsOf(body).some(({ text }) => !/^(pass|\.\.\.)$/.test(text)) && shapes.isBlock(body);
  const edit = emptied ? syntax.emptyBody(owner, body) : undefined;
  const header = { start: owner.start, end: body.start };
  return [
    edit && { kind: "body", edit, focus: header, describe: (place) => `the function ${place} does nothing` },
    ...shapes.resultsOf(owner).map((result): ReturnType<Mutator>[number] => {
      const isPlain = NOTHING.test(result.phrase) || shapes.isBoolean(shapes.unwrap(result));
      const edit = isPlain ? undefined : syntax.emptyResult(result, owner);
      return (
        edit && { kind: "result", edit, focus: result, describe: (place) => `the value returned ${place} is empty` }
      );
    }),
  ];
};

const operands: Mutator = (node, { spelling }) => {
  const [left, operator, right] = [node.field("left"), shapes.operatorOf(node), node.field("right")];
  if (!shapes.isBinary(node) || !left || !operator || !right) return [];
  if (operator.text === "??") {
    const describe = (place: string) => `the fallback ${place} is left out`;
    return [{ kind: "operand", edit: node.replacedBy(left.text), focus: span(operator, right), describe }];
  }
  if (![spelling.and, spelling.or].includes(operator.text)) return [];
  const neutral =
    operator.text === spelling.and ? `${spelling.true} ${spelling.or}` : `${spelling.false} ${spelling.and}`;
  const ignoring = (side: Code, focus: Span, which: string): Omit<Mutation, "node"> => ({
    kind: "operand",
    edit: side.replacedBy(`(${neutral} (${side.text}))`),
    focus,
    describe: (place) => `what comes ${which} \`${operator.text}\` ${place} is ignored`,
  });
  return [ignoring(right, span(operator, right), "after"), ignoring(left, span(left, operator), "before")];
};

const OPPOSITES = ["+ -", "* /", "== !=", "=== !==", "< >=", "> <=", "&& ||", "and or", "+= -=", "<< >>", "& |"];
const SWAPS = new Map([
  ...OPPOSITES.map((pair) => pair.split(" ") as [string, string]).flatMap(([a, b]) => [
    [a, b] as const,
    [b, a] as const,
  ]),
  ...Object.entries({ "%": "*", "//": "*", in: "not in", "not in": "in", is: "is not", "is not": "is" }),
]);

/** An operator swapped for its opposite. */
function swapOf(node: Code): Omit<Mutation, "node"> | undefined {
  const operator = shapes.isBinary(node) || shapes.isAssignment(node) ? shapes.operatorOf(node) : undefined;
  const from = operator?.phrase ?? "";
  const to = SWAPS.get(from);
  const joinsText = /^[+%]/.test(from) && node.walk().some(({ isString }) => isString);
  if (!operator || !to || joinsText || (from === "in" && node.type !== "comparison_operator")) return undefined;
  return {
    kind: "operator",
    edit: operator.replacedBy(to),
    focus: operator,
    describe: (place) => `\`${from}\` ${place} is \`${to}\``,
  };
}

const operators: Mutator = (node) => {
  const [sign] = /^(unary_expression|not_operator)$/.test(node.type) ? node.children : [];
  if (!sign || !/^(!|not)$/.test(sign.text)) return [swapOf(node)];
  return [
    {
      kind: "operator",
      edit: sign.replacedBy(""),
      focus: sign,
      describe: (place) => `the negation ${place} is left out`,
    },
  ];
};

function otherValue(node: Code, { spelling }: CodeSyntax): [text: string, noun: string, change: string] | undefined {
  if (node.role === "key") return undefined;
  if (shapes.isBoolean(node))
    return [node.text === spelling.true ? spelling.false : spelling.true, "flag", "is flipped"];
  if (shapes.isNumber(node)) {
    const pattern = node.ancestors().some(({ type }) => /^(match|case)_pattern$/.test(type));
    // One negative number often means the same as another (no limit), so step towards zero.
    const step = node.sibling(-1)?.text === "-" && node.position === 1 && !node.sibling(1) ? "-" : "+";
    return [pattern ? `${node.text}1` : `(${node.text} ${step} 1)`, "number", "is changed"];
  }
  if (node.type === "regex") return ["/(?!)/", "pattern", "matches nothing"];
  if (!node.isString || node.role === "source") return undefined;
  const [, bytes = ""] = /^r?(b)/i.exec(node.text) ?? [];
  const isCharacter = /^(char|rune)/.test(node.type);
  return [isCharacter ? `${bytes}'${node.text.includes("~") ? "^" : "~"}'` : `${bytes}"mutant"`, "text", "is changed"];
}

const constant: Mutator = (node, syntax) => {
  const [text, noun, change] = otherValue(node, syntax) ?? [];
  const loads = node.parent?.parent && /^(require|import)$/.test(shapes.calleeOf(node.parent.parent));
  if (text === undefined || loads || node.parent?.type === "expression_statement") return [];
  return [
    {
      kind: "constant",
      edit: node.replacedBy(text),
      focus: node,
      describe: (place) => `the ${noun} ${place} ${change}`,
    },
  ];
};

const value: Mutator = (binding, syntax) => {
  const bound = shapes.isBinding(binding) ? shapes.boundValue(binding) : undefined;
  if (
    !bound ||
    shapes.isFunction(bound) ||
    NOTHING.test(bound.phrase) ||
    /^(await )?(require|import)\(/.test(bound.text)
  )
    return [];
  const edit = syntax.emptyValue?.(bound, binding);
  return [edit && { kind: "value", edit, focus: bound, describe: (place) => `the value assigned ${place} is empty` }];
};

/** Replaces an argument or element with `undefined` or `None`, in languages where no compiler would object. */
const argument: Mutator = (node, { spelling: { nothing } }) => {
  const { parent, role } = node;
  if (!nothing || !parent || !node.named || shapes.isFunction(node) || NOTHING.test(node.text)) return [];
  const isNamed = role === "value" && (shapes.isPair(parent) || parent.type === "keyword_argument");
  const isListed = (parent.role === "arguments" || shapes.isList(parent)) && node.type !== "keyword_argument";
  if (!isNamed && !isListed) return [];
  const describe = (place: string) => `a value passed ${place} is \`${nothing}\``;
  return [{ kind: "argument", edit: node.replacedBy(nothing), focus: isNamed ? parent : node, describe }];
};

/** Replaces a call with its receiver or an argument: `x.trim()` and `clean(x)` become `x`. */
const call: Mutator = (node) => {
  if (!shapes.isCall(node) || node.parent?.type === "expression_statement") return [];
  const describe = (place: string) => `a call ${place} is left out`;
  return [shapes.receiverOf(node), ...shapes.argumentsOf(node)].map(
    (kept) =>
      kept && {
        kind: "call",
        edit: node.replacedBy(shapes.isBinary(kept) ? `(${kept.text})` : kept.text),
        focus: node,
        kept,
        describe,
      },
  );
};

const MUTATORS = [branch, statement, results, operands, operators, constant, argument, value, call];

export const mutationsOf = (node: Code, syntax: CodeSyntax): Mutation[] =>
  MUTATORS.flatMap((mutate) => mutate(node, syntax)).flatMap((found) => (found ? { ...found, node } : []));
