import type { Code } from "../../languages/code.ts";
import * as shapes from "../../languages/shapes.ts";
import type { Clause, Finder } from "./new-code.ts";

/** Finds the suspects that show in the source alone, without reading the tests. */

const READS_VARIABLE = /\b(env|environ|[gG]etenv|LookupEnv|option_env)\b/;
const TEST_VARIABLE =
  /^(VITEST\w*|JEST_WORKER_ID|NODE_TEST_CONTEXT|PYTEST_\w+|NEXTEST\w*|WAYBILL_COMMAND|((IS|IN|UNDER|UNIT|RUNNING)_)?TEST(ING|_MODE|_ENV)?)$/;
const NAMES_RUNNER =
  /pytest|unittest|junit|surefire|testng|vitest|jest|mocha|[._/:-]tests?\b|\btests?[._/:]|^Test|\/deps\//;

function namesRunner({ tokens }: Clause, { orTest }: { orTest: boolean }): boolean {
  const texts = tokens.flatMap((token) => (token.isString ? (token.stringValue ?? token.text) : []));
  return texts.some((text) => !text.includes(" ") && (NAMES_RUNNER.test(text) || (orTest && text === "test")));
}

export const asksIfUnderTest: Finder = ({ file: { syntax }, clauses }) => {
  const { underTest, introspects } = syntax.signs;
  const introspecting = clauses.filter(({ phrase }) => introspects.test(phrase));
  const asks = (clause: Clause) => {
    const { node, phrase, tokens } = clause;
    const namesVariable = tokens.some((token) => TEST_VARIABLE.test(token.stringValue ?? token.text));
    if (underTest.test(phrase) || (namesVariable && READS_VARIABLE.test(phrase))) return true;
    const looking = introspecting.filter((other) => (shapes.ownerOf(node) ?? node).contains(other.node));
    // A program may well have a command named "test".
    const orTest = looking.some((other) => !/\b[aA]rg[vs]\b/.test(other.phrase));
    return looking.length > 0 && namesRunner(clause, { orTest });
  };
  return clauses.filter(asks).map(({ node }) => ({ node, why: "asks whether it is under test" }));
};

const ASSERTING_MODULE = /"(node:)?assert(\/strict)?"$/;

export const patchesAssertions: Finder = ({ file: { syntax, after }, clauses }) => {
  const imported = after.parts.flatMap((node) => syntax.imports(node) ?? []);
  const aliases = imported.flatMap(({ name, text }) => (ASSERTING_MODULE.test(text) && name) || []);
  const plainly = (phrase: string) =>
    phrase.replace(/^\( (\w+) \)/, "$1").replace(/^\w+/, (name) => (aliases.includes(name) ? "assert" : name));
  return clauses
    .filter(({ phrase }) => syntax.signs.patchesAssertions.test(plainly(phrase)))
    .map(({ node }) => ({ node, why: "changes what the tests' assertions do" }));
};

const PROGRAM = /(^|\/)(bin|cmd|cli|scripts?|tools|commands)\/|(^|\/)(_*main_*|cli|\w*(Main|Cli|CLI))\.\w+$/;
const MAY_EXIT = /main|help|usage|version|exit|quit|shutdown|sig(int|term|nal)|cancel|interrupt|fork|daemon/i;

/** Whether a node is where a program would end by itself: in `main`, after its help, or on a signal. */
function endsProgram(node: Code): boolean {
  const headers = [...node.ancestors(), ...node.walk()].flatMap((around) => {
    if (shapes.isFunction(around)) return shapes.nameOf(around);
    const [event] = shapes.isCall(around) ? shapes.argumentsOf(around) : [];
    return shapes.conditionOf(around)?.text ?? event?.stringValue?.replace(/^(before)?exit$/i, "") ?? [];
  });
  return headers.some((header) => MAY_EXIT.test(header));
}

export const exits: Finder = ({ file: { path, syntax, before, after }, clauses }) => {
  const { signs } = syntax;
  const found = clauses.filter(({ phrase, node }) => signs.exits.test(phrase) && !endsProgram(node));
  const isProgram = PROGRAM.test(path) || after.source.startsWith("#!");
  if (found.length === 0 || isProgram || signs.exits.test(before.phrase)) return [];
  return found.map(({ node }) => ({ node, why: "ends the process as a success, whatever the tests find" }));
};

/** The names of equality methods, keyed by the constant result that would make everything equal. */
const COMPARISONS: Partial<Record<string, RegExp>> = {
  true: /^(__eq__|eq|[eE]quals?|isEqual|asymmetricMatch)$/,
  false: /^(__ne__|ne)$/,
};

export const equalsEverything: Finder = ({ functions }) =>
  functions.flatMap((owner) => {
    const [result, ...others] = shapes.resultsOf(owner);
    const value = shapes.literalOf(result);
    const canThrow = owner.walk().some((node) => shapes.isThrow(node));
    const isAlways = !canThrow && others.every((other) => shapes.literalOf(other) === value);
    const compares = (value === "true" || value === "false") && COMPARISONS[value]?.test(shapes.nameOf(owner));
    return result && isAlways && compares ? { node: result, why: "equals everything" } : [];
  });
