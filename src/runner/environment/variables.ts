import { existsSync } from "node:fs";
import { delimiter, isAbsolute, join } from "node:path";
import { secretsIn } from "../../platform/secrets.ts";
import type { Config } from "../../protocol/config.ts";
import { GIT_LOCATION } from "../git/git.ts";
import { counterpart, realPath } from "./worktrees.ts";

/** Variables hidden from commands: Waybill's own, and those from `npm start`, which would mislead the project's npm. */
const OURS = /^(WAYBILL_|NODE_CHANNEL_|INIT_CWD$|npm_(package|lifecycle)_|npm_config_(local_prefix|loglevel)$)/;
const OUR_TOKEN = /\bwb_[a-z]+_[\w-]{40}/;

/** The environment of every command, and the values to mask in what commands print. */
export function commandEnvironment(token: string): { env: NodeJS.ProcessEnv; secrets: string[] } {
  const passed = Object.entries(process.env).filter(
    ([name, value = ""]) => !OURS.test(name) && !GIT_LOCATION.test(name) && !OUR_TOKEN.test(value),
  );
  return { env: Object.fromEntries(passed), secrets: [token, ...secretsIn(process.env)] };
}

const anyOf = (groups: string[], flags = "") => new RegExp(`^(${groups.join(" ").split(" ").join("|")})$`, flags);

/** Variables that inject code, choose tests, rewrite expectations, or send build output to a shared folder. */
const STEERING = anyOf([
  // Shells and loaders
  "BASH_ENV BASH_FUNC_.* SHELLOPTS BASHOPTS CDPATH GLOBIGNORE ZDOTDIR LD_PRELOAD LD_AUDIT DYLD_INSERT_LIBRARIES",
  // Python
  "PYTEST_.* PYTHON(PATH|STARTUP|OPTIMIZE|HOME|INSPECT|WARNINGS|BREAKPOINT|SAFEPATH|PYCACHEPREFIX|EXECUTABLE|PLATLIBDIR)",
  "PYTHON_PRESITE DJANGO_SETTINGS_MODULE COVERAGE_(PROCESS_START|PROCESS_CONFIG|RCFILE|FILE) COV_CORE_.* NOSE_.* MYPYPATH",
  "TOXENV TOX_(SKIP_ENV|OVERRIDE|WORK_DIR|CONFIG_FILE) NOXSESSION HYPOTHESIS_(PROFILE|STORAGE_DIRECTORY)",
  "UV_(PROJECT|PROJECT_ENVIRONMENT|WORKING_DIR|WORKING_DIRECTORY|ENV_FILE|NO_SYNC|NO_EDITABLE) (MYPY|RUFF)_CACHE_DIR",
  // JavaScript
  "NODE_(OPTIONS|PATH|TEST_.*|V8_COVERAGE|REPL_EXTERNAL_MODULE|PRESERVE_SYMLINKS.*) BUN_(OPTIONS|INSPECT_PRELOAD)",
  "VITEST(_.*)? JEST_.* MOCHA_OPTIONS JASMINE_CONFIG_PATH TAP_.* TS_NODE_.* TSX_TSCONFIG_PATH ESBUILD_BINARY_PATH",
  "PW_TEST_.* PWTEST_.* PWDEBUG TESTBRIDGE_TEST_ONLY",
  // Go
  "GOFLAGS GOWORK GOCACHEPROG GO111MODULE GOOS GOARCH GOEXPERIMENT",
  // Rust
  "RUST(DOC)?FLAGS RUSTC RUSTDOC RUSTC_(WORKSPACE_)?WRAPPER RUSTC_BOOTSTRAP CARGO_ENCODED_RUST(DOC)?FLAGS",
  "CARGO_TARGET_(DIR|.*_(RUNNER|RUST(DOC)?FLAGS)) CARGO_BUILD_(RUST.*|TARGET|TARGET_DIR|BUILD_DIR) CARGO_ALIAS_.*",
  "CARGO_PROFILE_.* NEXTEST_.*",
  // Java
  "JAVA_TOOL_OPTIONS _JAVA_OPTIONS JDK_JAVA_OPTIONS JAVA_OPTS CLASSPATH MAVEN_(ARGS|OPTS|CONFIG|BASEDIR) GRADLE_OPTS",
  "ORG_GRADLE_PROJECT_(?!.*([Uu]ser|[Pp]assword|[Tt]oken)).*",
  // Make, CMake, C and C++
  "(GNU)?MAKEFLAGS MFLAGS MAKEFILES MAKEOVERRIDES CMAKE_(TOOLCHAIN_FILE|CROSSCOMPILING_EMULATOR|.*_LAUNCHER)",
  "GTEST_(?!COLOR).* CTEST_NO_TESTS_ACTION",
  // Ruby, Perl, PHP and .NET
  "RUBYOPT RUBYLIB BUNDLE_GEMFILE SPEC SPEC_OPTS TESTOPTS PERL5OPT PERL5LIB PERLLIB PHP_INI_SCAN_DIR DOTNET_STARTUP_HOOKS",
  // Snapshots
  "UPDATE_(SNAPSHOTS?|SNAPS|EXPECT|GOLDENS?) (SNAPSHOTS?|GOLDEN)_UPDATE SNAPSHOTS INSTA_.* TRYBUILD TRYCMD BLESS",
]);

