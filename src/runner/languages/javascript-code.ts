import type { Code, CodeSyntax } from "./code.ts";

const TYPES =
  /^(\w*type_(annotation|arguments|parameters|alias_declaration|predicate_annotation)|asserts_annotation|(interface|ambient)_declaration|(function|method|abstract_method|index)_signature|implements_clause|override_modifier|abstract|declare|empty_statement)$/;

function isInert(node: Code): boolean {
  const { type, parent } = node;
  if (TYPES.test(type)) return type !== "empty_statement" || parent?.type !== "for_statement";
  if (/^(import|export)_(statement|specifier)$/.test(type)) {
    const declaration = node.field("declaration");
    return node.children.some(({ type }) => type === "type") || (!!declaration && isInert(declaration));
  }
  if (type === "if_statement") return node.field("condition")?.phrase === "( import . meta . vitest )";
  if (type === "jsx_text") return !node.text.trim();
  const owner = parent?.type ?? "";
  if (/^(as|satisfies|non_null)_expression$/.test(owner)) return node.position > 0;
  // On a constructor's parameter, these also declare a property.
  if (type === "accessibility_modifier" || type === "readonly") return !owner.endsWith("_parameter");
  if (type === "public_field_definition") return !node.field("value") && !node.field("decorator");
  return (
    (type === "?" || type === "!") && /^(optional_parameter|public_field_definition|variable_declarator)$/.test(owner)
  );
}

const RUNNER_GLOBAL = "(jest|vi|vitest|jasmine|expect|describe|it|test|beforeEach|afterEach)";

export const javascriptCode: CodeSyntax = {
  isInert,
  imports(node) {
    const clause = node.type === "import_statement" && node.parts.find(({ type }) => type === "import_clause");
    if (!clause) return undefined;
    return clause.parts
      .flatMap((part) => (part.type === "named_imports" ? part.parts : part))
      .map((part) => ({
        name: part.tokens().at(-1)?.text,
        text: `${part.type} ${part.phrase} ${node.field("source")?.token}`,
      }));
  },
  spelling: { true: "true", false: "false", and: "&&", or: "||", nothing: "undefined" },
  skip: () => "{}",
  emptyResult: (result) => result.replacedBy("undefined"),
  emptyValue: (value) => value.replacedBy("undefined"),
  emptyBody: (_, body) => body.replacedBy("{}"),
  exempt: (path, text) =>
    /\.[cm]?tsx?$/.test(path) ? text.replace(/^\uFEFF?(#!.*\r?\n)?/, "$&// @ts-nocheck\n") : text,
  signs: {
    underTest: new RegExp(
      [
        '\\b(NODE_ENV|MODE|APP_ENV)"?( \\])?( [?.\\w() ]{0,30})? ([!=]==?|\\() "test(ing)?"',
        '"test" [!=]==? .*\\b(NODE_ENV|MODE)\\b',
        `\\btypeof (global(This)? \\. )?${RUNNER_GLOBAL} [!=]=`,
        `\\b(global(This)?|window) \\??\\. ${RUNNER_GLOBAL}\\b(?! =( |$))`,
        `"${RUNNER_GLOBAL}" in (global(This)?|window)\\b`,
        '(^|[ "])__(vitest|jest)\\w*__\\b',
        "\\bimport \\. meta \\. vitest\\b",
      ].join("|"),
    ),
    introspects:
      /\bprocess \. (argv|execArgv|title|env \. npm_lifecycle_\w+)\b|[.{] stack\b|\brequire \. (main|cache)\b/,
    patchesAssertions:
      /^(global(This)? \. )?((assert|expect|chai|Assertion)\b[\w .[\]"]*|Object \. is) = |^require \( "(node:)?assert[\w/]*" \) [\w .]+ = |\b(defineProperty|assign) \( (assert|expect)\b|\bexpect \. (extend|addEqualityTesters|anything) \(|\boverwrite(Method|Property) \(/,
    exits: /\b(process|Deno) \. (exit|reallyExit) \( (0 )?\)|\bprocess \. (exit = |exitCode = 0)/,
  },
};
