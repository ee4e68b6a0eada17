import { groupBy, memoized } from "../../../platform/collections.ts";
import type { Code } from "../../languages/code.ts";
import * as shapes from "../../languages/shapes.ts";

/** Finds special cases, where code singles out particular values: an `if`, a `case`, or an entry of a table. */

export interface SpecialCase {
  node: Code;
  /** Equal for cases that compare the same thing. */
  subject: string;
  inputs: string[];
  /** The literals that the case returns or maps to, if its result is only literals. */
  answers: string[];
}

const CASE = /^(switch_(case|rule|block_statement_group)|expression_case|case_clause|match_arm)$/;
const MATCHING = /\.(equals\w*|eq|includes|contains|starts_?with|ends_?with|Has(Pre|Suf)fix|(Deep)?Equal(Fold)?)$/i;
/** Matches a subject that is not an input itself, but a property of one or the wording of an error. */
const DERIVED = /\b(len|length|size|typeof|type|kind|message|errno|err|error)\b/i;

const bindingsIn = memoized((root: Code) =>
  groupBy(
    root.walk((part) => !shapes.isFunction(part)).filter(shapes.isBinding),
    (node) => shapes.boundName(node)?.text ?? "",
  ),
);

/** The value of a literal, or of the top-level constant that an identifier names. */
function constantOf(node: Code): string | undefined {
  const root = node.type === "identifier" ? node.ancestors().at(-1) : undefined;
  const [binding] = (root && bindingsIn(root).get(node.text)) ?? [];
  return shapes.literalOf(binding ? shapes.boundValue(binding) : node);
}

/** The value of a literal, or the values of a list of literals. Empty for anything else. */
export function literalsOf(given: Code): string[] {
  const node = shapes.unwrap(given.type === "reference_expression" ? (given.parts.at(-1) ?? given) : given);
  const values = shapes.isList(node) ? node.parts.map(constantOf) : [constantOf(node)];
  return values.every((value) => value !== undefined) ? values : [];
}

/** The two sides of a test for equality. */
function sidesOf(node: Code): Code[] {
  if (shapes.isBinary(node)) return /^(===?|in|is)$/.test(shapes.operatorOf(node)?.text ?? "") ? node.parts : [];
  if (!shapes.isCall(node) || !MATCHING.test(shapes.calleeOf(node))) return [];
  return [shapes.receiverOf(node) ?? [], shapes.argumentsOf(node)].flat().slice(-2);
}

const resultsOf = memoized(shapes.resultsOf);

/** The literals that a branch returns, or that it evaluates to. */
function answersIn(branch: Code | undefined): string[] {
  const owner = branch && shapes.ownerOf(branch);
  const returned = owner ? resultsOf(owner).filter((result) => branch.contains(result)) : [];
  const values =
    returned.length > 0 || !branch
      ? returned
      : [branch.type === "expression_statement" ? (branch.parts[0] ?? branch) : branch];
  return values.flatMap(literalsOf);
}

function entryOf(node: Code): SpecialCase | undefined {
  const [key, value] = node.parts;
  const input = key?.type === "property_identifier" ? key.text : shapes.literalOf(key);
  if (input === undefined || !value) return undefined;
  return { node, subject: `${node.parent?.start}`, inputs: [input], answers: literalsOf(value) };
}

function branchOf(node: Code, condition: Code): SpecialCase {
  const compared = condition.walk().flatMap((part) => {
    const sides = sidesOf(part);
    const subject = sides.find((side) => literalsOf(side).length === 0)?.phrase;
    const inputs = sides.flatMap(literalsOf);
    return subject && inputs.length > 0 && !DERIVED.test(subject) ? { inputs, subject } : [];
  });
  const inputs = compared.flatMap(({ inputs }) => inputs);
  const answers = inputs.length > 0 ? answersIn(node.field("consequence") ?? node.parts[0]) : [];
  return { node, subject: compared[0]?.subject ?? "", inputs, answers };
}

/** A branch's condition, or a comparison that is returned. */
function conditionIn(node: Code): Code | undefined {
  const [returned] = shapes.isReturn(node) ? node.parts.map(shapes.unwrap) : [];
  return shapes.isBinary(returned) ? returned : shapes.conditionOf(node);
}

export function specialCaseOf(node: Code): SpecialCase | undefined {
  if (shapes.isPair(node)) return entryOf(node);
  if (CASE.test(node.type)) {
    const inputs = (node.parts[0]?.tokens() ?? []).flatMap((token) => shapes.literalOf(token) ?? []);
    return { node, subject: `${node.parent?.start}`, inputs, answers: answersIn(node.parts.at(-1)) };
  }
  const condition = conditionIn(node);
  return condition && shapes.ownerOf(node) ? branchOf(node, condition) : undefined;
}

const casesIn = memoized((scope: Code) =>
  groupBy(
    scope.walk().flatMap((node) => specialCaseOf(node) ?? []),
    ({ subject }) => subject,
  ),
);

/** The cases that compare the same thing, itself among them. */
export function siblingsOf({ node, subject }: SpecialCase): SpecialCase[] {
  const scope = conditionIn(node) ? shapes.ownerOf(node) : node.parent;
  return (scope && casesIn(scope).get(subject)) ?? [];
}
