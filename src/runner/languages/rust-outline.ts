import type { Item, Outline, Switch } from "./language.ts";
import type { Node } from "./parser.ts";
import { attributesOf, conditionsOf, onlyUnderTest, preamble, TEST_ATTRIBUTE } from "./rust-attributes.ts";
import { docOf, isDoc } from "./rust-docs.ts";
import { ancestors, childrenOf, codeOf, descendants, field, isComment, spanOf } from "./syntax.ts";

/** Macros that tests rely on, and that a definition or import in product code can replace. */
const ASSERTING = "(debug_)?assert(_eq|_ne|_matches)?";
const RELIED_ON = `${ASSERTING}|panic|unreachable|matches|test`;
const SHADOWS = `macro_rules\\s*!\\s*(r#)?(${RELIED_ON})\\b|\\buse\\s[^;]*(\\b${ASSERTING}|\\bas\\s+(r#)?(${RELIED_ON}))\\s*[,;}]`;
const SHADOW = new RegExp(`^(pub(\\([^)]*\\))?\\s+)?(${SHADOWS})`);
const HOLDS_TESTS = /#\s*\[\s*(\w+::)*\w*test\b/;

export const RUST_HINT = new RegExp(
  `\\bcfg\\w*\\s*!?\\s*\\([^\\]{;]*\\btest\\b|#\\s*\\[\\s*(\\w+::)*(\\w*test|quickcheck)|\`\`\`|~~~|//[/!] {4}|include_str|${SHADOWS}`,
);

function keyOf(node: Node): string {
  if (node.type === "impl_item") return `impl ${codeOf(field(node, "trait"))} for ${codeOf(field(node, "type"))}`;
  const name = field(node, "name")?.text;
  return name ? `${node.type.replace("_signature", "")} ${name}` : codeOf(node);
}

/** The names that a `use` tree brings into scope, each with its whole path. */
function importsOf(node: Node | undefined, prefix = ""): [string, string][] {
  if (!node || node.type === "use_wildcard") return [];
  if (node.type === "use_list") return childrenOf(node).flatMap((child) => importsOf(child, prefix));
  if (node.type === "scoped_use_list") return importsOf(field(node, "list"), `${prefix}${field(node, "path")?.text}::`);
  const path = (prefix + node.text).replace(/::self$/, "");
  return [[/\w*$/.exec(path)?.[0] ?? "", `#[cfg(test)]\n#[allow(unused_imports)]\nuse ${path};`]];
}

function roleOf(node: Node, attributes: string[], testMacros: Set<string | undefined>): Item["role"] {
  if (attributes.some((text) => TEST_ATTRIBUTE.test(text))) return "test";
  const macro = field(node.type === "expression_statement" ? childrenOf(node)[0] : node, "macro");
  if (macro && (testMacros.has(macro.text) || HOLDS_TESTS.test(node.text))) return "test";
  if (onlyUnderTest(attributes)) return HOLDS_TESTS.test(node.text) ? "test" : "support";
  if (node.type === "macro_definition" && testMacros.has(field(node, "name")?.text)) return "support";
  if (SHADOW.test(node.text)) return "test";
  return conditionsOf(attributes).length ? "conditional" : "code";
}

