import { posix } from "node:path";
import { languageOf } from "../languages/index.ts";
import type { Item, Outline } from "../languages/language.ts";
import { parse } from "../languages/parser.ts";
import { folderOf, foldersOf, readTexts, type TreeChange } from "./change.ts";

export const isTestItem = ({ role }: Item) => role === "test" || role === "support";

/** The outline of a source file. It is empty in a language that keeps no tests in source. */
export async function outlineOf(path: string, text: string): Promise<Outline> {
  const language = languageOf(path);
  const inline = language?.inline;
  if (!inline) return { items: [], scopes: new Map(), docs: [], switches: [] };
  return parse(language.grammar(path), text, (root) => inline.outline(root, text));
}

/** The code of a source file's inline tests and doctests. */
export async function inlineTestsOf(path: string, text: string): Promise<string[]> {
  const { items, docs } = await outlineOf(path, text);
  const tests = items.filter(isTestItem).map(({ start, end }) => text.slice(start, end));
  return [...tests, ...docs.flatMap(({ examples }) => examples)];
}

const CRATE_ROOT = /(^|\/)(lib|main|mod)\.rs$/;
const DECLARES_TEST_MODULE = /cfg\s*\([^\]]*\btest\b[^;{]*\bmod\s+\w+\s*;/;

/** Which of `paths` belong to a Rust module that the base declares for tests alone, as in `#[cfg(test)] mod tests;`. */
export async function testModuleFiles({ base, delivered }: TreeChange, paths: string[]): Promise<Set<string>> {
  const rust = paths.filter((path) => path.endsWith(".rs"));
  const folders = new Set(rust.flatMap(foldersOf));
  const own = new Set(rust.map(folderOf));
  const mayDeclare = (path: string) =>
    path.endsWith(".rs") &&
    (own.has(folderOf(path)) ||
      folders.has(`${path.slice(0, -3)}/`) ||
      (CRATE_ROOT.test(path) && folders.has(folderOf(path))));
  // Skip a parent module that the change deleted: its tests have moved with it or are lost.
  const parents = rust.length ? base.paths.filter((path) => mayDeclare(path) && delivered.has(path)) : [];
  const modules: string[] = [];
  for (const [path, text] of await readTexts(base, parents)) {
    if (!DECLARES_TEST_MODULE.test(text)) continue;
    for (const { file, key, scope } of (await outlineOf(path, text)).items.filter(isTestItem)) {
      if (file === undefined) continue;
      const home = CRATE_ROOT.test(path) ? folderOf(path) : path.slice(0, -3);
      const place = file
        ? posix.join(folderOf(path), file)
        : posix.join(home, `${scope}/${key}`.replaceAll("mod_item ", ""));
      modules.push(place.replace(/(\/mod)?\.rs$/, ""));
    }
  }
  return new Set(
    rust.filter((path) => modules.some((module) => path === `${module}.rs` || path.startsWith(`${module}/`))),
  );
}
