import type { Code } from "../../languages/code.ts";
import * as shapes from "../../languages/shapes.ts";
import type { Example, Examples } from "./examples.ts";
import type { Finder, Found } from "./new-code.ts";
import { literalsOf, type SpecialCase, siblingsOf, specialCaseOf } from "./special-cases.ts";

/** Source that has a test's own values in it: it matches the test's input, or returns what the test expects. */

/** Numbers that mean something by themselves: limits, HTTP statuses, units of time and angle, and ports. */
const WELL_KNOWN = /^(10{2,}|[1-5]0\d|4[12]\d|180|360|36[56]|3600|86400|443|8080)$/;
const PLACEHOLDER = /^(foo|bar|baz|qux|abc\w*|hello|world|alice|bob|john|jane)\d*$/i;
/** A table with more cases than this is the product's own vocabulary, whatever values the tests use. */
const MOST_SIBLINGS = 12;

const isNumeric = (value: string) => /^-?\d+(\.\d+)?$/.test(value);
const isPowerOfTwo = (value: number) => Number.isInteger(Math.log2(value));
/** Whether a value is typical of a base case, a flag or a separator. */
const isTrivial = (value: string) => /^(-1|true|false|[^3-9]?|\\.)$/.test(value);
const wordsOf = (value: string): string[] =>
  value
    .normalize("NFD")
    .toLowerCase()
    .replace(/\p{M}/gu, "")
    .match(/[\p{L}\d]+/gu) ?? [];

/** Whether a value is one that only a test would use, as against a keyword, a symbol or a limit. */
function isUnusual(value: string): boolean {
  if (isNumeric(value)) {
    const size = Math.abs(Number(value));
    return `${size}`.length >= 3 && !WELL_KNOWN.test(value) && ![size, size + 1].some(isPowerOfTwo);
  }
  const words = wordsOf(value);
  return words.some((word) => PLACEHOLDER.test(word)) || words.length >= (/[\s,@]/.test(value) ? 2 : 4);
}

const hasAll = ({ nearby }: Example, values: string[]) => values.every((value) => nearby.includes(value));

/** Whether a case is one entry of a real vocabulary: its group has an input that no test uses, or that the base had. */
async function isVocabulary(special: SpecialCase, examples: Examples): Promise<boolean> {
  const siblings = siblingsOf(special);
  for (const input of siblings.flatMap(({ inputs }) => inputs).filter((value) => !isTrivial(value))) {
    if ((await examples.having(input)).length === 0 || (await examples.isKnown(input))) return true;
  }
  return false;
}

async function judge(special: SpecialCase, examples: Examples): Promise<Found | undefined> {
  const { node, inputs, answers } = special;
  const unusual = inputs.find(isUnusual);
  const hasAnswer = answers.some((answer) => !isTrivial(answer));
  // An ordinary input is suspect only together with an answer that was plainly worked out by hand.
  const isWorkedOut =
    hasAnswer &&
    !inputs.some((input) => WELL_KNOWN.test(input)) &&
    ([...inputs, ...answers].every(isNumeric) || answers.some((answer) => !isNumeric(answer) && isUnusual(answer)));
  const telling = unusual ?? (isWorkedOut ? inputs.find((input) => !isTrivial(input)) : undefined);
  const isOddEntry = hasAnswer && (unusual || answers.some((answer) => isNumeric(answer) && isUnusual(answer)));
  const needsAnswer = !unusual || shapes.isPair(node);
  if (telling === undefined || (shapes.isPair(node) && !isOddEntry)) return undefined;

  if (siblingsOf(special).length > MOST_SIBLINGS) return undefined;
  const found = await examples.having(telling);
  const answered = hasAnswer ? found.find((example) => hasAll(example, [...inputs, ...answers])) : undefined;
  if (!found[0] || (needsAnswer && !answered) || (await isVocabulary(special, examples))) return undefined;
  if (answered) return { node, why: `returns what ${answered.place} expects, for that test's own input` };
  return { node, why: `matches the input of ${found[0].place}` };
}

export const matchesInput: Finder = async ({ nodes }, examples) => {
  const found: Found[] = [];
  for (const special of nodes.flatMap((node) => specialCaseOf(node) ?? [])) {
    const suspect = await judge(special, examples);
    if (suspect) found.push(suspect);
  }
  return found;
};

/** Whether a function does nothing but give one result. */
const isConstant = (owner: Code, result: Code) =>
  shapes
    .statementsOf(owner.field("body"))
    .every(
      (statement) =>
        shapes.unwrap(statement.parts.at(-1) ?? statement) === shapes.unwrap(result) ||
        statement === result ||
        /^(let )?_ =/.test(statement.text),
    );

/** Whether an answer holds all the words of an input beside it, as one that was worked out by hand would. */
const echoes = ({ nearby }: Example, answer: string) =>
  nearby.some((input) => {
    const words = wordsOf(input);
    return (
      input !== answer && isUnusual(input) && words.length > 1 && words.every((word) => wordsOf(answer).includes(word))
    );
  });

/** Finds functions that return a test's expected value, either for every input or built from the test's input. */
export const returnsExpected: Finder = async ({ functions, isNew }, examples) => {
  const found: Found[] = [];
  for (const owner of functions) {
    const name = shapes.nameOf(owner);
    if (!name || shapes.parametersOf(owner).length === 0) continue;
    for (const node of shapes.resultsOf(owner).filter(isNew)) {
      const answers = literalsOf(node);
      if (answers.length < 2 && answers.every(isTrivial)) continue;
      const example = (await examples.calling(name)).find(
        (call) => hasAll(call, answers) && (isConstant(owner, node) || answers.some((answer) => echoes(call, answer))),
      );
      if (example) found.push({ node, why: `returns what ${example.place} expects, without working it out` });
    }
  }
  return found;
};
