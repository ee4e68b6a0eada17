import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { Problem } from "../../../platform/errors.ts";
import { CONFIG_FILE, Config } from "../../../protocol/config.ts";
import type { Pinned } from "../../../protocol/evidence.ts";
import type { Repository } from "../repository.ts";
import { configAt, detectedConfig, parseConfig, sameConfig, workingConfig } from "./config.ts";
import { commitOf } from "./history.ts";
import { permissionsOf } from "./pin.ts";
import { readRefs } from "./refs.ts";
import { wasPinned } from "./remembered.ts";

/** Returns the configuration that the server sent back with a job. Throws unless it really is this repository's. */
export async function assertOwnConfig(repository: Repository, pinned: Pinned): Promise<Config> {
  const { data: config } = Config.safeParse(pinned.config);
  if (config && (wasPinned(repository, { ...pinned, config }) || (await isOwn(repository, pinned, config))))
    return config;
  throw new Problem("conflict", `The run's configuration is not this repository's ${CONFIG_FILE}. Start a new run.`);
}

async function isOwn(repository: Repository, pinned: Pinned, given: Config): Promise<boolean> {
  const own = await configNow(repository, pinned);
  if (!own) return false;
  if (pinned.baseSource === "caller") {
    return sameConfig(given, { ...own, ...(await permissionsOf(repository, await readRefs(repository.userGit))) });
  }
  const byFirstRelease = pinned.configSource === "detected" && !pinned.folder;
  return sameConfig(given, own) || (byFirstRelease && couldBeDetected(repository, given, own));
}

async function configNow(repository: Repository, { base, configSource }: Pinned): Promise<Config | null> {
  const git = repository.userGit;
  if (!(await commitOf(git, base))) return null;
  const committed = await configAt(git, base);
  if (committed) return configSource === "base" ? parseConfig(committed, "in the base") : null;
  if (configSource === "detected") return detectedConfig(repository, await git.text(["rev-parse", `${base}^{tree}`]));
  const own = configSource === "working_copy" && workingConfig(repository);
  return own ? parseConfig(own, "in the working copy") : null;
}

const NODE_REPORTERS =
  "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination=junit.xml";
const RUNNER_FLAGS = [
  "--reporter=default --reporter=junit --outputFile.junit=junit.xml",
  "--reporters=default --reporters=jest-junit",
  "--reporter xunit --reporter-option output=junit.xml",
];

/** The commands and `allow` patterns that release 0.1.0 detected, by the files that led to them. */
const FIRST_RELEASE = [
  {
    files: ["package.json"],
    commands: ["npm", "pnpm", "yarn"].flatMap((manager) => [
      `${manager} test`,
      `${manager} run *`,
      `NODE_OPTIONS="${NODE_REPORTERS}" ${manager} test`,
      ...RUNNER_FLAGS.map((flags) => `${manager} test ${manager === "npm" ? "-- " : ""}${flags}`),
      ...(manager === "npm" ? ["npm ci", "npm install --no-package-lock"] : [`${manager} install --frozen-lockfile`]),
    ]),
  },
  {
    files: [
      "pyproject.toml",
      "pytest.ini",
      "setup.cfg",
      "tox.ini",
      "setup.py",
      "requirements.txt",
      "conftest.py",
      "test_*.py",
    ],
    commands: ["uv run pytest", "python3 -m pytest"]
      .flatMap((pytest) => [pytest, `${pytest} *`, `${pytest} --junitxml=junit-python.xml`])
      .concat("uv sync --frozen"),
  },
  {
    files: ["go.mod"],
    commands: ["gotestsum --junitfile junit-go.xml -- ./...", "go test ./...", "go test *", "go build *", "go vet *"],
  },
  { files: ["Cargo.toml"], commands: ["cargo test", "cargo test *", "cargo build", "cargo check"] },
  { files: [".config/nextest.toml"], commands: ["cargo nextest run --profile NAME"] },
  { files: ["GNUmakefile", "makefile", "Makefile"], commands: ["make", "make test", "make check"] },
];

/** Whether release 0.1.0, which detected from the folder, or today's detector could have written all that `given` runs. */
function couldBeDetected({ root }: Repository, given: Config, today: Config): boolean {
  const commandsOf = ({ checks, allow, setup }: Config) => [
    ...checks.map(({ command }) => command),
    ...allow,
    ...(setup?.split(" && ") ?? []),
  ];
  const hasPythonTest = readdirSync(root).some((name) => /^test_.*\.py$/.test(name));
  const has = (file: string) => (file === "test_*.py" ? hasPythonTest : existsSync(join(root, file)));
  const possible = new Set([
    ...commandsOf(today),
    ...FIRST_RELEASE.filter(({ files }) => files.some(has)).flatMap(({ commands }) => commands),
  ]);
  const isPossible = (command: string) =>
    possible.has(command.replace(/(?<=^cargo nextest run --profile )[\w-]+$/, "NAME"));
  const { checks, protect, allow, setup } = given;
  return sameConfig(given, Config.parse({ checks, protect, allow, setup })) && commandsOf(given).every(isPossible);
}
