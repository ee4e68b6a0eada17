import { subtract } from "../../platform/collections.ts";
import { type Token, textOf } from "../languages/syntax.ts";
import { keyOf } from "./assertions.ts";
import { likeness, termsOf, textsOf, VOCABULARY } from "./likeness.ts";
import type { ParsedFunction, TestAssertion } from "./test-code.ts";

/** Decides whether something took the place of the assertions that a test lost. */

/** A new or edited test, with what it has that its earlier version lacked. */
export interface AddedAssertions {
  unit: ParsedFunction;
  all: TestAssertion[];
  /** New assertions that have not yet been counted in place of a lost one. */
  spare: TestAssertion[];
  /** How many assertions this test lost, which is how many spare ones it needs for itself. */
  owed: number;
  /** The assertions that it runs on new cases. */
  general: TestAssertion[];
  rows: Token[][];
  /** The values written in it, and those of them that are new. */
  values: Token[];
  newValues: Token[];
}

const PRESENCE =
  /toBeDefined|toBeTruthy|not\.toBe(Null|Undefined)|NotNone|NotN[iu]l|is not None|is_some \( \)$|\banything\b/;
const EXPECTS_ERROR = /raises|warns|throw|rejects|Error(Contains|Is|As)|EqualError/i;
const ABOUT_ERROR = /^fail|exc|err|exit|thrown|caught|message|\be\b/i;
const SIZE = /len(gth)?\b|size|count|instance|type/i;

const tokensIn = ({ tokens, given = [] }: TestAssertion) => [...tokens, ...given];
const describe = ({ check, tokens }: TestAssertion) => `${check} ${textOf(tokens)}`;
const shapeOf = ({ check, tokens }: TestAssertion) => `${check} ${textsOf(tokens, "word").join(" ")}`;

/** The values that an assertion gives or expects, without indexes. */
const valuesOf = (tokens: Token[]) =>
  textsOf(
    tokens.filter(
      (_, at) => !(tokens[at - 1]?.text === "[" && tokens[at + 1]?.text === "]" && tokens[at - 2]?.kind === "word"),
    ),
    "literal",
  ).filter((text) => !/^(nil|None|null|undefined|true|false)$/i.test(text));

/** Whether `next` is strong enough to replace `lost`. Checking that a value exists is weaker than comparing it. */
const isAsStrong = (next: TestAssertion, lost: TestAssertion) =>
  !PRESENCE.test(describe(next)) ||
  PRESENCE.test(describe(lost)) ||
  valuesOf(lost.tokens).length === 0 ||
  /\.ok|true/i.test(describe(lost));

function take(from: TestAssertion[], matches: (made: TestAssertion) => boolean): boolean {
  const at = from.findIndex(matches);
  return at >= 0 && from.splice(at, 1).length > 0;
}

export interface OtherTests {
  gains: AddedAssertions[];
  /** Whether a value is written outside the tests of the changed files, as in a shared table. */
  isShared(value: string): boolean;
}

/** Whether `values` occur among `literals`, or inside their strings. One in every five may be missing. */
function holds(literals: Token[], values: string[], isShared?: OtherTests["isShared"]): boolean {
  const isWritten = (value: string) =>
    literals.some(({ text, quoted }) => text === value || (quoted && text.includes(value)));
  const missing = [...new Set(values)].filter((value) => !isWritten(value) && !isShared?.(value));
  return missing.length <= Math.floor(values.length / 5);
}

/** A test of the base that was edited or removed. `own` is its new version. */
export interface LostAssertions {
  old: ParsedFunction;
  made: TestAssertion[];
  own: AddedAssertions | undefined;
  around: OtherTests;
}

