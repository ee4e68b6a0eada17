import { posix } from "node:path";
import { quote } from "shlex";
import { pathMatcher } from "../paths.ts";
import type { TreeFiles } from "../tree-files.ts";
import { isWithin, projectsBelow } from "./nested.ts";
import { programOf, valuesOf } from "./shell.ts";
import { sourceOf } from "./source.ts";
import { readTexts, readToml, stopsAtFailure, type Toolchain } from "./toolchain.ts";

const SETTINGS = ["pyproject.toml", "pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", "setup.cfg", "tox.ini"];
const MARKERS = [...SETTINGS, "setup.py", "requirements.txt", "conftest.py"];
const TOOLING = ["setup.py", "noxfile.py", "tasks.py", "sitecustomize.py", "usercustomize.py"];
const TEST_FILE = /(^|\/)(test_[^/]*|[^/]*_test)\.py$/;
const REPORT = "junit-python.xml";

interface Project {
  project: { dependencies?: unknown; "optional-dependencies"?: Record<string, unknown> };
  "dependency-groups": Record<string, unknown>;
  tool: {
    uv?: { "default-groups"?: string[] | "all"; "dev-dependencies"?: unknown; workspace?: object };
    poetry?: { group?: Record<string, { optional?: boolean }> };
  };
}

const hasPytest = (requirements: unknown) => /"pytest\b/i.test(JSON.stringify(requirements ?? ""));
const holdingPytest = (lists: Record<string, unknown> = {}) =>
  Object.keys(lists).filter((name) => hasPytest(lists[name]));

/** The options with which uv installs pytest, where a plain `uv sync` would not. */
function uvOptions({ project, tool, "dependency-groups": groups }: Partial<Project>): string {
  const all = tool?.uv?.workspace ? " --all-packages" : "";
  const usual = tool?.uv?.["default-groups"] ?? ["dev"];
  const holders = holdingPytest(groups);
  if (hasPytest([project?.dependencies, tool?.uv?.["dev-dependencies"]])) return all;
  if (holders.some((name) => usual === "all" || usual.includes(name))) return all;
  const [extra] = holdingPytest(project?.["optional-dependencies"]);
  return holders[0] ? `${all} --group ${quote(holders[0])}` : extra ? `${all} --extra ${quote(extra)}` : all;
}

/** The options with which Poetry installs pytest, where a plain `poetry install` would not. */
function poetryOptions({ project, tool }: Partial<Project>): string {
  const groups = tool?.poetry?.group ?? {};
  const group = holdingPytest(groups).find((name) => groups[name]?.optional);
  const [extra] = holdingPytest(project?.["optional-dependencies"]);
  return group ? ` --with ${quote(group)}` : extra ? ` --extras ${quote(extra)}` : "";
}

async function environmentOf(files: TreeFiles): Promise<{ pytest: string; setup?: string }> {
  const project = await readToml<Project>(files, "pyproject.toml");
  if (files.has("uv.lock")) {
    const options = `--frozen${uvOptions(project)}`;
    return { pytest: `uv run ${options} pytest`, setup: `uv sync ${options}` };
  }
  if (files.has("poetry.lock"))
    return { pytest: "poetry run pytest", setup: `poetry install --no-interaction${poetryOptions(project)}` };
  return { pytest: "python3 -m pytest" };
}

const SETTING_VALUE = /\s*[=:]\s*("""[\s\S]*?"""|'''[\s\S]*?'''|\[[^\]]*\]|.*(?:\r?\n[ \t]+.*)*)/;

