import { posix } from "node:path";
import type { TreeFiles } from "../tree-files.ts";
import { projectsBelow } from "./nested.ts";
import { type NodeProject, nodeChecks, TEST } from "./node-checks.ts";
import { runnerOf, select, settingsOf, stopsEarly } from "./node-runners.ts";
import { LOCKFILES, type Manager, managerOf, manifestAt, scriptOf, workspaceOf } from "./packages.ts";
import { everyStep, type PlannedCommand, planOf } from "./plan.ts";
import { programOf, valuesOf } from "./shell.ts";
import { sourceOf } from "./source.ts";
import type { Toolchain } from "./toolchain.ts";

const TESTS = [
  "**/test/**",
  "**/tests/**",
  "**/__tests__/**",
  "**/*.{test,spec}.*",
  "**/{test,test-*,*-test,*_test}.{js,cjs,mjs,ts}",
];
const SETTINGS = ["**/package.json", ".npmrc", "{vite,vitest,jest,ava}.{config,setup,workspace}.*", ".mocharc*"];
const CODE = /\.([cm]?[jt]sx?|vue|svelte|astro)$/;
const TOOLING = /\.(config|conf|preset|setup|workspace|shared)\.|^(gulpfile|gruntfile)\./i;

const MANAGERS: Record<Manager, { settings: string[]; locked: string; unlocked: string }> = {
  npm: { settings: [], locked: "npm ci", unlocked: "npm install --no-package-lock" },
  pnpm: {
    settings: ["pnpm-workspace.yaml", ".pnpmfile.cjs"],
    locked: "pnpm install --frozen-lockfile",
    unlocked: "pnpm install --no-lockfile",
  },
  yarn: { settings: [".yarnrc*"], locked: "yarn install --frozen-lockfile", unlocked: "yarn install --no-lockfile" },
  berry: {
    settings: [".yarnrc*", ".yarn/{plugins,releases}/**"],
    locked: "yarn install --immutable",
    unlocked: "yarn install --no-immutable",
  },
  bun: { settings: ["bunfig.toml"], locked: "bun install --frozen-lockfile", unlocked: "bun install --no-save" },
};

function setupOf({ files, manager, root, workspace }: NodeProject): string | undefined {
  const needed = Object.keys({ ...root.dependencies, ...root.devDependencies }).length + workspace.members.size > 0;
  // Yarn 2 and later refuse to run scripts until an install has been done.
  if (!needed && manager !== "berry") return undefined;
  return MANAGERS[manager][LOCKFILES[manager].some((path) => files.has(path)) ? "locked" : "unlocked"];
}

/** The settings of Vitest, Jest, Mocha and Bun that name code to load around the tests, with their values. */
const LOADED =
  /\b(?:setupFiles\w*|global(?:Setup|Teardown)|snapshot(?:Serializers|Resolver)|test(?:Environment|Runner|Sequencer|ResultsProcessor)|reporters|preload|require|file)["']?\s*[:=]\s*(\[[^\]]*\]|(?:\s*- .*)+|[^,\n]*(?:, *["'][^"'\n]*["']\))?)/g;

/** The files that a step executes or has its runner load. They define the check as much as the script does. */
async function executedBy(step: PlannedCommand, files: TreeFiles): Promise<string[]> {
  const { words, folder } = step;
  const loaded = valuesOf(words, "--import", "--require", "-r", "--loader", "--preload", "--config", "-c", "--file");
  const interprets = /^(node|tsx|ts-node|bun|bash|sh|tape)$/.test(programOf(step)) && !words.includes("--check");
  const script = interprets ? words.slice(1).find((word) => !word.startsWith("-") && !loaded.includes(word)) : words[0];
  const named = [script ?? "", ...loaded].map((path) => posix.join(folder, path));
  for (const [path, text] of await settingsOf(step, files)) {
    const values = Array.from(
      text.matchAll(LOADED),
      ([, value = ""]) => value.match(/(?<=["'`])[^"'`,\n]+(?=["'`])|[\w./-]+/g) ?? [],
    );
    for (const value of values.flat()) named.push(posix.join(posix.dirname(path), value.replace("<rootDir>", ".")));
  }
  return named.flatMap(
    (path) => ["", ".js", ".ts", ".cjs", ".mjs"].map((end) => path + end).find((one) => files.has(one)) ?? [],
  );
}

export const node: Toolchain = {
  async detect(files) {
    const root = await manifestAt(files, ".");
    if (!root) return null;
    const manager = await managerOf(files);
    const project = { files, manager, root, workspace: await workspaceOf(files) };
    const checks = await nodeChecks(project);
    if (!checks[0]) return null;
    const steps = everyStep(await planOf(checks[0].command, files));
    const executed = (await Promise.all(steps.map((step) => executedBy(step, files)))).flat();
    const source = sourceOf(files, {
      code: CODE,
      manifest: "package.json",
      tooling: TOOLING,
      executed,
      usual: ["src", "lib"],
    });
    // A pattern such as `*.js` would take in the configuration of tools beside the code.
    const tools = source
      .filter((pattern) => !pattern.endsWith("/**"))
      .map((pattern) => posix.join(posix.dirname(pattern), "{*.config,.*rc}.*"));
    const [program] = TEST[manager].split(" ");
    return {
      checks,
      source,
      protect: [...TESTS, ...SETTINGS, ...MANAGERS[manager].settings, ...tools, ...executed],
      allow: [`${program} test`, `${program} run *`],
      setup: setupOf(project),
    };
  },
  async unchecked(files) {
    const { members } = await workspaceOf(files);
    const rootHasTests = !!scriptOf(await manifestAt(files, "."), "test");
    if (rootHasTests && ["lerna.json", "nx.json"].some((path) => files.has(path))) return [];
    const others = projectsBelow(files, ["package.json"]).filter((folder) => !members.has(folder));
    // A manifest that cannot be read is no project: templates hold such files.
    const manifests = await Promise.all(others.map((folder) => manifestAt(files, folder).catch(() => null)));
    return others.filter((_, at) => {
      const manifest = manifests[at] ?? null;
      // A package with no tools of its own leaves its tests to the root's.
      return scriptOf(manifest, "test") && (!rootHasTests || Object.keys(manifest?.devDependencies ?? {}).length > 0);
    });
  },
  runsTests: (call) => runnerOf(call) !== undefined,
  stopsEarly,
  select,
};
