import { posix } from "node:path";
import { isCode, languageOf } from "../languages/index.ts";
import { applyEdits } from "../languages/syntax.ts";
import type { TreeFiles } from "../tree-files.ts";
import { escapeRegExp, folderOf, nameOf, readTexts, type TreeChange } from "./change.ts";
import { certainMatcher, conventionalFolder, DATA_FOLDER, RUNNER_CONFIG, SHADOW, testMatcher } from "./harness.ts";
import { isTestItem, outlineOf } from "./outline.ts";

/** Who uses a file decides what its name cannot: whether it belongs to the tests or to the product. */

const PACKAGE_FILES = ["package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "CMakeLists.txt"];
const BATCH = 500;

/** The texts of many files, a batch in memory at a time. */
async function* textsOf(files: TreeFiles, paths: string[]): AsyncGenerator<[string, string]> {
  for (let at = 0; at < paths.length; at += BATCH) yield* await readTexts(files, paths.slice(at, at + BATCH));
}

/** A source file's text, split into its inline tests and the rest. */
async function split(path: string, text: string): Promise<{ tests: string; product: string }> {
  const items = languageOf(path)?.inline?.hint.test(text) ? (await outlineOf(path, text)).items.filter(isTestItem) : [];
  const product = applyEdits(
    text,
    items.map(({ start, end }) => ({ start, end, text: "" })),
  );
  return { tests: items.map(({ start, end }) => text.slice(start, end)).join("\n"), product };
}

function imports(path: string, text: string, folder: string): boolean {
  const [name = "", parent = ""] = folder.split("/").reverse().slice(1).map(escapeRegExp);
  const relative = Array.from(text.matchAll(/["'](\.\.?\/[^"'\n]*)["']/g), ([, to = ""]) =>
    posix.join(folderOf(path), to, "/"),
  );
  const sibling = folder === `${folderOf(path)}${nameOf(folder.slice(0, -1))}/`;
  return (
    relative.some((target) => target.startsWith(folder)) ||
    new RegExp(
      `^\\s*((from|import)\\s[\\w.]*\\b${parent}\\.${name}\\b|(import\\s|\\w+\\s)?"[\\w./-]*/${parent}/${name}[/"])`,
      "m",
    ).test(text) ||
    new RegExp(`from\\s+["'][@~#]/([^"']*/)?${name}[/"']`).test(text) ||
    (sibling && new RegExp(`^\\s*(from \\.${name}\\b|(pub )?mod ${name};)|["']${name}[/"']`, "m").test(text))
  );
}

/** Which of `paths` only look like tests: modules that the base has as its own, and folders that the product imports. */
export async function productLookalikes(
  { config, base, delivered }: TreeChange,
  paths: string[],
): Promise<Set<string>> {
  const [isCertain, isTest] = [certainMatcher(config), testMatcher(config)];
  const doubtful = paths.filter((path) => !isCertain(path));
  const own = new Set<string | undefined>();
  for (const folder of new Set(doubtful.flatMap((path) => conventionalFolder(path) ?? []))) {
    const parent = folderOf(folder.slice(0, -1));
    if (parent === "" || PACKAGE_FILES.some((name) => base.has(parent + name))) continue;
    const tree = base.paths.some((path) => path.startsWith(folder)) ? base : delivered;
    const around = folderOf(parent.slice(0, -1));
    const users = tree.paths.filter((path) => path.startsWith(around) && isCode(path) && !isTest(path));
    for await (const [path, text] of textsOf(tree, users)) {
      if (!imports(path, text, folder) || !imports(path, (await split(path, text)).product, folder)) continue;
      own.add(folder);
      break;
    }
  }
  return new Set(
    doubtful.filter((path) => {
      const folder = conventionalFolder(path);
      if (folder) return own.has(folder) && !conventionalFolder(path.slice(folder.length));
      const [, root = "", , module] = SHADOW.exec(path) ?? [];
      return !!module && [".py", "/__init__.py"].some((end) => base.has(root + module + end));
    }),
  );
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

const mayHoldTests = (path: string) => path.endsWith(".rs");

/** Which of `paths` are data that the base's tests name and its product does not. */
export async function testData({ config, base }: TreeChange, paths: string[]): Promise<Set<string>> {
  const data = paths.filter((path) => !isCode(path) && base.has(path));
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
  for await (const [user, text] of textsOf(base, found.size ? code.filter((path) => !isTest(path)) : [])) {
    const named = loose.filter(({ path, mention }) => found.has(path) && mention.test(text));
    const product = named.length ? (await split(user, text)).product.replace(/^\s*(\/\/(?!go:)|# |\* ).*/gm, "") : "";
    for (const { path, mention } of named) if (mention.test(product)) found.delete(path);
  }
  return found;
}

/** The words in the lines of the base's tests that import something, to tell which dependencies they need. */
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
