import { posix } from "node:path";
import { pytestOptionsIn } from "../toolchains/python.ts";
import { folderOf, foldersOf, nameOf, readTexts, type TreeChange } from "./change.ts";
import { RUNNER_CONFIG } from "./harness.ts";

/** The files that the base's checks, test scripts and runner configuration load by name. */

const MANIFEST = /^(package\.json|pyproject\.toml|setup\.cfg|conftest\.py)$/;
const SETTING =
  /\b(setupFiles\w*|global(?:Setup|Teardown)|reporters?|(?:test)?[rR]unner|(?:testE|e)nvironment|snapshot(?:Serializers|Resolver)|testSequencer|testResultsProcessor|resolver|preset|preload|require|helpers|pytest_plugins)["']?\s*[:=]\s*(\[[^\]]*\]|\([^)]*\)|(?:\s*-\s.*)+|.*)/g;
const FLAG =
  /(?:^|[\s"'=[])(?:-[rpc]|--(?:require|import|(?:experimental-)?loader|preload|config|file|setupFiles\w*|globalSetup|(?:test-)?reporter|env-file))["',\s=]+([^\s"',\]]+)/g;
const PROGRAM =
  /(?:^|[;&|]\s*)(?:\w+=\S*\s+)*(?:(?:node|tsx|bun|python3?|bash|sh)\s+(?:-\S+\s+)*["']?([^\s"';&|]+)|(\.\/[^\s;&|]+))/gm;
const IMPORT = /\b(?:from|import|require)\s*\(?\s*["'](\.[^"']+)["']/g;
/** Python's settings files. They configure other tools too, whose flags name the product, as `mypy -p shop` does. */
const PYTHON_SETTINGS = /(?<!bunfig)\.(ini|toml|cfg)$/;
const INSTALL_SCRIPT = /^((pre|post)?(install|prepare)|prepublish)$/;

export const isInstallScript = (name: string) => INSTALL_SCRIPT.test(name);

const captured = (text: string, pattern: RegExp) =>
  Array.from(text.matchAll(pattern), (match) => match.findLast(Boolean) ?? "");
/** Whether a path looks like harness. Needed since a check may run, and a configuration import, the product itself. */
const isNotProduct = (path: string) => !/(^|\/)(src|lib|bin|dist)\//.test(path) || /test|check/i.test(nameOf(path));

const settingsIn = (text: string) => [
  ...captured(text, FLAG),
  ...captured(text, SETTING).flatMap((value) => value.replaceAll("<rootDir>", ".").match(/[^\s"'`,[\]]+/g) ?? []),
  ...captured(text, SETTING).flatMap((value) => captured(value, /["'`]([^"'`]+)["'`]/g)),
];

function commandNames(command: string): string[] {
  const makefiles = /\b(g?make|just|task)\b/.test(command)
    ? ["Makefile", "makefile", "GNUmakefile", "justfile", "Taskfile.yml"]
    : [];
  return [...captured(command, FLAG), ...captured(command, PROGRAM).filter(isNotProduct), ...makefiles];
}

function packageNames(text: string, commands: string): string[] {
  try {
    const { scripts = {}, jest, mocha, ava, vitest } = JSON.parse(text);
    const run = new Set(Object.keys(scripts).filter((name) => /^(pre|post)?test/.test(name) || isInstallScript(name)));
    const calledBy = (command: string) => command.split(/[\s;&|"']+/).filter((word) => Object.hasOwn(scripts, word));
    for (const name of calledBy(commands)) run.add(name);
    for (const name of run) for (const next of calledBy(String(scripts[name]))) run.add(next);
    // A build script belongs to the product, even where the tests need it to run first.
    const testing = [...run].filter((name) => !/build|compile|generate/.test(name));
    return [
      ...testing.flatMap((name) => commandNames(String(scripts[name]))),
      ...settingsIn(JSON.stringify({ jest, mocha, ava, vitest }, null, 1)),
    ];
  } catch {
    // A manifest that is not JSON runs nothing.
    return [];
  }
}

/** Which of `paths` the base's harness loads. */
export async function namedByHarness({ config, base }: TreeChange, paths: string[]): Promise<Set<string>> {
  if (paths.length === 0) return new Set();
  const folders = new Set(paths.flatMap(foldersOf).flatMap((folder) => [folder, `${folder}test/`, `${folder}tests/`]));
  const commands = [...config.checks.map(({ command }) => command), config.setup ?? ""].join("\n");
  const named = new Set<string>();
  const add = (folder: string, names: string[]) => {
    for (const name of names) {
      const module = name.replaceAll(".", "/");
      for (const path of [name, name.replace(/\.[cm]?js$/, ""), module, `src/${module}`]) {
        named.add(posix.join(folder, path)).add(posix.normalize(path));
      }
    }
  };
  const isNamed = (path: string) =>
    named.has(path) || named.has(path.replace(/(\/(index|__init__))?\.([cm]?[jt]sx?|py)$/, ""));

  add("", commandNames(commands));
  const isConfig = (path: string) =>
    (folders.has(folderOf(path)) && (MANIFEST.test(nameOf(path)) || RUNNER_CONFIG.test(path))) || named.has(path);
  for (const [path, text] of await readTexts(base, base.paths.filter(isConfig))) {
    const folder = folderOf(path);
    if (nameOf(path) === "package.json") add(folder, packageNames(text, commands));
    else if (nameOf(path) === "conftest.py") add(folder, settingsIn(/^pytest_plugins[^\])]*./m.exec(text)?.[0] ?? ""));
    else add(folder, settingsIn(PYTHON_SETTINGS.test(path) ? pytestOptionsIn(text) : text));
    if (RUNNER_CONFIG.test(path)) add(folder, captured(text, IMPORT).filter(isNotProduct));
  }
  return new Set(paths.filter(isNamed));
}
