import { createRequire } from "node:module";
import { setFlagsFromString } from "node:v8";
import type * as TreeSitter from "@vscode/tree-sitter-wasm";
import { packageFile } from "../../local/home.ts";

export type Node = TreeSitter.Node;

let runtime: Promise<typeof TreeSitter> | undefined;
const parsers = new Map<string, Promise<TreeSitter.Parser>>();

async function loadRuntime(): Promise<typeof TreeSitter> {
  // A job parses a few files. Optimising the grammars would take more processor time from its checks than it saves.
  setFlagsFromString("--liftoff-only");
  const loaded: typeof TreeSitter = createRequire(import.meta.url)(packageFile("dist/grammars/tree-sitter.cjs"));
  await loaded.Parser.init();
  return loaded;
}

async function loadParser(grammar: string): Promise<TreeSitter.Parser> {
  runtime ??= loadRuntime();
  const { Language, Parser } = await runtime;
  return new Parser().setLanguage(await Language.load(packageFile(`dist/grammars/tree-sitter-${grammar}.wasm`)));
}

/** Parses `text` and passes the root to `read`, which must keep no node: the WebAssembly tree is freed at once. */
export async function parse<Result>(grammar: string, text: string, read: (root: Node) => Result): Promise<Result> {
  const parser = parsers.get(grammar) ?? loadParser(grammar);
  parsers.set(grammar, parser);
  const tree = (await parser).parse(text);
  if (!tree) throw new Error(`The ${grammar} grammar did not load.`);
  try {
    return read(tree.rootNode);
  } finally {
    tree.delete();
  }
}
