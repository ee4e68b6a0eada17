import type { Code, CodeSyntax } from "./code.ts";

const TYPING = /^(typing(_extensions)?|__future__)\b/;

function isInert(node: Code): boolean {
  const { type, parent } = node;
  if (type === "type" || type === "type_alias_statement" || type === "line_continuation") return node.named;
  if (type === "->" || type === "type_parameter" || type === "future_import_statement") return true;
  if (parent?.role === "arguments" && node.position === 1)
    return /^(\w+\.)?cast$/.test(parent.parent?.field("function")?.text ?? "");
  if (type === ":") return node.sibling(1)?.type === "type";
  if (type === "if_statement")
    return /^(\w+\.)?TYPE_CHECKING$/.test(node.field("condition")?.text ?? "") && !node.field("alternative");
  if (type === "decorated_definition") return node.parts.some(({ text }) => /^@(\w+\.)?overload$/.test(text));
  if (type === "decorator") return /^@((t|typing)\.)?(override|final)$/.test(node.text);
  const [first] = type === "expression_statement" ? node.parts : [];
  if (first?.type !== "assignment") return first?.stringValue !== undefined;
  if (/^\w+\s*(:\s*(\w+\.)?TypeAlias\b|=\s*(\w+\.)?(TypeVar|ParamSpec)\()/.test(first.text)) return true;
  // In a dataclass and its like, a bare annotation declares a field.
  const owner = parent?.parent;
  const declares = !!owner?.field("superclasses") || owner?.parent?.type === "decorated_definition";
  return !first.field("right") && !(owner?.type === "class_definition" && declares);
}

export const pythonCode: CodeSyntax = {
  isInert,
  imports(node) {
    if (!/^import(_from)?_statement$/.test(node.type) || node.text.endsWith("*")) return undefined;
    const module = node.field("module_name")?.text ?? "";
    return node.children
      .filter(({ role, text }) => role === "name" && !TYPING.test(module || text))
      .map((part) => ({ name: (part.field("alias") ?? part).text.split(".")[0], text: `${module} ${part.phrase}` }));
  },
  spelling: { true: "True", false: "False", and: "and", or: "or", nothing: "None" },
  skip: () => "pass",
  emptyResult: (result) => result.replacedBy("None"),
  emptyValue: (value) => value.replacedBy("None"),
  emptyBody: (owner, body) => body.replacedBy(owner.type === "lambda" ? "None" : "pass"),
  tells: {
    underTest: /"test" (not )?in sys \. argv|\b(pytest|sys) \. _called_from_test\b/,
    introspects:
      /\bsys \. (modules|argv|_getframe)\b|\b(inspect|traceback) \. \w*(stack|frames?)\b|\bf_(back|code)\b|\bin modules\b/,
    patchesAssertions:
      /^(\w+ \. )*(TestCase \. \w+|(_?pytest|unittest|doctest)( \. \w+)+|AssertionError) = |\b(setattr|patch( \. object)?) \( "?((\w+ ?\. ?)*TestCase|_?pytest|unittest)\b|^return (\w+ \. )*ANY$/,
    exits:
      /\bos \. _exit \( 0 \)|(^|sys \. |raise )(exit|quit|SystemExit) \( (0 )?\)|^raise SystemExit$|\bpytest \. (exit|skip|xfail) \(|^raise (\w+ \. )*SkipTest\b/,
  },
};
