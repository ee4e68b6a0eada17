import { statSync } from "node:fs";
import { delimiter, join } from "node:path";
import { parse } from "smol-toml";
import { subtract } from "../../platform/collections.ts";
import { copiedFiles } from "../environment/copied.ts";
import { checkEnvironment } from "../environment/index.ts";
import { askPython, interpreterOf } from "../environment/python.ts";
import { projectEnvironment } from "../environment/tools.ts";
import { isCode } from "../languages/index.ts";
import { readTexts, type TreeChange } from "../protection/change.ts";
import { testMatcher } from "../protection/index.ts";
import { listOf, valueAt } from "../protection/manifests/manifest.ts";
import { requirementsOf } from "../protection/manifests/python.ts";
import { textOf } from "../scratch/files.ts";
import type { ProbeContext } from "./context.ts";

/** Finds what the checks take from the user's folder and the change has outdated: builds and Python packages. */

/** Matches a folder of build output. The capture group is the folder of the package that it was built from. */
const BUILD_OUTPUT = /^((?!.*(?:node_modules|\.?venv)\/)(?:.*?\/)??)(?:dist|build|lib|out|esm|cjs|target)(?=\/|$)/;

/** The folders of build output that `copy` brings, and that are older than an edit to their package's code. */
async function staleBuilds({ repository }: ProbeContext, { config, changed }: TreeChange): Promise<string[]> {
  const builtAt = new Map<string, { owner: string; at: number }>();
  for (const [name, stat] of await copiedFiles(repository, config)) {
    const [folder, owner = ""] = BUILD_OUTPUT.exec(textOf(name)) ?? [];
    if (!folder || !(isCode(name) || /\.(jar|class|so|node|wasm)$/.test(name))) continue;
    builtAt.set(folder, { owner, at: Math.max(stat.mtimeMs, builtAt.get(folder)?.at ?? 0) });
  }
  const isTest = testMatcher(config);
  const source = changed.filter((path) => isCode(path) && !isTest(path));
  const editedAt = (path: string) =>
    statSync(join(repository.root, path), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
  return [...builtAt].flatMap(([folder, { owner, at }]) =>
    source.some((path) => path.startsWith(owner) && editedAt(path) > at) ? folder : [],
  );
}

/** Prints each of its arguments that the installed packages do not satisfy. pytest and pip both bring `packaging`. */
const UNMET = `
import sys
from importlib import metadata
try:
    from packaging.requirements import Requirement
except ImportError:
    from pip._vendor.packaging.requirements import Requirement
for text in sys.argv[1:]:
    wanted = Requirement(text)
    try:
        met = wanted.specifier.contains(metadata.version(wanted.name), prereleases=True)
    except metadata.PackageNotFoundError:
        met = False
    if not met and (not wanted.marker or wanted.marker.evaluate()):
        print(wanted.name + str(wanted.specifier))
`;

async function requirementsIn(files: TreeChange["base"]): Promise<string[]> {
  const texts = await readTexts(files, ["pyproject.toml", "requirements.txt"]);
  const declared = listOf(valueAt(parse(texts.get("pyproject.toml") ?? ""), ["project", "dependencies"])).map(String);
  const listed = requirementsOf(texts.get("requirements.txt") ?? "").map((line) => line.replace(/\s+--hash.*/, ""));
  return [...declared, ...listed].filter((line) => /^\w[\w.-]*\s*($|[[(<>=!~;])/.test(line));
}

/** The Python requirements that the change adds or edits, where no `setup` installs them and the environment lacks them. */
async function unmetRequirements({ repository, execution }: ProbeContext, change: TreeChange): Promise<string[]> {
  const { config, base, delivered, changed } = change;
  if (config.setup || !changed.some((path) => /^(pyproject\.toml|requirements\.txt)$/.test(path))) return [];
  const command = config.checks
    .map(({ command }) => command)
    .find((line) => /python|pytest/.test(line) && !/\b(uv|poetry|pdm|hatch|tox|nox)\b/.test(line));
  const read = (files: TreeChange["base"]) => requirementsIn(files).catch((): string[] => []);
  const wanted = subtract(await read(delivered), await read(base), String);
  const { env } = checkEnvironment(config, execution.settings.env);
  const venv = projectEnvironment(repository, env);
  const PATH = venv ? `${join(venv, "bin")}${delimiter}${env.PATH}` : env.PATH;
  const python = command && wanted.length > 0 && interpreterOf({ dir: repository.root }, { PATH }, command);
  if (!python) return [];
  const unmet = await askPython(python, ["-c", UNMET, ...wanted], "/", env).catch(() => wanted.join("\n"));
  return unmet.split("\n").filter(Boolean);
}

export async function outdatedSurroundings(ctx: ProbeContext, change: TreeChange) {
  const [builds, requirements] = await Promise.all([staleBuilds(ctx, change), unmetRequirements(ctx, change)]);
  return { staleBuilds: ctx.sample(builds), unmetRequirements: ctx.sample(requirements) };
}
