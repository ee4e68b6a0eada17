import { mkdirSync, mkdtempSync, realpathSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, relative } from "node:path";
import type { Config } from "../../protocol/config.ts";
import type { Repository } from "../git/repository.ts";
import { copyInto } from "../scratch/copies.ts";
import { remove } from "../scratch/files.ts";
import { PassEnvironment } from "../scratch/pass-environment.ts";
import { TrackedFiles } from "../scratch/tracked-files.ts";
import { copiedFiles } from "./copied.ts";
import type { ProjectPaths } from "./foreign.ts";
import { askPython, interpreterOf, pythonProjects, runsPython } from "./python.ts";
import { commandEnvironment } from "./variables.ts";
import { isInside } from "./worktrees.ts";

const NOT_THE_PRODUCT =
  /^(tests?|testing|test_.*|.*_test|conftest|setup|noxfile|docs?|examples?|scripts|bench.*|__.*)$/;
const MOST_MODULES = 20;

/**
 * Prints where a module comes from. Its dependencies may be missing until `setup` has run, which does not change that.
 * The working folder is put last, so that it cannot hide an installed copy that `pytest` would load.
 */
const IMPORT = `
import importlib, importlib.util, os, sys
sys.path = [path for path in sys.path if path] + [os.getcwd()]
out, sys.stdout = sys.stdout, sys.stderr
spec = importlib.util.find_spec(sys.argv[1])
path = spec and (spec.origin or list(spec.submodule_search_locations)[0])
try:
    path = getattr(importlib.import_module(sys.argv[1]), "__file__", None) or path
except BaseException:
    pass
out.write("\\0" + (os.path.realpath(path) if path else ""))
`;

/** A project's packages or, where it has none, its modules. */
function modulesOf(site: ProjectPaths): string[] {
  const modules = pythonProjects(site).flatMap(({ name, dir, source }) => {
    const files = site.paths.map((path) => relative(source, join(site.dir, path)));
    const matching = (pattern: RegExp) =>
      files.flatMap((file) => pattern.exec(file)?.[1] ?? []).filter((module) => !NOT_THE_PRODUCT.test(module));
    const packages = matching(source === dir ? /^(\w+)\/__init__\.py$/ : /^(\w+)\/.*\.py$/);
    // Importing a loose script would run it, so only the module named after the project is imported.
    const single = matching(/^(\w+)\.py$/).filter((module) => source !== dir || module.toLowerCase() === name);
    return [packages, single, matching(/^(\w+)\/.*\.py$/)].find((found) => found.length > 0) ?? [];
  });
  return [...new Set(modules)].slice(0, MOST_MODULES);
}

/** Imports the project's top-level packages as a check would, in a throw-away checkout of `tree`. */
export async function provePythonImports(
  repository: Repository,
  config: Config,
  tree: string,
): Promise<{ module: string; loadedFrom: string; right: boolean }[]> {
  const records = realpathSync(mkdtempSync(join(tmpdir(), "waybill-imports-")));
  try {
    const dir = join(records, "work");
    const checkout = await TrackedFiles.plan(repository, { dir, records }, tree);
    const { env: inherited } = commandEnvironment("");
    if (![...checkout.layout.files.keys()].some((name) => name.endsWith(".py"))) return [];
    mkdirSync(dir);
    await checkout.write(await repository.git.text(["rev-parse", "HEAD"]), new Set());
    copyInto(repository, dir, await copiedFiles(repository, config));
    const workplace = new PassEnvironment(repository, config, inherited, checkout, records, records);
    const { site } = workplace;
    const check = config.checks.find(({ command }) => runsPython(site, command));
    if (!check) return [];
    const foreign = await workplace.foreignCode([]);
    const env = workplace.forCheck(check.command);
    const python = interpreterOf(site, env, check.command) ?? "python3";
    const results = [];
    for (const module of modulesOf(site)) {
      const answer = await askPython(python, ["-c", IMPORT, module], dir, env).catch(() => "");
      const path = foreign ?? (answer.split("\0").at(-1) || `nowhere: ${python} cannot import it`);
      const right = isInside(dir, path);
      results.push({ module, loadedFrom: right ? relative(dir, path) : path, right });
    }
    return results;
  } finally {
    remove(records);
  }
}
