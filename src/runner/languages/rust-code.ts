import type { Code, CodeSyntax } from "./code.ts";
import { onlyUnderTest, TEST_ATTRIBUTE } from "./rust-attributes.ts";

const HINT =
  /^(cfg_attr\([^,]*,)?(allow|warn|deny|forbid|expect|doc|must_use|inline|cold|deprecated|rustfmt|clippy|feature\(doc)/;

const bare = ({ text }: Code) => text.replace(/\s/g, "").replace(/^#!?\[|\]$/g, "");

/** The attributes of the item that a node is, or stands in front of. */
function attributesAround(node: Code): string[] {
  const siblings = node.parent?.children ?? [];
  let [first, last] = [node.position, node.position];
  while (siblings[first - 1]?.type === "attribute_item") first--;
  while (siblings[last]?.type === "attribute_item") last++;
  return siblings.slice(first, last).map(bare);
}

function isInert(node: Code): boolean {
  if (node.type.endsWith("attribute_item") && HINT.test(bare(node))) return true;
  if (!/_(item|declaration|definition|invocation|statement)$/.test(node.type)) return false;
  const attributes = attributesAround(node);
  return onlyUnderTest(attributes) || attributes.some((text) => TEST_ATTRIBUTE.test(text));
}

function nothingFor(owner: Code): string {
  const type = owner.field("return_type")?.text ?? "";
  return /^[\w:]*Result\b/.test(type) ? "Ok(Default::default())" : "Default::default()";
}

export const rustCode: CodeSyntax = {
  isInert,
  imports: (node) => (node.type === "use_declaration" ? [{ text: node.phrase }] : undefined),
  spelling: { true: "true", false: "false", and: "&&", or: "||" },
  // `if false` keeps the statement's names in use, which `#![deny(warnings)]` demands.
  skip: ({ text }) => `if false { ${text} }`,
  emptyResult: (result, owner) => result.replacedBy(`if true { ${nothingFor(owner)} } else { ${result.text} }`),
  emptyValue: (value, { type }) =>
    type === "let_declaration" ? value.replacedBy(`if true { Default::default() } else { ${value.text} }`) : undefined,
  emptyBody: (owner, body) => body.replacedBy(`{ if true { ${nothingFor(owner)} } else ${body.text} }`),
  signs: {
    underTest: /\bcfg ! \( (\w+ \( )*test\b|^# \[ cfg \( not \( test \) \) \]/,
    introspects: /\b(env :: args(_os)?|current_exe|thread :: current|Backtrace)\b/,
    patchesAssertions: /^macro_rules! (debug_)?assert(_eq|_ne)?\b/,
    exits: /\bexit \( 0 \)/,
  },
};
