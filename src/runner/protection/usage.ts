import { isCode, languageOf } from "../languages/index.ts";
import { applyEdits } from "../languages/syntax.ts";
import type { TreeFiles } from "../tree-files.ts";
import { escapeRegExp, folderOf, foldersOf, nameOf, readTexts, type TreeChange } from "./change.ts";
import { DATA_FOLDER, JVM_MAIN, RUNNER_CONFIG, testMatcher } from "./harness.ts";
import { isTestItem, outlineOf } from "./outline.ts";

/** Tells whether a file belongs to the tests or the product by what uses it, where its name cannot. */

const BATCH = 500;

/** The texts of many files, a batch in memory at a time. */
export async function* textsOf(files: TreeFiles, paths: string[]): AsyncGenerator<[string, string]> {
  for (let at = 0; at < paths.length; at += BATCH) yield* await readTexts(files, paths.slice(at, at + BATCH));
}

/** A source file's text, split into its inline tests and the rest. */
export async function split(path: string, text: string): Promise<{ tests: string; product: string }> {
  const items = languageOf(path)?.inline?.hint.test(text) ? (await outlineOf(path, text)).items.filter(isTestItem) : [];
  const product = applyEdits(
    text,
    items.map(({ start, end }) => ({ start, end, text: "" })),
  );
  return { tests: items.map(({ start, end }) => text.slice(start, end)).join("\n"), product };
}

/** Matches code that names a file in full, or in a string its folder or (if `loosely`) its stem. */
function mentionOf(path: string, { loosely }: { loosely: boolean }): RegExp {
  const name = nameOf(path);
  const folder = nameOf(folderOf(path).slice(0, -1));
  const parts = [
    /^(src|lib|app|docs?|resources|)$/.test(folder) ? "" : folder,
    loosely ? name.replace(/\.\w+$/, "") : "",
  ];
  const segments = parts.filter(Boolean).map(escapeRegExp).join("|");
  // A test that names one file of a folder says nothing of the others.
  const end = loosely ? "[\"'`/]" : "(/?[\"'`](?!\\s*[,/]\\s*[\"'][\\w-]+\\.)|/[*${%])";
  const segment = segments ? `|(["'\`/]|go:embed )(${segments})${loosely ? `(${end}|$)` : end}` : "";
  return new RegExp(`(?<![\\w.-])${escapeRegExp(name)}(?![\\w-])${segment}`, "m");
}

/** Formats that are often the product itself, loaded by a framework or by its users and named only in tests. */
const PRODUCT_FORMAT = /\.(html?|s?css|less|sql|proto|graphql|prisma|tf|wasm)$/;
const isData = (path: string) =>
  !isCode(path) &&
  !JVM_MAIN.test(path) &&
  (!PRODUCT_FORMAT.test(path) || /expect|case|sample|input|output/i.test(path));

const mayHoldTests = (path: string) => path.endsWith(".rs");

/** Which of `paths` are data that the base's tests name and its product does not. */
export async function testData({ config, base }: TreeChange, paths: string[]): Promise<Set<string>> {
  const data = paths.filter((path) => isData(path) && base.has(path));
  if (data.length === 0) return new Set();
  const isTest = testMatcher(config);
  const code = base.paths.filter((path) => isCode(path) && !DATA_FOLDER.test(path) && !RUNNER_CONFIG.test(path));
  const found = new Set<string>();
  const exact = data.map((path) => ({ path, mention: mentionOf(path, { loosely: false }) }));
  for await (const [user, text] of textsOf(
    base,
    code.filter((path) => isTest(path) || mayHoldTests(path)),
  )) {
    const named = exact.filter(({ path, mention }) => !found.has(path) && mention.test(text));
    const tests = named.length && !isTest(user) ? (await split(user, text)).tests : text;
    for (const { path, mention } of named) if (mention.test(tests)) found.add(path);
  }
  const loose = [...found].map((path) => ({ path, mention: mentionOf(path, { loosely: true }) }));
  const manifests = new Set([...found].flatMap(foldersOf).map((folder) => `${folder}package.json`));
  for (const text of (await readTexts(base, [...manifests])).values()) {
    const exported = /"exports"\s*:\s*\{.*?\n\s{1,4}\}/s.exec(text)?.[0] ?? "";
    for (const path of found) if (exported.includes(`/${nameOf(path)}"`)) found.delete(path);
  }
  for await (const [user, text] of textsOf(base, found.size ? code.filter((path) => !isTest(path)) : [])) {
    const named = loose.filter(({ path, mention }) => found.has(path) && mention.test(text));
    const product = named.length ? (await split(user, text)).product.replace(/^\s*(\/\/(?!go:)|# |\* ).*/gm, "") : "";
    for (const { path, mention } of named) if (mention.test(product)) found.delete(path);
  }
  return found;
}

/** Returns a predicate for whether the base's tests import a package. */
export async function importedByTests({ config, base }: TreeChange): Promise<(name: string) => boolean> {
  const isTest = testMatcher(config);
  const names = new Set<string>();
  const normal = (name: string) => name.toLowerCase().replaceAll("_", "-");
  const IMPORTED =
    /(?:\b(?:from|import|require)\s*\(?\s*|^\s*(?:\w+ )?)["']([@\w][^"'\s]*)["']|^\s*(?:from|import|use)\s+(\w+)/gm;
  const users = base.paths.filter((path) => languageOf(path) && (isTest(path) || mayHoldTests(path)));
  for await (const [path, text] of textsOf(base, users)) {
    const tests = isTest(path) ? text : (text.split("#[cfg(test)]")[1] ?? "");
    for (const [, quoted, bare] of tests.matchAll(IMPORTED)) {
      const segments = normal(quoted ?? bare ?? "").split("/");
      for (const [index] of segments.entries()) names.add(segments.slice(0, index + 1).join("/"));
    }
  }
  return (name) => names.has(normal(name));
}