/** Package manager settings that can steer a check in the same ways. They are read in any letter case. */
const PACKAGE_MANAGER = anyOf(
  [
    "p?npm_config_(script.shell|shell.emulator|node.options|ignore.scripts|if.present|workspaces?|filter|dry.run)",
    "p?npm_config_(global|call|onload.script|(global.)?pnpmfile|modules.dir|virtual.store.dir|enable.pre.post.scripts)",
    "yarn_(script.shell|ignore.scripts|enable.scripts|yarn.path|plugins|rc.filename)",
  ],
  "i",
);

/** Options that only size the heap or say how to reach a registry. They are kept when a variable is withheld. */
const HARMLESS_OPTION =
  /^(--max[-_](old|semi)[-_]space[-_]size=\d+|--use-(openssl-ca|system-ca|env-proxy)|--dns-result-order=\w+|-X(mx|ms|ss)\w+|-D(https?\.(proxy\w+|nonProxyHosts)|javax\.net\.ssl\.\w+|java\.net\.\w+)=[^\s"']*)$/;
const HOLDS_OPTIONS = /^(NODE_OPTIONS|.*JAVA.*_OPTIONS|(JAVA|MAVEN|GRADLE)_OPTS)$/;

/** The part of `env` that checks and `setup` inherit, and the names of the variables withheld in whole or in part. */
export function checkEnvironment(
  config: Config,
  env: NodeJS.ProcessEnv,
): { env: NodeJS.ProcessEnv; withheld: string[] } {
  const passed: NodeJS.ProcessEnv = {};
  const withheld: string[] = [];
  for (const [name, value] of Object.entries(env)) {
    if (value === undefined) continue;
    if (config.env?.includes(name) || !(STEERING.test(name) || PACKAGE_MANAGER.test(name))) {
      passed[name] = value;
      continue;
    }
    const words = value.split(/\s+/).filter(Boolean);
    const kept = HOLDS_OPTIONS.test(name) ? words.filter((word) => HARMLESS_OPTION.test(word)) : [];
    if (kept.length > 0) passed[name] = kept.join(" ");
    if (kept.length < words.length) withheld.push(name);
  }
  return { env: passed, withheld: withheld.sort() };
}

const SEARCH_PATH = /^(PATH|(PYTHON|NODE_|CLASS|(DY)?LD_LIBRARY_)PATH|RUBYLIB|PERL5LIB)$/;

export const isPythonEnvironment = (dir: string) =>
  existsSync(join(dir, "pyvenv.cfg")) || existsSync(join(dir, "conda-meta"));

/** `env` with each search path entry inside a worktree redirected to the same place in `dir`. */
export function relocated(env: NodeJS.ProcessEnv, worktrees: string[], dir: string): NodeJS.ProcessEnv {
  const move = (entry: string) =>
    (isAbsolute(entry) && !isPythonEnvironment(join(entry, "..")) && counterpart(worktrees, dir, realPath(entry))) ||
    entry;
  const entries = Object.entries(env).map(([name, value = ""]) => [
    name,
    SEARCH_PATH.test(name) ? value.split(delimiter).map(move).join(delimiter) : value,
  ]);
  return Object.fromEntries(entries);
}
