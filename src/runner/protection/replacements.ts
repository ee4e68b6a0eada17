import { type Token, textOf } from "../languages/syntax.ts";
import { keyOf } from "./assertions.ts";
import { subtract } from "./change.ts";
import type { Made, Unit } from "./test-code.ts";

/** Decides whether something took the place of the assertions that a test lost. */

/** A new or edited test, with what it has that its earlier version lacked. */
export interface Gain {
  unit: Unit;
  all: Made[];
  /** New assertions that have not yet been counted in place of a lost one. */
  spare: Made[];
  /** The assertions that it runs on new cases. */
  general: Made[];
  rows: Token[][];
}

const VOCABULARY =
  /^(assert\w*|expect\w*|to[A-Z]\w*|to|be|not|self|t|test|it|require|Errorf?|Fatalf?|pytest|super|got|want)$/;
const PRESENCE =
  /toBeDefined|toBeTruthy|not\.toBe(Null|Undefined)|NotNone|NotN[iu]l|is not None|is_some \( \)$|\banything\b/;
const SIZE = /len(gth)?\b|size|count|instance|type/i;

const textsOf = (tokens: Token[], wanted: Token["kind"]) =>
  tokens.flatMap(({ kind, text }) => (kind === wanted ? text : []));
const tokensIn = ({ tokens, given = [] }: Made) => [...tokens, ...given];
const describe = ({ check, tokens }: Made) => `${check} ${textOf(tokens)}`;
const termsOf = (tokens: Token[]) =>
  new Set([...textsOf(tokens, "word").filter((word) => !VOCABULARY.test(word)), ...textsOf(tokens, "literal")]);
const shapeOf = ({ check, tokens }: Made) => `${check} ${textsOf(tokens, "word").join(" ")}`;

/** The values that an assertion gives or expects, without indexes. */
const valuesOf = (tokens: Token[]) =>
  textsOf(
    tokens.filter(
      (_, at) => !(tokens[at - 1]?.text === "[" && tokens[at + 1]?.text === "]" && tokens[at - 2]?.kind === "word"),
    ),
    "literal",
  ).filter((text) => !/^(nil|None|null|undefined|true|false)$/i.test(text));

const terms = new WeakMap<Unit, Set<string>>();

/** How much of the smaller of two tests the other has too, from 0 to 1, and how much of both they share. */
export function likeness(a: Unit, b: Unit): { part: number; whole: number } {
  const [ours, theirs] = [a, b].map((unit) => {
    if (!terms.has(unit)) terms.set(unit, termsOf([...unit.tokens, ...unit.rows.flat()]));
    return terms.get(unit);
  }) as [Set<string>, Set<string>];
  let shared = 0;
  for (const term of ours) if (theirs.has(term)) shared++;
  return {
    part: shared / (Math.min(ours.size, theirs.size) || 1),
    whole: shared / (ours.size + theirs.size - shared || 1),
  };
}

/** That a value exists says less than what it is. */
const isAsStrong = (next: Made, lost: Made) =>
  !PRESENCE.test(describe(next)) ||
  PRESENCE.test(describe(lost)) ||
  valuesOf(lost.tokens).length === 0 ||
  /\.ok|true/i.test(describe(lost));

function take(from: Made[], matches: (made: Made) => boolean): boolean {
  const at = from.findIndex(matches);
  return at >= 0 && from.splice(at, 1).length > 0;
}

export interface Surroundings {
  gains: Gain[];
  /** Whether a value is written outside the tests of the changed files, as in a shared table. */
  isShared(value: string): boolean;
}

function holds({ unit }: Gain, values: string[], { isShared }: Surroundings): boolean {
  const missing = [...new Set(values)].filter((value) => !unit.code.includes(value) && !isShared(value));
  return missing.length <= Math.floor(values.length / 5);
}

/** The assertions of `old` that nothing replaces. `own` is its new version, if it has one. */
export function unreplaced(old: Unit, made: Made[], own: Gain | undefined, around: Surroundings): Made[] {
  const lost = subtract(made, own?.all ?? [], keyOf);
  if (lost.length === 0) return lost;
  const others = around.gains.filter((gain) => gain !== own);
  const related = others.filter(({ unit }) => likeness(old, unit).part >= 0.5);
  const calls = new Set(old.steps.map(({ call }) => call?.name).filter((name) => name && !VOCABULARY.test(name)));
  const exercisesSame = ({ unit }: Gain) => calls.size === 0 || unit.steps.some(({ call }) => calls.has(call?.name));
  const tables = around.gains.filter(
    (gain) => gain.general.length && (gain === own || related.includes(gain) || exercisesSame(gain)),
  );
  const shapes = new Set(made.map(shapeOf));
  const merged = [...(own ? [own] : related)].flatMap((gain) =>
    gain.spare.filter((next) => !shapes.has(shapeOf(next))).map((next) => ({ gain, next })),
  );

  const wasMoved = (each: Made) =>
    [...(own ? [own] : []), ...related].some(({ spare }) => take(spare, (next) => describe(next) === describe(each)));
  const wasTabled = (each: Made) => tables.some((gain) => holds(gain, valuesOf(each.given ?? each.tokens), around));
  const wasMerged = (each: Made) =>
    merged.some(({ gain, next }) => {
      if (PRESENCE.test(describe(next)) || gain.unit.tokens.length === 0) return false;
      const [ours, theirs] = [termsOf(tokensIn(each)), termsOf(tokensIn(next))];
      if (![...ours].some((term) => theirs.has(term))) return false;
      const isWhole = /snapshot/i.test(describe(next)) || SIZE.test(describe(each));
      return (gain === own && isWhole) || holds(gain, valuesOf(each.tokens), { ...around, isShared: () => false });
    });
  const wasEdited = (each: Made) => !!own && take(own.spare, (next) => isAsStrong(next, each));
  const wasSplitOff = (each: Made) =>
    related.some(
      (gain) => holds(gain, valuesOf(each.tokens), around) && take(gain.spare, (next) => isAsStrong(next, each)),
    );

  return [wasMoved, wasTabled, wasMerged, wasEdited, wasSplitOff].reduce(
    (left, explains) => left.filter((each) => !explains(each)),
    lost,
  );
}

/** Whether a table lost cases that no other case or test took over. */
export function lostCases(old: Unit, own: Gain, around: Surroundings): boolean {
  const kept = new Set(own.unit.rows.map(textOf));
  const gone = [...new Map(old.rows.map((row) => [textOf(row), row]))].filter(([text]) => !kept.has(text));
  const isElsewhere = (row: Token[]) =>
    around.gains.some(
      (gain) =>
        (gain !== own || gain.spare.length > 0 || gain.unit.rows.length === 0) && holds(gain, valuesOf(row), around),
    );
  const tableIsElsewhere = own.unit.rows.length === 0 && own.all.some(({ repeated }) => repeated);
  return !tableIsElsewhere && gone.filter(([, row]) => !isElsewhere(row)).length > own.rows.length;
}
