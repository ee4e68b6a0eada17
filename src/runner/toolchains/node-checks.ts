import { posix } from "node:path";
import { quote } from "shlex";
import type { Check } from "../../protocol/config.ts";
import type { TreeFiles } from "../tree-files.ts";
import { bailOption, bailSetting, type NodeRunner, runnerOf, settingsOf } from "./node-runners.ts";
import { type Manager, type PackageJson, scriptOf, type Workspace } from "./packages.ts";
import { everyStep, type PlannedCommand, planOf } from "./plan.ts";
import { programOf } from "./shell.ts";

/** Turns a JavaScript project's own test scripts into checks with per-test results. */

export interface NodeProject {
  files: TreeFiles;
  manager: Manager;
  root: PackageJson;
  workspace: Workspace;
}

export const TEST: Record<Manager, string> = {
  npm: "npm test",
  pnpm: "pnpm test",
  yarn: "yarn test",
  berry: "yarn test",
  bun: "bun run test",
};

/** The command that runs every package's test script, even if some of them fail. */
const TEST_ALL: Record<Manager, string> = {
  npm: "npm test --workspaces --if-present",
  pnpm: "pnpm -r --no-bail run test",
  // Use npm, which reads the same workspaces: Yarn 1 stops at a package that fails or has no such script.
  yarn: "npm test --workspaces --if-present",
  berry: "yarn workspaces foreach --all --parallel --jobs 2 run test",
  bun: "bun run --filter '*' test",
};

const MOST_PACKAGE_CHECKS = 12;

/** A command, and the reports that it writes. */
interface Reporting {
  command: string;
  reports: NodeRunner["report"][];
}

const programsIn = (plan: PlannedCommand[]) => everyStep(plan).filter(({ branches }) => branches.length === 0);
const runnersIn = (plan: PlannedCommand[]) => programsIn(plan).filter(runnerOf);

/** `command` with `flags` added, if they reach every call of a test runner and no other program that reads them. */
async function withFlags(command: string, flags: string[], files: TreeFiles): Promise<string | undefined> {
  // Each npm on the way takes one `--` off the arguments.
  for (let dashes = 0; dashes < 4; dashes++) {
    const attempt = `${command}${" --".repeat(dashes)} ${flags.join(" ")}`;
    const fits = (step: PlannedCommand) => {
      const reached = flags.every((flag) => step.words.includes(flag));
      return runnerOf(step) ? reached && !step.words.includes("--") : !reached || programOf(step) === "echo";
    };
    if (programsIn(await planOf(attempt, files)).every(fits)) return attempt;
  }
  return undefined;
}

/**
 * Rewrites a command so that it writes a report. Undefined unless it runs one kind of test runner, once in each
 * package. `suffix` keeps the report's file name apart from others.
 */
async function withReport(
  command: string,
  { files, root, workspace }: NodeProject,
  suffix = "",
): Promise<Reporting | undefined> {
  const plan = await planOf(command, files);
  const calls = runnersIn(plan);
  const runner = calls[0] && runnerOf(calls[0]);
  const folders = new Set(calls.map(({ folder }) => folder));
  if (!runner || folders.size < calls.length) return undefined;
  if (calls.some((call) => runnerOf(call) !== runner || call.words.some((word) => runner.clash.test(word))))
    return undefined;
  if (calls.some(({ words }) => runner.isTooOld?.(root.devDependencies, words))) return undefined;

  const file = runner.report.path.replace(".", `${suffix}.`);
  const spans = everyStep(plan).some((step) => step.across && runnersIn([step]).length > 0);
  const places = spans ? [...workspace.patterns, ...[...folders].filter((at) => !workspace.members.has(at))] : folders;
  const reports = Array.from(places, (folder) => ({ format: runner.report.format, path: posix.join(folder, file) }));

  const asking = runner.asking(file);
  if ("variable" in asking) {
    if (calls.some(({ variables }) => variables.some((one) => one.startsWith("NODE_OPTIONS=")))) return undefined;
    return { command: command.replace(/^(cd .* && )?/s, (start) => `${start}${asking.variable} `), reports };
  }
  const bails = await Promise.all(calls.map(async (call) => bailSetting(await settingsOf(call, files))));
  const noBail = runner.noBail && bails.some(Boolean) && !calls.some(bailOption) ? [runner.noBail] : [];
  const flagged = await withFlags(command, [...asking.flags, ...noBail], files);
  return flagged ? { command: flagged, reports } : undefined;
}

