import { groupBy } from "../../platform/collections.ts";
import { languageOf } from "../languages/index.ts";
import type { Doc, TestFunction } from "../languages/language.ts";
import { parse } from "../languages/parser.ts";
import { type Token, textOf, tokensOutside } from "../languages/syntax.ts";
import { type Assertion, readFunction, type TestBody } from "./assertions.ts";
import { bindingsOf } from "./tables.ts";

/** A test, hook or helper of one version of a file. */
export interface ParsedFunction extends TestBody, Pick<TestFunction, "kind" | "name" | "suite"> {
  path: string;
  /** Its body and cases as text, independent of formatting. */
  code: string;
  /** Whether its body has a parse error. */
  broken: boolean;
}

export interface TestCode {
  units: ParsedFunction[];
  broken: boolean;
  /** The literals outside its tests, where tables are kept. */
  shared: string[];
}

/** Converts a doctest to a unit. Its assertions are Python's expected output, or Rust's asserting lines. */
function doctestOf(path: string, { scope, owner, examples }: Doc): ParsedFunction {
  const lex = (text: string) =>
    (text.match(/\w+|\S/g) ?? []).map(
      (text): Token => ({ kind: /^\d/.test(text) ? "literal" : /^\w/.test(text) ? "word" : "mark", text }),
    );
  const code = examples.join("\n");
  const asserting = path.endsWith(".py")
    ? /^>>>(?!.*\+SKIP).*(\n\.\.\..*)*\n(?!>>>|\.\.\.).+/gm
    : /^(?!\/\/).*\bassert\w*!.*/gm;
  const running = examples.filter((example) => !/^(```|~~~).*\b(no_run|compile_fail)\b/.test(example));
  const steps = (running.join("\n").match(asserting) ?? []).map((line) => ({
    assertion: { check: "doctest", tokens: lex(line), repeated: false, conditions: 0 },
  }));
  const name = `${owner.replace(/^\w+ /, "") || "module"} (doctest)`;
  return {
    path,
    kind: "test",
    name,
    suite: [scope],
    code,
    tokens: lex(code),
    steps,
    rows: [],
    broken: false,
  };
}

interface ReadOptions {
  /** Whether the file is source with inline tests, as against a test file. */
  inline: boolean;
  /** A cache of the bodies read in another version of the file, by their text. Most are the same in both. */
  readings?: Map<string, TestBody>;
}

/** The tests and helpers of a file. */
export async function readTestCode(
  path: string,
  text: string,
  { inline, readings = new Map() }: ReadOptions,
): Promise<TestCode> {
  const language = languageOf(path);
  if (!language) return { units: [], broken: true, shared: [] };
  return parse(language.grammar(path), text, (root) => {
    const bindings = bindingsOf(root);
    const functions = language.functions(root, { inline });
    const units = functions.map((found): ParsedFunction => {
      const { kind, name, suite, body, declared = [] } = found;
      // Do not cache a body with a loop, which may read a table that lies outside it.
      const key = body && !found.tables && !/\bfor/.test(body.text) ? `${declared}\0${body.text}` : undefined;
      const reading = (key && readings.get(key)) || readFunction(language, found, bindings);
      if (key) readings.set(key, reading);
      const code = [reading.steps.length, ...declared, ...[reading.tokens, ...reading.rows].map(textOf)].join("\n");
      return { ...reading, path, kind, name, suite, code, broken: !!body?.hasError };
    });
    const docs = inline ? (language.inline?.outline(root, text).docs ?? []) : [];
    const tests = new Set(functions.flatMap(({ kind, body }) => (kind === "test" ? body?.id : [])));
    return {
      units: [...units, ...docs.filter(({ examples }) => examples.length).map((doc) => doctestOf(path, doc))],
      broken: root.hasError,
      shared: tokensOutside(root, tests).flatMap(({ kind, text }) => (kind === "literal" ? text : [])),
    };
  });
}

/** An assertion that a test makes. If it is made through a helper, `given` is the arguments of that call. */
export type TestAssertion = Assertion & { given?: Token[] };

/** A cap on a unit's assertions, since helpers that call each other can multiply them without end. */
const MOST_ASSERTIONS = 5000;

/** Returns a function that gives a unit's assertions, with those of the helpers that it calls. */
export function assertionReader(units: ParsedFunction[]): (unit: ParsedFunction) => TestAssertion[] {
  const helpers = groupBy(
    units.filter(({ kind }) => kind !== "hook"),
    ({ name }) => name,
  );
  const known = new Map<ParsedFunction, TestAssertion[]>();
  const assertionsOf = (unit: ParsedFunction): TestAssertion[] => {
    const cached = known.get(unit);
    if (cached) return cached;
    known.set(unit, []);
    const made = unit.steps.flatMap(({ assertion, call }): TestAssertion[] => {
      const named = (helpers.get(call?.name ?? "") ?? []).filter(
        (other) =>
          other !== unit &&
          (other.kind === "helper" || /^test/i.test(other.name)) &&
          languageOf(other.path) === languageOf(unit.path),
      );
      const local = named.find(({ path }) => path === unit.path);
      const inner = (local ? [local] : named).map(assertionsOf).find(({ length }) => length > 0);
      if (!call || !inner) return assertion && !local ? [assertion] : [];
      return inner.map((each) => ({
        ...each,
        repeated: each.repeated || call.repeated,
        conditions: each.conditions + call.conditions,
        given: call.tokens,
      }));
    });
    known.set(unit, made.slice(0, MOST_ASSERTIONS));
    return known.get(unit) ?? [];
  };
  return assertionsOf;
}
