import { delimiter, join } from "node:path";
import type { Config } from "../../protocol/config.ts";
import { foreignNodeCode, foreignProgram, type ProjectPaths } from "../environment/foreign.ts";
import { foreignPythonCode, pythonEnvironment, writePythonHook } from "../environment/python.ts";
import { projectEnvironment } from "../environment/tools.ts";
import { checkEnvironment, relocated } from "../environment/variables.ts";
import { counterpart, worktreesOf } from "../environment/worktrees.ts";
import type { Repository } from "../git/repository.ts";
import { cargoEnvironment } from "./cargo.ts";
import { textOf } from "./files.ts";
import { scratchFolders } from "./slots.ts";
import type { TrackedFiles } from "./tracked-files.ts";

/** The environment of one pass: the checks' variables, with paths into a checkout redirected to scratch. */
export class PassEnvironment {
  readonly site: ProjectPaths;
  readonly #env: NodeJS.ProcessEnv;
  readonly #hookDir: string;

  constructor(
    repository: Repository,
    private readonly config: Config,
    inherited: NodeJS.ProcessEnv,
    { dir, layout }: TrackedFiles,
    tmpDir: string,
    records: string,
  ) {
    const paths = Array.from(layout.files.keys(), textOf);
    // A `setup` that installs outside scratch leaves the environment pointing at whichever slot ran it last.
    const worktrees = [...scratchFolders(repository).filter((other) => other !== dir), ...worktreesOf(repository)];
    this.site = { root: repository.root, dir, paths, worktrees, venv: projectEnvironment(repository, inherited) };
    this.#hookDir = join(records, "python");
    const env = relocated(checkEnvironment(config, inherited).env, worktrees, dir);
    const uses = (pattern: RegExp) => paths.some((path) => pattern.test(path));
    this.#env = { ...env, TMPDIR: tmpDir, TMP: tmpDir, TEMP: tmpDir };
    // Go takes an empty GOFLAGS as unset, and then reads the one that `go env -w` stored.
    if (uses(/(^|\/)go\.mod$/) && !config.env?.includes("GOFLAGS")) this.#env.GOFLAGS = " ";
    // No Gradle daemon: other passes and the user's builds would share it, and it is killed when this pass ends.
    if (uses(/\.gradle(\.kts)?$/)) this.#env.GRADLE_OPTS = `${env.GRADLE_OPTS ?? ""} -Dorg.gradle.daemon=false`;
    // Makes pnpm copy packages: through a hard link, a check could edit the user's store, and so every later install.
    if (uses(/(^|\/)pnpm-(lock|workspace)\.yaml$/)) {
      for (const tool of ["npm", "pnpm"]) this.#env[`${tool}_config_package_import_method`] = "clone-or-copy";
    }
  }

  #for(command: string, purpose: "setup" | "check"): NodeJS.ProcessEnv {
    const env = { ...this.#env, ...cargoEnvironment(this.site.dir, this.#env) };
    if (!this.site.paths.some((path) => /\.py$|(^|\/)pyproject\.toml$/.test(path))) return env;
    writePythonHook(this.#hookDir, this.site, this.config, purpose);
    const PYTHONPATH = [this.#hookDir, env.PYTHONPATH].filter(Boolean).join(delimiter);
    return { ...pythonEnvironment(this.site, env, { command, purpose }), PYTHONPATH };
  }

  forSetup(): NodeJS.ProcessEnv {
    return this.#for(this.config.setup ?? "", "setup");
  }

  forCheck(command: string): NodeJS.ProcessEnv {
    return { ...this.#for(command, "check"), CI: "true" };
  }

  async foreignCode(linksOut: string[]): Promise<string | undefined> {
    const site = this.site;
    for (const { command } of this.config.checks) {
      const env = this.forCheck(command);
      const path = foreignProgram(site, env, command) ?? (await foreignPythonCode(site, env, command, this.#hookDir));
      if (path) return path;
    }
    const linked = linksOut.find(
      (path) => counterpart(site.worktrees, site.dir, path) && !/\/python[\d.]*$/.test(path),
    );
    return linked ?? foreignNodeCode(site);
  }
}
