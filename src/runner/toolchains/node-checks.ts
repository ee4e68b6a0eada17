import { posix } from "node:path";
import { quote } from "shlex";
import type { Check } from "../../protocol/config.ts";
import type { TreeFiles } from "../tree-files.ts";
import { bailOption, bailSetting, type NodeRunner, runnerOf, settingsOf } from "./node-runners.ts";
import { type Manager, type Manifest, scriptOf, type Workspace } from "./packages.ts";
import { everyStep, lastPrograms, type Planned, planOf } from "./plan.ts";

/** Turns a JavaScript project's own test scripts into checks with per-test results. */

export interface NodeProject {
  files: TreeFiles;
  manager: Manager;
  root: Manifest;
  workspace: Workspace;
}

export const TEST: Record<Manager, string> = {
  npm: "npm test",
  pnpm: "pnpm test",
  yarn: "yarn test",
  berry: "yarn test",
  bun: "bun run test",
};

const TEST_ALL: Record<Manager, string> = {
  npm: "npm test --workspaces --if-present",
  pnpm: "pnpm -r --no-bail run test",
  // Yarn 1 stops at a package that fails or has no such script. npm reads the same workspaces.
  yarn: "npm test --workspaces --if-present",
  berry: "yarn workspaces foreach --all run test",
  bun: "bun run --filter '*' test",
};

const MOST_PACKAGE_CHECKS = 12;

const runnersIn = (plan: Planned[]) => everyStep(plan).filter((step) => step.branches.length === 0 && runnerOf(step));

/** `command` with the arguments that make its runner report, if they reach every call of the runner. */
async function withFlags(command: string, runner: NodeRunner, files: TreeFiles): Promise<string | undefined> {
  const calls = runnersIn(await planOf(command, files));
  const bails = await Promise.all(calls.map(async (call) => bailSetting(await settingsOf(call, files))));
  const flags = [
    ...runner.flags,
    ...(runner.noBail && bails.some(Boolean) && !calls.some(bailOption) ? [runner.noBail] : []),
  ];
  // Each npm on the way takes one `--` off the arguments.
  for (let dashes = 0; dashes < 4; dashes++) {
    const attempt = `${command}${" --".repeat(dashes)} ${flags.join(" ")}`;
    const plan = await planOf(attempt, files);
    const reached = runnersIn(plan).filter(
      ({ words }) => flags.every((flag) => words.includes(flag)) && !words.includes("--"),
    );
    const strays = everyStep(plan).some(
      (step) => !step.branches.length && !runnerOf(step) && step.words.includes(flags[0] as string),
    );
    if (reached.length === calls.length && !strays) return attempt;
  }
  return undefined;
}

/** The root's test script written out, so that a step in its middle can be given arguments. */
async function writtenOut(
  { files, manager, root }: NodeProject,
  rewrite: (step: Planned) => Promise<string | undefined>,
) {
  const script = scriptOf(root, "test") ?? "";
  const plan = await planOf(script, files);
  // Only the package manager sets `npm_*`, and only Yarn finds programs under Plug'n'Play.
  if (script.includes("npm_") || manager === "berry" || plan.some(({ words }) => words[0] === "cd")) return undefined;
  const hook = (name: string) => (scriptOf(root, name) ? [`${manager} run ${name}`] : []);
  if (plan.slice(0, -1).some(({ next }) => next !== "&&")) return undefined;
  const steps = await Promise.all(plan.map((step) => (runnersIn([step]).length > 0 ? rewrite(step) : step.text)));
  if (steps.includes(undefined)) return undefined;
  const needsPath = plan.some(({ branches, text }) => branches.length === 0 || !/^(npm|pnpm|yarn|bun) /.test(text));
  const path = needsPath ? ['export PATH="$PWD/node_modules/.bin:$PATH"'] : [];
  return [...path, ...hook("pretest"), ...steps, ...hook("posttest")].join(" && ");
}

/** A check that reports, where `command` runs one kind of runner, once in each package. */
async function reporting(name: string, command: string, project: NodeProject): Promise<Check | undefined> {
  const { files, manager, workspace } = project;
  const plan = await planOf(command, files);
  const calls = runnersIn(plan);
  const runner = calls[0] && runnerOf(calls[0]);
  const folders = new Set(calls.map(({ folder }) => folder));
  if (!runner || folders.size < calls.length) return undefined;
  const clashes = (call: Planned) =>
    call.words.some((word) => runner.clash.test(word)) ||
    (runner.variable !== undefined && call.variables.some((variable) => variable.startsWith("NODE_OPTIONS=")));
  if (calls.some((call) => runnerOf(call) !== runner || clashes(call))) return undefined;

  const rewrite = async ({ text, across }: Pick<Planned, "text" | "across">) => {
    const whole = across && !across.keepsGoing ? text.replace(/^pnpm /, "pnpm --no-bail ") : text;
    if (!runner.variable) return withFlags(whole, runner, files);
    return whole.replace(/^(cd .* && )?/s, (start) => `${start}${runner.variable} `);
  };
  const isRoot = command === TEST[manager];
  const bails =
    isRoot && manager === "pnpm" && plan[0]?.branches[0]?.some(({ across }) => across?.keepsGoing === false);
  const direct = await rewrite({ text: command });
  const full = (isRoot && (bails || !direct) ? await writtenOut(project, rewrite) : undefined) ?? direct;
  if (!full) return undefined;

  const spans = everyStep(plan).some((step) => step.across && runnersIn([step]).length > 0);
  const others = [...folders].filter((folder) => !spans || !workspace.members.has(folder));
  const places = [...others, ...(spans ? workspace.patterns : [])].map((folder) =>
    posix.join(folder, runner.report.path),
  );
  const path = places.length > 1 ? `{${places.join(",")}}` : (places[0] as string);
  const { format } = runner.report;
  return { name, command: full, ...(format === "junit" ? { junit: path } : { report: { format, path } }) };
}

export async function nodeChecks(project: NodeProject): Promise<Check[]> {
  const { files, manager, root, workspace } = project;
  const tested = [...workspace.members].filter(([, manifest]) => scriptOf(manifest, "test")).map(([folder]) => folder);
  const hasScript = scriptOf(root, "test") !== undefined;
  const bunTests = manager === "bun" && files.paths.some((path) => /[._](test|spec)\.[cm]?[jt]sx?$/.test(path));
  const command = hasScript ? TEST[manager] : tested.length > 0 ? TEST_ALL[manager] : bunTests ? "bun test" : undefined;
  if (!command) return [];
  const check = await reporting("test", command, project);
  if (check) return [check];
  const plain = { name: "test", command };
  const [step] = await planOf(command, files);
  const spans = everyStep(step ? [step] : []).some(({ across }) => across);
  if (!spans || tested.length > MOST_PACKAGE_CHECKS || lastPrograms(step).length < 2) return [plain];
  // Packages with different runners need different arguments. The whole command stays, for packages that come later.
  const each = tested.map((folder, at) => {
    const name = `test-${at + 1}-${posix
      .basename(folder)
      .replace(/[^\w.-]/g, "")
      .slice(0, 40)}`;
    return reporting(name, `cd ${quote(`./${folder}`)} && ${TEST[manager]}`, project);
  });
  return [plain, ...(await Promise.all(each)).filter((one) => one !== undefined)];
}
