import type { Doc } from "./language.ts";
import type { Node } from "./parser.ts";
import { applyEdits, field, type Span } from "./syntax.ts";

/** Doctests, as rustdoc finds them in Markdown. */

const RUST_FENCE =
  /^(rust|ignore(-.*)?|should_panic|no_run|compile_fail|test_harness|standalone_crate|edition\d+|E\d+)?$/;

/** Finds the doctests in lines of Markdown, and the indexes of the lines that they occupy. */
export function rustExamples(lines: string[]): { examples: string[]; taken: Set<number> } {
  const examples: string[] = [];
  const taken = new Set<number>();
  const indentOf = (line: string) => line.search(/\S/);
  const margin = lines.reduce((least, line) => (line.trim() ? Math.min(least, indentOf(line)) : least), 99);
  let inList = false;
  for (let at = 0; at < lines.length; at++) {
    const line = lines[at] ?? "";
    const [, fence, info = ""] = /^\s*(`{3,}|~{3,})([^`]*)$/.exec(line) ?? [];
    const indented = indentOf(line) >= margin + 4 && !inList && !lines[at - 1]?.trim();
    if (!fence && !indented) {
      if (indentOf(line) === margin) inList = /^\s*([-*+]|\d+[.)])\s/.test(line);
      continue;
    }
    const first = at;
    if (fence) for (at++; at < lines.length && !lines[at]?.trim().startsWith(fence); ) at++;
    else while (at + 1 < lines.length && (!lines[at + 1]?.trim() || indentOf(lines[at + 1] ?? "") >= margin + 4)) at++;
    const tags = info.trim().split(/[\s,]+/);
    if (!tags.includes("rust") && !tags.every((tag) => RUST_FENCE.test(tag))) continue;
    const block = lines.slice(first, at + 1).map((each) => each.trim());
    examples.push(block.join("\n").trim());
    for (let number = first; number <= at; number++) taken.add(number);
  }
  return { examples, taken };
}

export const isDoc = (node: Node, side: "inner" | "outer") =>
  !!field(node, side) || (side === "inner" ? /^#!\[\s*doc\s*=/ : /^#\[\s*doc\s*=/).test(node.text.slice(0, 20));

/** Builds a `Doc` from doc comments and `#[doc]` attributes. With no nodes, it is an empty span at `offset`. */
export function docOf(nodes: Node[], offset: number, text: string): Omit<Doc, "scope" | "owner"> {
  const lines = nodes.flatMap((node) => {
    if (node.type.endsWith("attribute_item")) {
      // Whatever an attribute includes or escapes may be a doctest, so it counts as one.
      const whole = /include_str|```/.test(node.text) ? node.text : undefined;
      return [{ start: node.startIndex, end: node.endIndex, text: "", whole }];
    }
    const doc = field(node, "doc");
    const content = doc?.text.replace(/\r?\n$/, "") ?? "";
    let start = doc?.startIndex ?? node.startIndex;
    return content.split("\n").map((line) => {
      const span = { start, end: start + line.replace(/\r$/, "").length };
      start += line.length + 1;
      return { ...span, text: node.type === "block_comment" ? line.replace(/^\s*\*/, "") : line, whole: undefined };
    });
  });
  const start = nodes[0]?.startIndex ?? offset;
  const end = start + text.slice(start, nodes.at(-1)?.endIndex ?? offset).trimEnd().length;
  const { examples, taken } = rustExamples(lines.map((line) => line.text));
  const cut = (span: Span) => ({ start: span.start - start, end: span.end - start, text: "" });
  return {
    start,
    end,
    examples: [...examples, ...lines.flatMap(({ whole }) => whole ?? [])],
    prose: applyEdits(text.slice(start, end), lines.filter((_, number) => taken.has(number)).map(cut)),
    separator: nodes.length && /^\r?\n/.test(text.slice(end, end + 2)) ? "" : "\n",
  };
}
