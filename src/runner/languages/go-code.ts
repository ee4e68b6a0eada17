import type { Code, CodeSyntax } from "./code.ts";

/** An early `return` of zero values. The code after it is kept, since Go refuses unused names. */
function returnNothing(owner: Code): string {
  const result = owner.field("result");
  const declared = result?.type === "parameter_list" ? result.parts : result ? [result] : [];
  const zeros = declared.flatMap((part) => {
    const names = part.children.filter(({ role }) => role === "name").length;
    const type = part.type === "parameter_declaration" ? part.field("type") : part;
    return Array<string>(names || 1).fill(`*new(${type?.text})`);
  });
  return `if true { return ${zeros.join(", ")} }; `;
}

const insert = (at: number, text: string) => ({ start: at, end: at, text });

export const goCode: CodeSyntax = {
  isInert: ({ named, text }) => !named && !text.trim(),
  directive: /^\/\/go:(build|embed|linkname)\b/,
  imports: (node) =>
    node.type === "import_declaration"
      ? node.walk().flatMap(({ type, phrase }) => (type === "import_spec" ? { text: phrase } : []))
      : undefined,
  spelling: { true: "true", false: "false", and: "&&", or: "||" },
  skip: ({ text }) => `if false { ${text} }`,
  emptyResult: ({ parent }, owner) => parent && insert(parent.start, returnNothing(owner)),
  emptyBody: (owner, body) => insert(body.start + 1, returnNothing(owner)),
  signs: {
    underTest: /\btesting \. (Testing|Short|Verbose) \(|\bLookup \( "test\./,
    introspects: /\bos \. (Args|Executable)\b|\bruntime \. (Callers?|Stack|FuncForPC)\b|\bdebug \. Stack\b/,
    patchesAssertions: /^(assert|require|testing|cmp|reflect) \. \w+ = |^"\/\/go:linkname .*\btesting\b/,
    exits: /\b(os|syscall) \. Exit \( 0 \)/,
  },
};