/** Predicates for the ways a lost assertion may have been replaced, surest first. A match uses up the new assertion. */
function explanationsOf({ old, made, own, around }: LostAssertions): ((lost: TestAssertion) => boolean)[] {
  const others = around.gains.filter((gain) => gain !== own);
  const related = others.filter(({ unit }) => likeness(old, unit).part >= 0.5);
  const calls = new Set(old.steps.map(({ call }) => call?.name).filter((name) => name && !VOCABULARY.test(name)));
  const exercisesSame = ({ unit }: AddedAssertions) =>
    calls.size === 0 || unit.steps.some(({ call }) => calls.has(call?.name));
  const tables = around.gains.filter(
    (gain) => gain.general.length && (gain === own || related.includes(gain) || exercisesSame(gain)),
  );
  const shapes = new Set(made.map(shapeOf));
  const merged = [...(own ? [own] : related)].flatMap((gain) =>
    gain.spare.filter((next) => !shapes.has(shapeOf(next))).map((next) => ({ gain, next })),
  );

  const canSpare = (gain: AddedAssertions) => gain === own || gain.spare.length > gain.owed;
  const wasMoved = (each: TestAssertion) =>
    [...(own ? [own] : []), ...related.filter(canSpare)].some(({ spare }) =>
      take(spare, (next) => describe(next) === describe(each)),
    );
  const wasTabled = (each: TestAssertion) => {
    const table = tables.find(
      (gain) =>
        (!each.repeated || (gain !== own && gain.rows.length > 0)) &&
        holds(gain.values, valuesOf(each.given ?? each.tokens), around.isShared),
    );
    if (table && canSpare(table)) take(table.spare, ({ repeated }) => repeated);
    return !!table;
  };
  const wasMerged = (each: TestAssertion) => {
    const found = merged.find(({ gain, next }) => {
      if (PRESENCE.test(describe(next))) return false;
      if (gain === own && EXPECTS_ERROR.test(next.check) && ABOUT_ERROR.test(describe(each))) return true;
      const [values, theirs] = [valuesOf(each.tokens), termsOf(tokensIn(next))];
      const sameSubject = [...termsOf(tokensIn(each))].some((term) => theirs.has(term));
      if (!sameSubject) return gain === own && values.length > 0 && holds(next.tokens, values);
      const isWhole = /snapshot/i.test(describe(next)) || SIZE.test(describe(each));
      return (gain === own && isWhole) || holds([...tokensIn(next), ...gain.newValues], values);
    });
    if (found && canSpare(found.gain)) take(found.gain.spare, (next) => next === found.next);
    return !!found;
  };
  const isImplied = (each: TestAssertion) => {
    const subject = textOf(each.tokens).replace(/ is not None$/, "");
    return (
      PRESENCE.test(describe(each)) && !!own?.all.some(({ tokens }) => ` ${textOf(tokens)}`.includes(` ${subject} . `))
    );
  };
  const wasEdited = (each: TestAssertion) => !!own && take(own.spare, (next) => isAsStrong(next, each));
  const wasSplitOff = (each: TestAssertion) =>
    related.some(
      (gain) =>
        holds(gain.values, valuesOf(each.tokens), around.isShared) &&
        take(gain.spare, (next) => isAsStrong(next, each)),
    );

  return [wasMoved, isImplied, wasTabled, wasMerged, wasEdited, wasSplitOff];
}

/** The tests that lost assertions with nothing in their place. Each explanation is tried on all before the next. */
export function unreplaced(losses: LostAssertions[]): Set<ParsedFunction> {
  let open = losses.flatMap((loss) => {
    const lost = subtract(loss.made, loss.own?.all ?? [], keyOf);
    return lost.length ? { old: loss.old, lost, ways: explanationsOf(loss) } : [];
  });
  while (open[0]?.ways.length) {
    open = open
      .map(({ old, lost, ways: [explains, ...ways] }) => ({
        old,
        lost: lost.filter((each) => !explains?.(each)),
        ways,
      }))
      .filter(({ lost }) => lost.length > 0);
  }
  return new Set(open.map(({ old }) => old));
}

/** Whether a table lost cases that no other case or test took over. */
export function lostCases({ old, made, own, around }: LostAssertions): boolean {
  if (!own || made.length === 0) return false;
  const kept = new Set(own.unit.rows.map(textOf));
  const gone = [...new Map(old.rows.map((row) => [textOf(row), row]))].filter(([text]) => !kept.has(text));
  const isElsewhere = (row: Token[]) =>
    around.gains.some(
      (gain) =>
        (gain === own ? gain.spare.length > 0 : gain.all.length > 0) &&
        holds(gain === own ? gain.newValues : gain.values, valuesOf(row), around.isShared),
    );
  const tableIsElsewhere = own.unit.rows.length === 0 && own.all.some(({ repeated }) => repeated);
  return !tableIsElsewhere && gone.filter(([, row]) => !isElsewhere(row)).length > own.rows.length;
}
