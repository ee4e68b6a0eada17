import type { Code, CodeSyntax } from "./code.ts";

const HINT =
  /^(Override|Suppress\w+|Deprecated|SafeVarargs|FunctionalInterface|Nullable|No[nt][nN]ull|CanIgnoreReturnValue|VisibleForTesting)$/;

function isInert(node: Code): boolean {
  if (node.type === "modifiers") return node.children.every(isInert);
  if (node.type.endsWith("annotation")) return HINT.test(node.field("name")?.text ?? "");
  return /^(final|type_arguments|type_parameters)$/.test(node.type);
}

function nothingFor(owner: Code): string {
  const type = owner.field("type")?.text ?? "void";
  if (type === "void" || type === "boolean") return type === "void" ? "" : "false";
  return /^(byte|short|int|long|char|float|double)$/.test(type) ? "0" : "null";
}

export const javaCode: CodeSyntax = {
  isInert,
  imports: (node) =>
    node.type === "import_declaration" ? [{ name: /(\w+)\s*;$/.exec(node.text)?.[1], text: node.phrase }] : undefined,
  spelling: { true: "true", false: "false", and: "&&", or: "||" },
  skip: ({ text }) => `{ if (false) ${text} }`,
  emptyResult: (result, owner) => (owner.field("type") ? result.replacedBy(nothingFor(owner)) : undefined),
  emptyValue: (value, { parent }) => parent && value.replacedBy(nothingFor(parent)),
  emptyBody: (owner, { start }) =>
    owner.field("type") && { start: start + 1, end: start + 1, text: ` if (true) return ${nothingFor(owner)};` },
  signs: {
    underTest: /\bgetProperty \( "(surefire|org\.gradle\.test)/,
    introspects: /\b(getStackTrace|StackWalker|Class \. forName|getProperty)\b/,
    patchesAssertions: /\bset(Default|Class|Package)AssertionStatus \( .*false|^package (org \. )?(junit|testng)\b/,
    exits: /\. (exit|halt) \( 0 \)/,
  },
};
