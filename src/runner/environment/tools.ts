import { statSync } from "node:fs";
import { homedir } from "node:os";
import { basename, delimiter, dirname, isAbsolute, join } from "node:path";
import { version } from "../../../package.json";
import { sha256 } from "../../platform/crypto.ts";
import type { Config } from "../../protocol/config.ts";
import type { Repository } from "../git/repository.ts";
import { isPythonEnvironment, relocated } from "./variables.ts";
import { contentsOf, listing, realPath, worktreesOf } from "./worktrees.ts";

/** Fingerprints the programs and installed packages that the checks run with, from files alone. Starts no process. */

const TOOLCHAIN =
  "sh node npm pnpm yarn bun deno python python3 pytest uv poetry go cargo rustc java mvn gradle cmake make cc c++ ruby";

/** Files in the home folder that choose a tool's version, or set its options. */
const HOME_SETTINGS = [
  ".tool-versions .nvmrc .npmrc .yarnrc .yarnrc.yml .config/mise/config.toml .volta/tools/user/platform.json",
  ".rbenv/version .config/go/env .m2/settings.xml .mavenrc .gradle/gradle.properties .gradle/init.gradle .gradle/init.d",
].flatMap((line) => line.split(" "));

function identity(path: string): string | null {
  try {
    const stat = statSync(path, { throwIfNoEntry: false });
    return stat ? `${realPath(path)} ${stat.size} ${stat.mtimeMs}` : null;
  } catch {
    return null;
  }
}

/** Each word of a command that may name a program. */
export const wordsOf = (command: string) => command.split(/[\s;&|()<>"'`=]+/).filter((word) => /^[\w/.]/.test(word));

/** Finds programs as the shell would, in the absolute entries of PATH. */
export function programFinder({ PATH = "" }: NodeJS.ProcessEnv): (name: string) => string | undefined {
  const dirs = PATH.split(delimiter).filter(isAbsolute);
  return (name) => (name.includes("/") ? [name].filter(isAbsolute) : dirs.map((dir) => join(dir, name))).find(identity);
}

export const virtualEnvironmentIn = (dir: string) =>
  [".venv", "venv"].map((name) => join(dir, name)).find(isPythonEnvironment);

/** The folder's virtual environment. A linked worktree that has none, with none active, uses the main one's. */
export const projectEnvironment = ({ root, commonDir }: Repository, env: NodeJS.ProcessEnv) =>
  virtualEnvironmentIn(root) ??
  (basename(commonDir) === ".git" && !env.VIRTUAL_ENV ? virtualEnvironmentIn(dirname(commonDir)) : undefined);

function installedPackages(prefix: string): unknown[] {
  const lib = join(prefix, "lib");
  const folders = listing(lib)
    .filter((name) => /^(python|pypy)/.test(name))
    .flatMap((name) => ["site-packages", "dist-packages"].map((site) => join(lib, name, site)));
  return folders.map((folder) =>
    listing(folder)
      .filter((name) => name !== "__pycache__")
      .map((name) => (/\.(pth|py|egg-link|dist-info)$/.test(name) ? identity(join(folder, name)) : name)),
  );
}

const foldersAbove = (dir: string): string[] =>
  dir === dirname(dir) ? [] : [dirname(dir), ...foldersAbove(dirname(dir))];

export function toolsDigest(repository: Repository, config: Config, env: NodeJS.ProcessEnv): string {
  const home = env.HOME || homedir();
  const venv = projectEnvironment(repository, env);
  // Ignores PATH entries inside a worktree: checks find those in scratch, as part of the tree or made by `setup`.
  const { PATH } = relocated({ PATH: env.PATH }, worktreesOf(repository), "/dev/null");
  const find = programFinder({ PATH: venv ? `${join(venv, "bin")}${delimiter}${PATH}` : PATH });
  const commands = [config.setup, config.dogfood, ...config.checks.map(({ command }) => command)];
  const names = new Set([...TOOLCHAIN.split(" "), ...commands.flatMap((command) => wordsOf(command ?? ""))]);
  const programs = [...names]
    .flatMap((name) => find(name) ?? [])
    .filter((path) => basename(dirname(path)).endsWith("bin") || statSync(path).mode & 0o111)
    .filter((path) => statSync(path).isFile());

  const pyenv = env.PYENV_ROOT || join(home, ".pyenv");
  const asdf = env.ASDF_DATA_DIR || join(home, ".asdf");
  const rustup = env.RUSTUP_HOME || join(home, ".rustup");
  const inside = (dir: string) => listing(dir).map((name) => join(dir, name));
  const above = foldersAbove(repository.cache);
  const settings = [
    ...HOME_SETTINGS.map((name) => join(home, name)),
    ...above.flatMap((dir) => [".python-version", ".tool-versions", "node_modules"].map((name) => join(dir, name))),
    ...inside(join(rustup, "toolchains")).map((dir) => join(dir, "bin", "rustc")),
    join(env.CARGO_HOME || join(home, ".cargo"), "config.toml"),
    ...(env.JAVA_HOME ? [join(env.JAVA_HOME, "release")] : []),
  ];
  const chosen = [join(pyenv, "version"), join(rustup, "settings.toml"), join(home, ".nvm", "alias", "default")];

  const pythons = programs.filter((path) => /^(python[\d.]*|pytest)$/.test(basename(path)));
  const prefixes = pythons.flatMap((path) => {
    if (basename(dirname(path)) !== "shims") return [path, realPath(path)].map((file) => dirname(dirname(file)));
    const manager = dirname(dirname(path));
    return [...inside(join(manager, "versions")), ...inside(join(manager, "installs", "python"))];
  });
  const sites = new Set([...prefixes, ...(prefixes.includes("/usr") ? ["/usr/local"] : []), join(home, ".local")]);
  return sha256(
    JSON.stringify([
      version,
      [...programs, ...settings].map(identity),
      chosen.map(contentsOf),
      inside(join(asdf, "installs")).map(listing),
      [...sites].map(installedPackages),
    ]),
  );
}
