// Copies the parser, and the grammars that the runner loads, into dist/grammars/.
import { copyFileSync, mkdirSync } from "node:fs";

const GRAMMARS = ["rust", "python", "go", "java", "javascript", "typescript", "tsx"];
const FROM = new URL("../node_modules/@vscode/tree-sitter-wasm/", import.meta.url);
const TO = new URL("../dist/grammars/", import.meta.url);

export function copyGrammars() {
  const copy = (from, to) => copyFileSync(new URL(from, FROM), new URL(to, TO));
  mkdirSync(TO, { recursive: true });
  copy("LICENSE", "LICENSE");
  // The parser is CommonJS, and this package's .js files are modules.
  copy("wasm/tree-sitter.js", "tree-sitter.cjs");
  copy("wasm/tree-sitter.wasm", "tree-sitter.wasm");
  for (const name of GRAMMARS) copy(`wasm/tree-sitter-${name}.wasm`, `tree-sitter-${name}.wasm`);
}