/** The words of a setting in INI or TOML, over as many lines as are indented. */
const wordsOf = (key: string, settings: string) =>
  Array.from(
    settings.replace(/(^|\s)#.*/g, "").matchAll(new RegExp(`^[ \\t]*[\\w.]*${key}${SETTING_VALUE.source}`, "gm")),
  ).flatMap(([, value = ""]) => value.split(/[\s"',[\]]+/));

/** What a settings file gives to pytest: its `addopts`, and the rest of each command that runs it. */
export const pytestOptionsIn = (settings: string) =>
  [...wordsOf("addopts", settings), ...(settings.match(/py\.?test(.*\\\r?\n)*.*/gi) ?? [])].join(" ");

const settingsIn = async (files: TreeFiles, paths: string[]) =>
  [...(await readTexts(files, paths)).values()].join("\n");

/** The option that limits failures, unless a later `--maxfail=0` lifts it. */
function failureLimit(options: string[]): string | undefined {
  const spelled = options.map((word, at) => (word === "--maxfail" ? `${word}=${options[at + 1]}` : word));
  const limit = spelled.findLast((word) => /^(-[qvsl]*x[a-zA-Z]*|--exitfirst|--maxfail=.*)$/.test(word));
  return limit === "--maxfail=0" ? undefined : limit;
}

const isPython = (files: TreeFiles) =>
  MARKERS.some((path) => files.has(path)) || files.paths.some((path) => /^(tests?\/)?test_[^/]*\.py$/.test(path));

export const python: Toolchain = {
  async detect(files) {
    if (!isPython(files)) return null;
    const tests = files.paths.filter((path) => TEST_FILE.test(path));
    const { pytest, setup } = await environmentOf(files);
    const settings = await settingsIn(files, SETTINGS);
    const unlimited = failureLimit(wordsOf("addopts", settings)) ? " --maxfail=0" : "";
    const command = `${pytest} --continue-on-collection-errors${unlimited} --junitxml=${REPORT}`;
    const tooling = new RegExp(`^(${TOOLING.join("|")})$`);
    const source = sourceOf(files, { code: /\.pyi?$/, manifest: "pyproject.toml", tooling, usual: ["src"] });
    const plain = pytest.replace(/^uv .*/, "uv run pytest");
    return {
      checks: [{ name: "pytest", command, junit: REPORT }],
      source,
      protect: [
        ...["**/tests/**", "**/test_*.py", "**/*_test.py", "**/conftest.py", ...SETTINGS],
        // A pytest.py or pytest/ at the root would be imported in place of pytest.
        ...["pytest.py", "pytest/**", ...(source.includes("*.py") ? TOOLING : [])],
      ],
      allow: [plain, `${plain} *`],
      setup,
      hasNoTests: tests.length === 0 && !/^\[(tool[.:])?pytest\b/m.test(settings),
    };
  },
  async unchecked(files) {
    const projects = projectsBelow(files, ["pyproject.toml", "setup.py", "requirements.txt"], TEST_FILE);
    if (!isPython(files)) return projects;
    // Without `testpaths`, pytest collects from the whole tree.
    const collected = wordsOf("testpaths", await settingsIn(files, SETTINGS)).filter(Boolean);
    if (collected.length === 0) return [];
    const isCollected = pathMatcher(collected);
    const tests = files.paths.filter((path) => TEST_FILE.test(path) && isCollected(path));
    return projects.filter((folder) => !tests.some((path) => isWithin(path, folder)));
  },
  runsTests: (call) =>
    /^(pytest|py\.test)$/.test(programOf(call)) ||
    (/^(python[\d.]*|coverage)$/.test(programOf(call)) && valuesOf(call.words, "-m")[0] === "pytest"),
  async stopsEarly({ words, variables, folder }, files) {
    // pytest looks for its settings from the folders that it is given upwards.
    const named = words.slice(1).map((word) => posix.join(folder, word.replace(/^--[\w-]+=/, "")));
    const folders = [".", folder, ...named, ...named.map((path) => posix.dirname(path))];
    const paths = folders.flatMap((at) => [...SETTINGS, ".coveragerc"].map((name) => posix.join(at, name)));
    const settings = await settingsIn(files, [...paths, ...named.filter((path) => /\.(ini|toml|cfg)$/.test(path))]);
    const inherited = valuesOf(variables, "PYTEST_ADDOPTS").flatMap((value) => value.split(/\s+/));
    const options = [...wordsOf("addopts", settings), ...inherited, ...words];
    const flag = failureLimit(options) ?? options.find((word) => /^--(sw|stepwise)\b/.test(word));
    if (flag) return stopsAtFailure(`pytest's \`${flag}\``);
    const covered = options.some((word) => /^--cov\b/.test(word));
    if (covered && /fail[-_]under/.test(`${settings} ${options.join(" ")}`))
      return "a failed test hides whether the coverage threshold was met";
    return undefined;
  },
  async select(_, files) {
    const declared = await settingsIn(files, [
      ...SETTINGS,
      ...files.paths.filter((path) => /requirements.*\.txt$/.test(path)),
    ]);
    return {
      testFile: TEST_FILE,
      only: (paths) => paths.filter((path) => TEST_FILE.test(path)),
      always: ["--continue-on-collection-errors"],
      bail: ["--maxfail=1"],
      coverage: (folder) =>
        /pytest[-_]cov/.test(declared) ? ["--cov=.", `--cov-report=lcov:${folder}/lcov.info`] : undefined,
    };
  },
};
