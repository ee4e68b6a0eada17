import { execFile } from "node:child_process";
import { copyFileSync, existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, delimiter, dirname, join, resolve } from "node:path";
import { promisify } from "node:util";
import { packageFile } from "../../local/home.ts";
import type { Config } from "../../protocol/config.ts";
import type { ProjectPaths } from "./foreign.ts";
import { programFinder, virtualEnvironmentIn, wordsOf } from "./tools.ts";
import { contentsOf } from "./worktrees.ts";

/** Makes Python load the tree under check, whatever its environment has installed. See sitecustomize.py. */

const HOOK = "sitecustomize.py";
const ASK_TIMEOUT_MS = 60_000;

const NOT_A_PROJECT = /(^|\/)(tests?|testing|testdata|fixtures?|examples?|docs?|templates?|vendor|node_modules)\//;
const INSTALLS = /\b(poetry|pdm|pipenv)\b[^;&|]*\b(install|sync|add|update)\b|--active\b/;
const RUNS_PYTHON = /\b(python[\d.]*|pytest|py\.test|tox|nox|uv|poetry|pdm|hatch|pipenv|coverage)\b/;
/** Matches commands that bypass the hook: they replace or unset PYTHONPATH, or use a flag or tool that ignores it. */
const DROPS_HOOK =
  /\bPYTHONPATH\s*:?=(?![^\s;]*\$+[{(]?PYTHONPATH)|\b(unset|-u)\s+PYTHONPATH|\benv\s+(-i|-u\s*PYTHONPATH)|\bpython[\d.]*(\s+-[XW]\s*\S+|\s+-[a-bd-ln-zA-Z]+)*\s+-[a-zA-Z]*[IE]|\b(tox|nox)\b/;

export interface PythonProject {
  /** The project's name, normalised as in its .dist-info folder. Empty where no file states it. */
  name: string;
  dir: string;
  /** The folder that holds its top-level packages. */
  source: string;
}

export function pythonProjects({ dir, paths }: ProjectPaths): PythonProject[] {
  const manifests = paths.filter((path) => /(^|\/)(pyproject\.toml|setup\.(py|cfg))$/.test(path));
  const folders = new Set([".", ...manifests.filter((path) => !NOT_A_PROJECT.test(path)).map(dirname)]);
  return Array.from(folders, (folder) => {
    const read = (file: string) => contentsOf(join(dir, folder, file));
    const [toml, cfg, script] = [read("pyproject.toml"), read("setup.cfg"), read("setup.py")];
    const name =
      /^\[(?:project|tool\.poetry)\](?:(?!^\[)[\s\S])*?^\s*name\s*=\s*["']([\w.-]+)/m.exec(toml) ??
      /^name\s*[=:]\s*([\w.-]+)/m.exec(cfg) ??
      /\bname\s*=\s*["']([\w.-]+)["']/.exec(script);
    const stated =
      /(?:\bwhere\s*=\s*\[?|\bfrom\s*=|python-source\s*=|package.dir\s*=\s*\{?\s*(?:""|'')?\s*[=:])\s*["']?([\w/-]+)/.exec(
        toml + cfg + script,
      );
    // A `src` that is itself a package is imported from the folder above it.
    const holdsPackages = (source: string) => {
      const prefix = `${join(folder, source)}/`;
      const files = paths.filter((path) => path.startsWith(prefix) && path.endsWith(".py"));
      return files.length > 0 && !files.includes(`${prefix}__init__.py`);
    };
    const source = [stated?.[1] ?? "src", "src"].find(holdsPackages) ?? ".";
    return {
      name: (name?.[1] ?? "").toLowerCase().replace(/[-_.]+/g, "_"),
      dir: join(dir, folder),
      source: join(dir, folder, source),
    };
  });
}

/** Fills the folder that goes on PYTHONPATH: the hook, and a `places` file with the paths that it needs. */
export function writePythonHook(hookDir: string, site: ProjectPaths, config: Config, purpose: "setup" | "check"): void {
  const built = packageFile(`dist/python/${HOOK}`);
  const source = new URL(HOOK, import.meta.url);
  rmSync(hookDir, { recursive: true, force: true });
  mkdirSync(hookDir, { recursive: true });
  copyFileSync(existsSync(source) ? source : built, join(hookDir, HOOK));
  const rows = [
    ["tree", site.dir, config.setup ? "set up" : ""],
    ...site.worktrees.map((path) => ["worktree", path]),
    // Projects are listed for checks only: an installer that saw the sources would think the project was installed.
    ...(purpose === "check" ? pythonProjects(site) : []).map(({ name, dir, source }) => ["project", name, dir, source]),
  ];
  writeFileSync(join(hookDir, "places"), rows.map((row) => `${row.length}\0${row.join("\0")}\0`).join(""));
}

/** `env` with the project's virtual environment active: the one in scratch, or else the one in the user's checkout. */
export function pythonEnvironment(
  { dir, paths, venv: users }: ProjectPaths,
  inherited: NodeJS.ProcessEnv,
  { command, purpose }: { command: string; purpose: "setup" | "check" },
): NodeJS.ProcessEnv {
  const own = virtualEnvironmentIn(dir);
  const venv = own ?? users;
  // Hard links would let a check edit uv's cache. Bytecode that a check writes is swept, so `setup` writes it.
  const env: NodeJS.ProcessEnv = { ...inherited, UV_LINK_MODE: process.platform === "darwin" ? "clone" : "copy" };
  if (purpose === "setup") env.UV_COMPILE_BYTECODE ??= "1";
  if (venv) Object.assign(env, { VIRTUAL_ENV: venv, PATH: `${join(venv, "bin")}${delimiter}${env.PATH}` });
  // These tools install into whichever environment is active, and would point the user's at scratch.
  const installs = INSTALLS.test(command) || (purpose === "setup" && paths.includes("poetry.lock"));
  if (!own && (installs || (purpose === "setup" && !/\bpip\b/.test(command)))) delete env.VIRTUAL_ENV;
  if (installs) delete env.CONDA_PREFIX;
  if (installs || own || purpose === "setup") {
    Object.assign(env, { POETRY_VIRTUALENVS_IN_PROJECT: "true", POETRY_VIRTUALENVS_CREATE: "true" });
  }
  return env;
}

/** The text of a command, followed by that of the tree's scripts and makefiles that it runs. */
function withScripts({ dir, paths }: ProjectPaths, command: string): string {
  const named = wordsOf(command).map((word) => join(word));
  if (named.includes("make")) named.push("Makefile", "makefile", "GNUmakefile");
  if (named.includes("just")) named.push("justfile", "Justfile");
  if (/\b(npm|pnpm|yarn|bun)\b/.test(command)) named.push("package.json");
  const scripts = paths.filter((path) => named.includes(path) && !/\.(py|toml|ini|cfg)$/.test(path));
  const text = [command, ...scripts.map((path) => contentsOf(join(dir, path)))].join("\n");
  return text.replace(/^\s*#.*/gm, "");
}

export const runsPython = (site: ProjectPaths, command: string) => RUNS_PYTHON.test(withScripts(site, command));

/** The interpreter that a command runs: the one that it names, or that the script it names starts with. */
export function interpreterOf(
  { dir }: Pick<ProjectPaths, "dir">,
  env: NodeJS.ProcessEnv,
  command: string,
): string | undefined {
  const find = programFinder(env);
  for (const word of [...wordsOf(command), "python3", "python"]) {
    if (!/^(python[\d.]*|py\.?test|coverage)$/.test(basename(word))) continue;
    const path = find(/^[^/].*\//.test(word) ? join(dir, word) : word);
    if (path && basename(word).startsWith("python")) return path;
    const named = path && /^#!(\/\S*python[\d.]*)\s/.exec(contentsOf(path))?.[1];
    if (named) return named;
  }
  return undefined;
}

export async function askPython(python: string, args: string[], cwd: string, env: NodeJS.ProcessEnv) {
  return (await promisify(execFile)(python, args, { cwd, env, timeout: ASK_TIMEOUT_MS })).stdout;
}

/** A script without the settings of PYTHONPATH that put the tree's own packages first, as `PYTHONPATH=src` does. */
function withoutOwnPaths(site: ProjectPaths, script: string): string {
  const sources = pythonProjects(site).map(({ source }) => source);
  // A relative path means the tree's root only for as long as the script stays there.
  if (/\bcd\s/.test(script)) return script;
  return script.replace(/\bPYTHONPATH\s*:?=\s?["']?([^\s;"']+)/g, (setting, value: string) => {
    const entries = value.replace(/\$[{(]?(PWD|pwd|CURDIR)[})]?/g, ".").split(":");
    const folders = entries.map((entry) => resolve(site.dir, entry));
    return sources.every((source) => folders.includes(source)) ? "" : setting;
  });
}

/** The path of a copy of the project installed outside scratch, if `command` starts Python without the hook. */
export async function foreignPythonCode(site: ProjectPaths, env: NodeJS.ProcessEnv, command: string, hookDir: string) {
  if (!env.PYTHONPATH?.startsWith(hookDir)) return undefined;
  if (!hookDir.includes(delimiter) && !DROPS_HOOK.test(withoutOwnPaths(site, withScripts(site, command))))
    return undefined;
  const python = interpreterOf(site, env, command);
  if (!python) return undefined;
  const answer = await askPython(python, [join(hookDir, HOOK)], site.dir, { ...env, PYTHONPATH: undefined }).catch(
    () => `the environment of ${python}, which could not be inspected`,
  );
  return answer || undefined;
}
