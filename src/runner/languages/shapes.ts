import type { Code } from "./code.ts";

/** Helpers for the constructs that the six grammars share, though each names its node types differently. */

const is = (pattern: RegExp) => (node: Code | undefined) => !!node?.named && pattern.test(node.type);

export const isFunction = is(
  /^((generator_)?function_(declaration|definition|expression|item)|generator_function|arrow_function|(method|(compact_)?constructor)_(definition|declaration)|func_literal|lambda|(lambda|closure)_expression)$/,
);
export const isBlock = is(
  /^(program|module|source_file|(statement_|switch_|match_)?block|statement_list|(class|constructor|enum|interface|switch)_body|declaration_list)$/,
);
export const isCall = is(
  /^(call|call_expression|method_invocation|macro_invocation|(new|object_creation)_expression)$/,
);
export const isBinary = is(/^(binary_expression|(binary|boolean|comparison)_operator)$/);
export const isAssignment = is(
  /^((augmented_)?assignment(_expression|_statement)?|compound_assignment_expr|update_expression|(inc|dec)_statement)$/,
);
/** A declaration that gives a name its first value. */
export const isBinding = is(
  /^(variable_declarator|assignment|short_var_declaration|(var|const)_spec|let_declaration|(const|static)_item|(public_)?field_definition)$/,
);
export const isReturn = is(/^return_(statement|expression)$/);
export const isThrow = is(/^(throw|raise)_statement$/);
export const isIf = is(/^(if_(statement|expression)|elif_clause)$/);
export const isLoop = is(/^((for|for_in|enhanced_for)_statement|for_expression)$/);
export const isNumber = is(/^(number|integer|float|(\w*integer|int|float|\w*floating_point)_literal)$/);
export const isBoolean = is(/^(true|false|boolean_literal)$/);
export const isPair = is(/^(pair|keyed_element)$/);
export const isList = is(/^(array|list|tuple|set|array_expression|array_initializer)$/);
/** Syntax around one expression that changes nothing about its value. */
const isWrapper = is(/^((parenthesized|as|satisfies|non_null)_expression|expression_list|literal_element)$/);

export function unwrap(node: Code): Code {
  const [only, other] = node.parts;
  return isWrapper(node) && only && !other && node.children.at(-1)?.type !== "," ? unwrap(only) : node;
}

export const ownerOf = (node: Code) => node.ancestors().find(isFunction);
export const boundName = (binding: Code) => binding.field("name", "left", "pattern", "property", "key");
export const boundValue = (binding: Code) => binding.field("value", "right");
export const operatorOf = (node: Code) => node.field("operator", "operators");
export const argumentsOf = (call: Code) => call.field("arguments")?.parts ?? [];

/** A function's own name, or that of the variable or property that holds it. */
export const nameOf = (owner: Code) =>
  (owner.field("name") ?? (owner.parent && boundName(owner.parent)))?.text.match(/\w+$/)?.[0] ?? "";

/** The names of a function's parameters, without its receiver. */
export const parametersOf = (owner: Code) =>
  (owner.field("parameters", "parameter")?.tokens() ?? [])
    .filter(({ type, text }) => /^(shorthand\w*)?identifier(_pattern)?$/.test(type) && !/^(self|cls)$/.test(text))
    .map(({ text }) => text);

/** What a call calls, as written: `log.info`, or `println`. */
export function calleeOf(call: Code): string {
  const end = (call.field("name") ?? call.field("function", "macro", "constructor", "type"))?.end;
  return call.source.slice(call.start, end ?? call.start).replace(/^new\b|\s/g, "");
}

/** The value that a method is called on. */
export const receiverOf = (call: Code) =>
  call.field("object") ?? call.field("function")?.field("object", "operand", "value");

/** What decides whether a branch or a loop's body runs. */
export function conditionOf(node: Code): Code | undefined {
  if (node.type === "conditional_expression") return node.parts[1];
  if (node.type === "if_clause") return node.parts[0];
  const condition = node.type === "do_statement" ? undefined : node.field("condition");
  if (condition?.type === "empty_statement" || condition?.named === false) return undefined;
  return condition && unwrap(condition.type === "expression_statement" ? (condition.parts[0] ?? condition) : condition);
}

/** The statements of a block. A lone statement in place of a block gives a list of one. */
export const statementsOf = (body: Code | undefined): Code[] =>
  body && isBlock(body)
    ? body.parts.flatMap((part) => (part.type === "statement_list" ? part.parts : part))
    : body
      ? [body]
      : [];

/** The tail expressions that give a Rust block, `if` or `match` its value. */
function lastValuesOf(node: Code | undefined): Code[] {
  if (!node || isReturn(node) || /declaration|_item$/.test(node.type) || node.text.endsWith(";")) return [];
  if (/^(block|else_clause|expression_statement|unsafe_block)$/.test(node.type)) return lastValuesOf(node.parts.at(-1));
  if (node.type === "if_expression")
    return ["consequence", "alternative"].flatMap((role) => lastValuesOf(node.field(role)));
  if (node.type !== "match_expression") return node.type === "loop_expression" ? [] : [node];
  return (node.field("body")?.parts ?? []).flatMap((arm) => lastValuesOf(arm.field("value")));
}

/** The expressions that a function returns. */
export function resultsOf(owner: Code): Code[] {
  const body = owner.field("body");
  if (!body) return [];
  const returned = body.walk((node) => !isFunction(node)).flatMap((node) => (isReturn(node) && node.parts[0]) || []);
  if (owner.type === "function_item") return [...returned, ...(owner.field("return_type") ? lastValuesOf(body) : [])];
  return isBlock(body) ? returned : [body];
}

/** A literal's value as normalised text, to compare with a test's. Handles a minus sign and wrappers like `Some(…)`. */
export function literalOf(given: Code | undefined): string | undefined {
  const node = given && unwrap(given);
  if (!node) return undefined;
  if (node.isString) return node.stringValue;
  if (isNumber(node)) return numberOf(node.text);
  if (isBoolean(node)) return node.text.toLowerCase();
  if (/^unary_/.test(node.type) && node.text.startsWith("-") && isNumber(node.parts[0])) return numberOf(node.text);
  // Go returns its error beside the value.
  if (node.type === "expression_list" && node.parts.at(-1)?.text === "nil") return literalOf(node.parts[0]);
  if (!isCall(node)) return undefined;
  if (/^(Some|Ok|String::from|Cow::Borrowed|Optional\.of)$/.test(calleeOf(node)))
    return literalOf(argumentsOf(node)[0]);
  return /\.(to_string|to_owned|into)$/.test(calleeOf(node)) ? literalOf(receiverOf(node)) : undefined;
}

export const numberOf = (text: string) =>
  String(Number(text.replaceAll("_", "").replace(/(?<!^0x.*)([lfdn]|[iuf](8|16|32|64|128|size))$/i, "")));
