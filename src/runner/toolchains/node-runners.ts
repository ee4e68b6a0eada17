import { posix } from "node:path";
import type { ReportFormatName } from "../../protocol/config.ts";
import type { TreeFiles } from "../tree-files.ts";
import { manifestAt } from "./packages.ts";
import { valuesOf } from "./shell.ts";
import { type Invocation, readTexts, type Selection, stopsAtFailure } from "./toolchain.ts";

/** How to recognise and drive one JavaScript test runner. */
export interface NodeRunner {
  /** Matches a command line that runs it, starting at the program. */
  call: RegExp;
  /** The names of its configuration files. */
  settings?: RegExp;
  /** The arguments, or the environment variable, that make it write a report to `path`. */
  asking(path: string): { flags: string[] } | { variable: string };
  report: { format: ReportFormatName; path: string };
  /** Matches options in the project's own command that would clash with `asking`. */
  clash: RegExp;
  /** Whether the version that the project names would not follow `asking` after these words. */
  isTooOld?(versions: Record<string, unknown>, words: string[]): boolean;
  /** The argument that overrides `bail` in its configuration. */
  noBail?: string;
  /** How to run only some of its tests. `uses` says whether the project depends on a package. */
  selection?(uses: (name: string) => boolean): Partial<Selection>;
}

const JUNIT = { format: "junit", path: "junit.xml" } as const;

const NODE_REPORTERS =
  "--test-reporter=spec --test-reporter-destination=stdout --test-reporter=junit --test-reporter-destination";

const RUNNERS: NodeRunner[] = [
  {
    call: /^vitest( |$)/,
    settings: /^vite(st)?\.(config|workspace|shared)\b/,
    asking: (path) => ({ flags: ["--reporter=default", "--reporter=junit", `--outputFile.junit=${path}`] }),
    report: JUNIT,
    clash: /^--outputFile(=|$|\.junit)/,
    noBail: "--bail=0",
    selection: (uses) => ({
      drop: /^--(typecheck|coverage)(\.enabled)?(=true)?$/,
      bail: ["--bail=1"],
      noBail: /^--bail=\d+$/,
      coverage: (folder) =>
        uses("@vitest/coverage-")
          ? ["--coverage.enabled", "--coverage.reporter=lcovonly", `--coverage.reportsDirectory=${folder}`]
          : undefined,
    }),
  },
  {
    call: /^(jest|(react-scripts|craco) test)( |$)/,
    settings: /^jest\.config\b/,
    asking: (path) => ({ flags: ["--json", `--outputFile=${path}`] }),
    report: { format: "jest", path: "jest-results.json" },
    clash: /^--outputFile/,
    noBail: "--bail=0",
    // No `bail` here: Jest writes no report when it bails.
    selection: () => ({
      drop: /^--coverage(=true)?$/,
      coverage: (folder) => ["--coverage", "--coverageReporters=lcovonly", `--coverageDirectory=${folder}`],
    }),
  },
  {
    call: /^_?mocha( |$)/,
    settings: /^\.mocharc\b/,
    asking: (path) => ({ flags: ["--reporter", "xunit", "--reporter-option", `output=${path}`] }),
    report: JUNIT,
    clash: /^(--reporter-options?|-O)(=|$)/,
    // Before 6 it has no --reporter-option, and before 6.2 it refuses a second reporter.
    isTooOld: ({ mocha }, words) =>
      /^[\^~]?[0-5]\./.test(String(mocha)) ||
      (/^~?6\.[01]\./.test(String(mocha)) && words.some((word) => /^(--reporter|-R)(=|$)/.test(word))),
    noBail: "--no-bail",
    selection: () => ({ bail: ["--bail"], noBail: /^--no-bail$/ }),
  },
  {
    call: /^bun test( |$)/,
    settings: /^bunfig\.toml$/,
    asking: (path) => ({ flags: ["--reporter=junit", `--reporter-outfile=${path}`] }),
    report: JUNIT,
    clash: /^--reporter-outfile/,
  },
  {
    // Node reads no option after a file name, so its reporters go in a variable.
    call: /^(node|tsx) (.* )?--test( |$)/,
    asking: (path) => ({ variable: `NODE_OPTIONS="${NODE_REPORTERS}=${path}"` }),
    report: JUNIT,
    clash: /^--test-reporter/,
  },
];