const stopsPnpm = (step: PlannedCommand) => step.across?.keepsGoing === false && step.text.startsWith("pnpm ");

/** Inlines the root's test script and makes each test step write a report, with arguments of its own. */
async function withReportPerStep(project: NodeProject): Promise<Reporting | undefined> {
  const { files, manager, root } = project;
  const script = scriptOf(root, "test") ?? "";
  const plan = await planOf(script, files);
  // Only the package manager sets `npm_*`, and only Yarn finds programs under Plug'n'Play.
  if (script.includes("npm_") || manager === "berry" || plan.some((step) => programOf(step) === "cd")) return undefined;
  if (plan.slice(0, -1).some(({ next }) => next !== "&&")) return undefined;
  const testing = plan.filter((step) => runnersIn([step]).length > 0);
  const steps: Reporting[] = [];
  for (const step of plan) {
    const text = stopsPnpm(step) ? step.text.replace("pnpm", "pnpm --no-bail") : step.text;
    const at = testing.indexOf(step);
    const asked =
      at < 0 ? { command: step.text, reports: [] } : await withReport(text, project, at > 0 ? `-${at + 1}` : "");
    if (!asked) return undefined;
    steps.push(asked);
  }
  const reports = steps.flatMap(({ reports }) => reports);
  if (new Set(reports.map(({ format }) => format)).size !== 1) return undefined;
  const hook = (name: string) => (scriptOf(root, name) ? [`${manager} run ${name}`] : []);
  const needsPath = plan.some(({ branches, text }) => branches.length === 0 || !/^(npm|pnpm|yarn|bun) /.test(text));
  const path = needsPath ? ['export PATH="$PWD/node_modules/.bin:$PATH"'] : [];
  const commands = [...path, ...hook("pretest"), ...steps.map(({ command }) => command), ...hook("posttest")];
  return { command: commands.join(" && "), reports };
}

function checkOf(name: string, { command, reports }: Reporting): Check {
  const paths = reports.map(({ path }) => path);
  const path = paths.length > 1 ? `{${paths.join()}}` : paths.join();
  const format = reports[0]?.format ?? "junit";
  return { name, command, ...(format === "junit" ? { junit: path } : { report: { format, path } }) };
}

/** Checks with reports, for a workspace whose own command cannot write any: one for all packages, or one for each. */
async function packageChecks(project: NodeProject, folders: string[]): Promise<Check[]> {
  const all = await withReport(TEST_ALL[project.manager], project);
  if (all) return [checkOf("test-packages", all)];
  const checks: Check[] = [];
  for (const folder of folders.length > MOST_PACKAGE_CHECKS ? [] : folders) {
    const asked = await withReport(`cd ${quote(`./${folder}`)} && ${TEST[project.manager]}`, project);
    const name = posix.basename(folder).replace(/[^\w.-]/g, "");
    if (asked) checks.push(checkOf(`test-${checks.length + 1}-${name.slice(0, 40)}`, asked));
  }
  return checks;
}

export async function nodeChecks(project: NodeProject): Promise<Check[]> {
  const { files, manager, root, workspace } = project;
  const tested = [...workspace.members].filter(([, manifest]) => scriptOf(manifest, "test")).map(([folder]) => folder);
  const script = scriptOf(root, "test");
  const bunTests = manager === "bun" && files.paths.some((path) => /[._](test|spec)\.[cm]?[jt]sx?$/.test(path));
  const command = script ? TEST[manager] : tested.length > 0 ? TEST_ALL[manager] : bunTests ? "bun test" : undefined;
  if (!command) return [];
  const whole = await withReport(command, project);
  const stops = script && (await planOf(script, files)).some(stopsPnpm);
  const asked = (script && (stops || !whole) && (await withReportPerStep(project))) || whole;
  if (asked) return [checkOf("test", asked)];
  // The project's own command stays, since it may build first, and it covers packages that come later.
  const steps = everyStep(await planOf(command, files));
  const spans = steps.some((step) => step.across || /^((pnpm|yarn) )?(turbo|nx|lerna) /.test(step.words.join(" ")));
  return [{ name: "test", command }, ...(spans ? await packageChecks(project, tested) : [])];
}
