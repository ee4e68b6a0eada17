import { existsSync, readdirSync, readFileSync } from "node:fs";
import { delimiter, join, normalize } from "node:path";
import type { z } from "zod";
import { messageOf, Problem } from "../../platform/errors.ts";
import type { Check, Config } from "../../protocol/config.ts";

/** What `waybill init` writes, from what the repository has. */

interface Toolchain {
  check: Check;
  protect: string[];
  allow: string[];
  setup?: string;
}

interface Files {
  has(path: string): boolean;
  read(path: string): string;
  topLevel: string[];
}

const onPath = (program: string) =>
  (process.env.PATH ?? "").split(delimiter).some((dir) => existsSync(join(dir, program)));

const NODE_REPORTERS =
  "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=junit.xml";

interface Manifest {
  scripts?: Record<string, string>;
  dependencies?: Record<string, string>;
  devDependencies?: Record<string, string>;
}

/** A script with the scripts that it runs written out in its place. */
function expand(scripts: Record<string, string>, name: string, depth = 3): string {
  const script = scripts[name] ?? "";
  if (depth === 0) return script;
  return script.replace(/\b(?:npm|pnpm|yarn) run (?:-s )?([\w:-]+)/g, (_, inner) => expand(scripts, inner, depth - 1));
}

function nodeCheck(manager: string, scripts: Record<string, string>, packages: string[]): Check {
  const plain = `${manager} test`;
  // Flags reach only the script's last command.
  const last = scripts.test?.split("&&").at(-1) ?? "";
  const reporting = (command: string) => ({ name: "test", command, junit: "junit.xml" });
  const withFlags = (flags: string) => reporting(`${plain}${manager === "npm" ? " --" : ""} ${flags}`);
  if (/\bvitest\b/.test(last)) return withFlags("--reporter=default --reporter=junit --outputFile.junit=junit.xml");
  if (/\bjest\b/.test(last) && packages.includes("jest-junit"))
    return withFlags("--reporters=default --reporters=jest-junit");
  if (/\bmocha\b/.test(last)) return withFlags("--reporter xunit --reporter-option output=junit.xml");
  const whole = expand(scripts, "test");
  if (/\s--test\b/.test(whole) && !whole.includes("--test-reporter")) {
    return reporting(`NODE_OPTIONS="${NODE_REPORTERS}" ${plain}`);
  }
  return { name: "test", command: plain };
}

function node({ has, read }: Files): Toolchain | null {
  if (!has("package.json")) return null;
  let manifest: Manifest;
  try {
    manifest = JSON.parse(read("package.json"));
  } catch (error) {
    throw new Problem("invalid", `package.json is not valid JSON: ${messageOf(error)}`);
  }
  const { scripts = {} } = manifest;
  if (!scripts.test || scripts.test.includes("no test specified")) return null;
  const packages = Object.keys({ ...manifest.dependencies, ...manifest.devDependencies });
  const manager = has("pnpm-lock.yaml") ? "pnpm" : has("yarn.lock") ? "yarn" : "npm";
  const locked = has("package-lock.json") || has("npm-shrinkwrap.json");
  const install =
    manager === "npm" ? (locked ? "npm ci" : "npm install --no-package-lock") : `${manager} install --frozen-lockfile`;
  // A file that the test script executes defines the check as much as the script does.
  const executed = Array.from(
    expand(scripts, "test").matchAll(
      /(?:^|&&|;|\|\||\b(?:node|tsx|ts-node|bash|sh|tape|--import|--require|-r)\s)\s*([\w.][\w./-]*\.\w+)/g,
    ),
    ([, path = ""]) => normalize(path),
  ).filter((path) => !path.startsWith("..") && has(path));
  const tests = [
    "**/test/**",
    "**/tests/**",
    "**/__tests__/**",
    "**/*.{test,spec}.*",
    "**/{test,test-*,*-test,*_test}.{js,cjs,mjs,ts}",
  ];
  const settings = ["**/package.json", ".npmrc", "{vite,vitest,jest,ava}.{config,setup,workspace}.*", ".mocharc*"];
  const managerSettings = { npm: [], pnpm: ["pnpm-workspace.yaml", ".pnpmfile.cjs"], yarn: [".yarnrc*"] }[manager];
  return {
    check: nodeCheck(manager, scripts, packages),
    protect: [...tests, ...settings, ...managerSettings, ...executed],
    allow: [`${manager} test`, `${manager} run *`],
    setup: packages.length ? install : undefined,
  };
}

