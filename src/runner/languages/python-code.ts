import type { Code, CodeSyntax } from "./code.ts";

const TYPING = /^(typing(_extensions)?|__future__)\b/;

/** Decorators, base classes and markers that read annotations at run time. */
const READS_TYPES =
  /^@\S*(\.(register|get|post|put|patch|delete|command)\b|validate_|typechecked)|\bBase(Model|Settings)\b/;

const HAS_FIELDS = /\b(dataclass|attrs?|define|frozen|NamedTuple|Struct|\w*Model|BaseSettings)\b/;

function actsAtRunTime(annotation: Code): boolean {
  if (/\b(ClassVar|InitVar|KW_ONLY)\b/.test(annotation.text))
    return annotation.ancestors()[4]?.type === "decorated_definition";
  const owner = annotation.ancestors().find(({ type }) => type.endsWith("_definition"));
  const marks = owner?.parent?.type === "decorated_definition" ? owner.parent.parts.slice(0, -1) : [];
  return [...marks, owner?.field("superclasses")].some((mark) => READS_TYPES.test(mark?.text ?? ""));
}

/** Whether a statement is in the body of a class that may make fields of annotated names, as a dataclass does. */
function mayDeclareField(statement: Code | undefined): boolean {
  const owner = statement?.parent?.parent;
  if (owner?.type !== "class_definition") return false;
  return !!owner.field("superclasses") || owner.parent?.type === "decorated_definition";
}

/** Whether an annotated assignment declares a field. Many classes have these, so only known dataclass-likes count. */
function declaresField(statement: Code | undefined): boolean {
  const owner = mayDeclareField(statement) ? statement?.parent?.parent : undefined;
  const decorators = owner?.parent?.type === "decorated_definition" ? owner.parent.parts.slice(0, -1) : [];
  return [...decorators, owner?.field("superclasses")].some((mark) => HAS_FIELDS.test(mark?.text ?? ""));
}

function isInert(node: Code): boolean {
  const { type, parent, role } = node;
  if (type === "type") return node.named && /^(return_)?type$/.test(role ?? "") && !actsAtRunTime(node);
  if (type === "type_alias_statement" || type === "line_continuation") return node.named;
  if (type === "->" || role === "type_parameters" || type === "future_import_statement") return true;
  if (parent?.role === "arguments" && node.position === 1)
    return /^(\w+\.)?cast$/.test(parent.parent?.field("function")?.text ?? "");
  if (type === ":") return node.sibling(1)?.type === "type" && !declaresField(parent?.parent);
  if (type === "if_statement")
    return /^(\w+\.)?TYPE_CHECKING$/.test(node.field("condition")?.text ?? "") && !node.field("alternative");
  if (type === "decorated_definition") return node.parts.some(({ text }) => /^@(\w+\.)?overload$/.test(text));
  if (type === "decorator") return /^@((t|typing)\.)?(override|final)$/.test(node.text);
  const [first] = type === "expression_statement" ? node.parts : [];
  if (first?.type !== "assignment") return first?.stringValue !== undefined;
  if (/^\w+\s*(:\s*(\w+\.)?TypeAlias\b|=\s*(\w+\.)?(TypeVar|ParamSpec)\()/.test(first.text)) return true;
  return !first.field("right") && !mayDeclareField(node);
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
  signs: {
    underTest: /"test" (not )?in sys \. argv|\b(pytest|sys) \. _called_from_test\b/,
    introspects:
      /\bsys \. (modules|argv|_getframe)\b|\b(inspect|traceback) \. \w*(stack|frames?)\b|\bf_(back|code)\b|\bin modules\b/,
    patchesAssertions:
      /^(\w+ \. )*(TestCase \. \w+|(_?pytest|unittest|doctest)( \. \w+)+|AssertionError) = |\b(setattr|patch( \. object)?) \( "?((\w+ ?\. ?)*TestCase|_?pytest|unittest)\b|^return (\w+ \. )*ANY$/,
    exits:
      /\bos \. _exit \( 0 \)|(^|sys \. |raise )(exit|quit|SystemExit) \( (0 )?\)|^raise SystemExit$|\bpytest \. (exit|skip|xfail) \(|^raise (\w+ \. )*SkipTest\b/,
  },
};
