import { posix } from "node:path";
import { groupBy } from "../../platform/collections.ts";
import { isCode } from "../languages/index.ts";
import { escapeRegExp, folderOf, type TreeChange } from "./change.ts";
import { certainMatcher, conventionalFolder, LIKELY_TEST, SHADOW, testMatcher } from "./harness.ts";
import { split, textsOf } from "./usage.ts";

/** Finds product code that is merely named like a test, or like a test runner. */

const PACKAGE_FILES = ["package.json", "pyproject.toml", "setup.py", "Cargo.toml", "go.mod", "CMakeLists.txt"];
const withoutExtension = (path: string) => path.replace(/\.([cm]?[jt]sx?|py)$/, "");

/** Whether a file imports a module: a folder, or a file without its extension. */
export function imports(path: string, text: string, module: string): boolean {
  const [name = "", parent = ""] = module.split("/").reverse().map(escapeRegExp);
  if (!new RegExp(name).test(text)) return false;
  const relative = Array.from(text.matchAll(/["'](\.\.?\/[^"'\n]*)["']/g), ([, to = ""]) =>
    posix.join(folderOf(path), to),
  );
  const absolute = [
    `^\\s*(from|import)\\s[\\w.]*\\b${parent}(\\.| import .*\\b)${name}\\b`,
    `^\\s*(import\\s|\\w+\\s)?"[\\w./-]*/${parent}/${name}[/"]`,
    `from\\s+["'][@~#]/([^"']*/)?${name}[/"'.]`,
  ];
  const sibling = [`^\\s*(from \\.( import .*\\b)?|from |import |(pub )?mod )${name}\\b(?!\\s+from)`, `["']${name}/`];
  return (
    relative.some((target) => `${withoutExtension(target)}/`.startsWith(`${module}/`)) ||
    new RegExp([...absolute, ...(folderOf(module) === folderOf(path) ? sibling : [])].join("|"), "m").test(text)
  );
}

/** Which of `modules` the product imports. Those that the base has are judged by the base's code. */
async function importedModules(
  { config, base, delivered }: TreeChange,
  modules: Map<string, string[]>,
): Promise<Set<string>> {
  const isTest = testMatcher(config);
  const inBase = (module: string) =>
    modules.get(module)?.some((path) => base.has(path)) || base.paths.some((path) => path.startsWith(`${module}/`));
  // Only nested modules can be product: next to a manifest, a name such as `tests` does mean tests.
  const nested = [...modules.keys()].filter(
    (module) => module.includes("/") && !PACKAGE_FILES.some((name) => base.has(folderOf(module) + name)),
  );
  const imported = new Set<string>();
  for (const tree of [base, delivered]) {
    const asked = nested.filter((module) => (inBase(module) ? base : delivered) === tree);
    const around = [...new Set(asked.map((module) => folderOf(folderOf(module).slice(0, -1))))];
    const users = tree.paths.filter(
      (path) => around.some((folder) => path.startsWith(folder)) && isCode(path) && !isTest(path),
    );
    for await (const [path, text] of textsOf(tree, users)) {
      for (const module of asked.filter((each) => !imported.has(each) && imports(path, text, each))) {
        if (imports(path, (await split(path, text)).product, module)) imported.add(module);
      }
    }
  }
  return imported;
}

/** Which of `paths`, all named like tests or harness, belong to the product. */
export async function productLookalikes(change: TreeChange, paths: string[]): Promise<Set<string>> {
  const { config, base, delivered } = change;
  const isCertain = certainMatcher(config);
  const doubtful = paths.filter((path) => !isCertain(path));
  const modulesOf = (path: string): string[] => {
    const folder = conventionalFolder(path);
    const inner = folder && conventionalFolder(path.slice(folder.length));
    const folders = [folder, inner && folder + inner].flatMap((each) => (each ? each.slice(0, -1) : []));
    return LIKELY_TEST.test(path) ? [...folders, withoutExtension(path)] : folders;
  };
  // Outermost first: what lies in a folder of tests needs no further look.
  let left = doubtful;
  for (let depth = 0; left.some((path) => modulesOf(path)[depth]); depth++) {
    const modules = groupBy(left, (path) => modulesOf(path)[depth] ?? "");
    const imported = await importedModules(change, modules);
    left = [...modules].flatMap(([module, members]) => (module === "" || imported.has(module) ? members : []));
  }
  return new Set(
    left.filter((path) => {
      const [, root = "", , module, rest = ""] = SHADOW.exec(path) ?? [];
      if (!module || [".py", "/__init__.py"].some((end) => base.has(root + module + end))) return true;
      // An installed package outranks a folder without __init__.py.
      return rest.startsWith("/") && !module.includes("test") && !delivered.has(`${root}${module}/__init__.py`);
    }),
  );
}