function python({ has, topLevel }: Files): Toolchain | null {
  const settings = ["pyproject.toml", "pytest.ini", "setup.cfg", "tox.ini"];
  const marked = [...settings, "setup.py", "requirements.txt", "conftest.py"].some(has);
  if (!marked && !topLevel.some((name) => /^test_.*\.py$/.test(name))) return null;
  const pytest = has("uv.lock") ? "uv run pytest" : "python3 -m pytest";
  return {
    check: { name: "pytest", command: `${pytest} --junitxml=junit-python.xml`, junit: "junit-python.xml" },
    // A pytest.py or pytest/ at the root would be imported in place of pytest.
    protect: [
      "**/tests/**",
      "**/test_*.py",
      "**/*_test.py",
      "**/conftest.py",
      ...settings,
      ".pytest.ini",
      "pytest.py",
      "pytest/**",
    ],
    allow: [pytest, `${pytest} *`],
    setup: has("uv.lock") ? "uv sync --frozen" : undefined,
  };
}

function go({ has }: Files): Toolchain | null {
  if (!has("go.mod")) return null;
  return {
    check: onPath("gotestsum")
      ? { name: "go-test", command: "gotestsum --junitfile junit-go.xml -- ./...", junit: "junit-go.xml" }
      : { name: "go-test", command: "go test ./..." },
    protect: ["**/*_test.go", "**/testdata/**", "**/go.mod", "go.work"],
    allow: ["go test *", "go build *", "go vet *"],
  };
}

function rust({ has, read }: Files): Toolchain | null {
  if (!has("Cargo.toml")) return null;
  const nextest = has(".config/nextest.toml") ? read(".config/nextest.toml") : "";
  const [, profile, report] = /\[profile\.([\w-]+)\.junit\][^[]*?path\s*=\s*"([^"]+)"/.exec(nextest) ?? [];
  return {
    check: profile
      ? {
          name: "cargo-test",
          command: `cargo nextest run --profile ${profile}`,
          junit: `target/nextest/${profile}/${report}`,
        }
      : { name: "cargo-test", command: "cargo test" },
    protect: ["**/tests/**", "**/Cargo.toml", ".cargo/**", ".config/nextest.toml"],
    allow: ["cargo test", "cargo test *", "cargo build", "cargo check"],
  };
}

function make({ has, read }: Files): Toolchain | null {
  const makefile = ["GNUmakefile", "makefile", "Makefile"].find(has);
  const target = makefile && /^(test|check)\s*:/m.exec(read(makefile))?.[1];
  if (!target) return null;
  return {
    check: { name: `make-${target}`, command: `make ${target}` },
    protect: ["**/test/**", "**/tests/**", "test*.*", "**/{GNUmakefile,makefile,Makefile}", "**/*.mk"],
    allow: ["make", `make ${target}`],
  };
}

export function detectConfig(root: string): z.input<typeof Config> {
  const files: Files = {
    has: (path) => existsSync(join(root, path)),
    read: (path) => new TextDecoder().decode(readFileSync(join(root, path))),
    topLevel: readdirSync(root),
  };
  const languages = [node, python, go, rust].map((detect) => detect(files)).filter((found) => found !== null);
  const toolchains = languages.length ? languages : [make(files)].filter((found) => found !== null);
  const all = (pick: (toolchain: Toolchain) => string[]) => [...new Set(toolchains.flatMap(pick))];
  return {
    checks: toolchains.map(({ check }) => check),
    protect: all(({ protect }) => protect),
    allow: all(({ allow }) => allow),
    setup: all(({ setup }) => (setup ? [setup] : [])).join(" && ") || undefined,
  };
}