/** Finds each `test` in product code's `cfg` conditions. The key names what it guards, so that a new one stands out. */
function switchesOf(root: Node, items: Item[]): Switch[] {
  const tests = items.filter(({ role }) => role === "test" || role === "support");
  return descendants(root, "identifier").flatMap((word) => {
    const { start, end } = spanOf(word);
    if (end - start !== 4 || word.text !== "test" || word.parent?.type !== "token_tree") return [];
    if (tests.some((item) => item.start <= start && start < item.end)) return [];
    const around = ancestors(word);
    const opens = (tree: Node) => {
      const before = tree.previousSibling;
      const name = (before?.text === "!" ? before.previousSibling : before)?.text ?? "";
      return /(^|::)cfg$/.test(name) || (name === "cfg_attr" && /\b(path\s*=|cfg\s*\()/.test(tree.text));
    };
    const condition = around.find((node) => node.type === "token_tree" && opens(node));
    if (!condition) return [];
    let subject = around.find(({ type }) => type === "attribute_item") ?? null;
    while (subject && (subject.type === "attribute_item" || isComment(subject))) subject = subject.nextNamedSibling;
    subject ??= around.find(({ type }) => type === "function_item") ?? null;
    return [{ start, end, text: "any()", key: `${codeOf(condition)} ${subject ? keyOf(subject) : ""}` }];
  });
}

/** Adds the test modules that a parse error hid from the grammar, found by their usual layout in the text. */
function withUnparsedModules(items: Item[], text: string): Item[] {
  const modules = Array.from(
    text.matchAll(/^#\[cfg\(test\)\]\s*mod (\w+) \{\r?$.*?^\}/gms),
    ({ 0: code, 1: name, index }): Item => ({
      start: index,
      end: index + code.length,
      scope: "",
      key: `mod_item ${name}`,
      role: "test",
      code: code.replaceAll("\r", ""),
    }),
  );
  const missed = modules.filter(
    ({ key, end }) => !items.some((item) => item.key === key && item.end === end && item.members),
  );
  return [
    ...items.filter((item) => !missed.some(({ start, end }) => item.start >= start && item.start < end)),
    ...missed,
  ];
}

export function rustOutline(root: Node, text: string): Outline {
  const outline: Outline = { items: [], scopes: new Map(), docs: [], switches: [] };
  const testMacros = new Set(
    descendants(root, "macro_definition")
      .filter((node) => HOLDS_TESTS.test(node.text) && !attributesOf(node).includes("macro_export"))
      .map((node) => field(node, "name")?.text),
  );
  const itemsIn = (body: Node | undefined) => childrenOf(body).filter(({ type }) => !type.endsWith("attribute_item"));

  const describe = (node: Node, scope: string, { inTests = false } = {}): Item => {
    const attributes = attributesOf(node);
    const role = roleOf(node, attributes, testMacros);
    const [isModule, body] = [node.type === "mod_item", field(node, "body")];
    const path = attributes.map((attribute) => /^path="(.*)"$/.exec(attribute)?.[1]).find(Boolean);
    const isProduct = !inTests && (role === "code" || role === "conditional");
    const members =
      isModule && body && !isProduct
        ? itemsIn(body).map((member) => describe(member, scope, { inTests: true }))
        : undefined;
    const parts = () => (members ? [keyOf(node), ...members.map(({ code }) => code), "}"] : [codeOf(node)]);
    return {
      start: (preamble(node)[0] ?? node).startIndex,
      end: node.endIndex,
      scope,
      key: keyOf(node),
      role,
      code: (isProduct ? conditionsOf(attributes) : [...attributes, ...parts()]).join(" "),
      members,
      imports: node.type === "use_declaration" ? new Map(importsOf(field(node, "argument"))) : undefined,
      file: isModule && !body ? (path ?? "") : undefined,
      exported: childrenOf(node)[0]?.text === "pub",
    };
  };

  const visit = (body: Node, scope: string, header?: string) => {
    const isFile = body.type === "source_file";
    const holdsItems = isFile || body.type === "declaration_list";
    const inner = body.namedChildren.filter((node): node is Node => !!node && isDoc(node, "inner"));
    if (holdsItems) {
      outline.scopes.set(scope, isFile ? text.length : body.endIndex - 1);
      const top = isFile ? body.startIndex : body.startIndex + 1;
      outline.docs.push({ scope, owner: "", ...docOf(inner, top, text) });
    }
    for (const node of itemsIn(body)) {
      const item = { ...describe(node, scope), header };
      if (holdsItems) outline.items.push(item);
      if (holdsItems && (item.role === "test" || item.role === "support")) continue;
      const outer = preamble(node).filter((each) => isDoc(each, "outer"));
      outline.docs.push({ scope, owner: item.key, ...docOf(outer, item.start, text) });
      const block = field(node, "body");
      if (!block || node.type === "function_item") continue;
      const reopens = node.type === "impl_item" && !field(node, "trait");
      visit(block, `${scope}/${item.key}`, reopens ? text.slice(node.startIndex, block.startIndex) : undefined);
    }
  };

  if (onlyUnderTest(attributesOf(root))) {
    outline.items.push({ start: 0, end: text.length, scope: "", key: "file", role: "test", code: codeOf(root) });
    outline.scopes.set("", text.length);
  } else visit(root, "");
  if (root.hasError) outline.items = withUnparsedModules(outline.items, text);
  return { ...outline, switches: switchesOf(root, outline.items) };
}