export function runnerOf({ words }: Invocation): NodeRunner | undefined {
  // As in `node --experimental-vm-modules node_modules/jest/bin/jest.js`, or `yarn jest`.
  const script =
    words[0] === "node" ? words.findIndex((word) => /node_modules\/.*(jest|vitest|mocha)(\.m?js)?$/.test(word)) : -1;
  const viaManager = /^(pnpm|yarn|bun)( run)? (vitest|jest|mocha)( |$)/.exec(words.join(" "));
  const [program = "", ...args] = words.slice(viaManager ? (viaManager[2] ? 2 : 1) : Math.max(script, 0));
  const line = [posix.basename(program).replace(/\.m?js$/, ""), ...args].join(" ");
  return RUNNERS.find(({ call }) => call.test(line));
}

/** The configuration that a runner may read, by path, without comment lines. */
export async function settingsOf(call: Invocation, files: TreeFiles): Promise<Map<string, string>> {
  const { settings } = runnerOf(call) ?? {};
  if (!settings) return new Map();
  const named = valuesOf(call.words, "--config", "-c").map((path) => posix.join(call.folder, path));
  // Look in folders above the call's, whose configuration may be shared, and below, which may be its projects.
  const isNear = (folder: string) =>
    [folder, call.folder].includes(".") ||
    `${folder}/`.startsWith(`${call.folder}/`) ||
    call.folder.startsWith(`${folder}/`);
  const found = files.paths.filter((path) => settings.test(posix.basename(path)) && isNear(posix.dirname(path)));
  const texts = await readTexts(files, [...named, ...found]);
  const manifest = await manifestAt(files, call.folder);
  const inline = settings.test("jest.config")
    ? manifest?.jest
    : settings.test(".mocharc")
      ? manifest?.mocha
      : undefined;
  if (inline) texts.set(posix.join(call.folder, "package.json"), JSON.stringify(inline));
  return new Map([...texts].map(([path, text]) => [path, text.replace(/^[ \t]*(\/\/|#).*/gm, "")]));
}

/** The last option of a call that turns bailing on or off. */
export const bailOption = ({ words }: Invocation) =>
  words
    .map((word, at) => (word === "--bail" && /^(0|false)$/.test(words[at + 1] ?? "") ? "--bail=0" : word))
    .findLast((word) => /^(-b|--(no-)?bail(=.*)?|--test-bail)$/.test(word));

/** The configuration file that turns bailing on. */
export const bailSetting = (settings: Map<string, string>) =>
  [...settings].find(([, text]) => /\bbail\b(?!["']?\s*[:=]\s*(0|false)\s*([,}\n]|$))/.test(text))?.[0];

export async function stopsEarly(call: Invocation, files: TreeFiles): Promise<string | undefined> {
  const option = bailOption(call);
  if (option && !/^--(no-bail|bail=(0|false))$/.test(option)) return stopsAtFailure(`\`${option}\``);
  const settings = await settingsOf(call, files);
  const path = option ? undefined : bailSetting(settings);
  if (path) return stopsAtFailure(`\`bail\` in ${path}`);
  // A type check or a coverage threshold fails the command with no entry in its report.
  const all = [...settings.values(), ...call.words].join(" ");
  if (/--typecheck\b|\btypecheck\W+enabled\W+true/.test(all))
    return "a failed test hides whether the type check passed";
  const covered = /--coverage\b|\bcollectCoverage\W+true|\benabled\W+true|\bcoverage = true/.test(all);
  if (
    /--test-coverage-(lines|branches|functions)/.test(all) ||
    (covered && /\b(coverageThreshold|thresholds)\b/.test(all))
  )
    return "a failed test hides whether the coverage threshold was met";
  return undefined;
}

const TEST_FILE =
  /(^|\/)((tests?|__tests__|specs?)\/(?!.*(fixtures?|helpers?|support|utils?)\b).*|[^/]*[._-](test|spec)|test(-[^/]*)?)\.[cm]?[jt]sx?$/;

export async function select(call: Invocation, files: TreeFiles): Promise<Selection> {
  const manifests = await Promise.all([".", call.folder].map((folder) => manifestAt(files, folder)));
  const names = manifests.flatMap((manifest) => Object.keys(manifest?.devDependencies ?? {}));
  // Bun treats a path without "./" as a name filter.
  const prefix = call.words[0] === "bun" ? "./" : "";
  return {
    testFile: TEST_FILE,
    only: (paths) => paths.filter((path) => TEST_FILE.test(path)).map((path) => prefix + path),
    ...runnerOf(call)?.selection?.((name) => names.some((other) => other.startsWith(name))),
  };
}

/** Describes a failure that shows in a runner's output but in none of its reports, if there is one. */
export const failureOutsideTests = (output: string) =>
  /^Vitest caught \d+ unhandled error|^\s+Errors {2}\d+ error/m.test(output)
    ? "Vitest also caught an error outside any test"
    : undefined;
