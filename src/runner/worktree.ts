import { cpSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { sha256 } from "../platform/crypto.ts";
import type { Config } from "../protocol/config.ts";
import { type CommandResult, succeeded } from "../protocol/jobs.ts";
import type { Execution } from "./execution.ts";
import { git, gitList } from "./git/git.ts";

/** Files that decide what `setup` installs, or run code while it does. */
const LOCKFILE =
  /^(package(-lock)?\.json|npm-shrinkwrap\.json|\.npmrc|pnpm-(lock|workspace)\.yaml|.+\.lockb?|requirements.*\.txt|pyproject\.toml|setup\.(py|cfg)|go\.(mod|sum)|Cargo\.toml|pom\.xml|\.gitmodules)$/;

/** A sparse checkout of the user's must not thin out the tree that is checked. */
export const WHOLE_TREE = ["-c", "core.sparseCheckout=false"];

/** A linked worktree in the runner's own folder, and what `setup` has installed there. */
export class Worktree {
  readonly #stampFile: string;

  constructor(
    private readonly root: string,
    readonly dir: string,
  ) {
    this.#stampFile = `${dir}.setup`;
  }

  /** Makes the worktree unless it is there and sound, and clears a lock that a killed git left in it. */
  async ensure(commit: string): Promise<boolean> {
    const link = join(this.dir, ".git");
    const admin = existsSync(link) ? readFileSync(link, "utf8").replace("gitdir:", "").trim() : "";
    if (admin && existsSync(join(admin, "index")) && !existsSync(join(admin, "locked"))) {
      for (const lock of ["index.lock", "HEAD.lock"]) rmSync(join(admin, lock), { force: true });
      return false;
    }
    this.#delete();
    mkdirSync(dirname(this.dir), { recursive: true });
    await git(this.root, [...WHOLE_TREE, "worktree", "add", "--force", "--force", "--detach", this.dir, commit]);
    return true;
  }

  async remove(): Promise<void> {
    if (existsSync(this.dir)) await git(this.root, ["worktree", "remove", "--force", "--force", this.dir]);
    this.#delete();
  }

  #delete(): void {
    for (const path of [this.#stampFile, this.dir]) rmSync(path, { recursive: true, force: true });
  }

  copyIn({ copy }: Config): void {
    for (const path of copy) {
      if (existsSync(join(this.root, path))) cpSync(join(this.root, path), join(this.dir, path), { recursive: true });
    }
  }

  /** Names the state that `setup` would produce from a tree. */
  async setupKey(tree: string, { setup }: Config): Promise<string | null> {
    if (!setup) return null;
    const entries = await gitList(this.root, ["ls-tree", "-r", "-z", tree]);
    return sha256(
      [setup, ...entries.filter((entry) => LOCKFILE.test(basename(entry.split("\t")[1] ?? "")))].join("\n"),
    );
  }

  /** The untracked paths that `setup` left, if it last ran for this key and they are all still there. */
  installed(key: string | null): string[] | null {
    if (key === null || !existsSync(this.#stampFile)) return null;
    const [stamped, ...paths] = readFileSync(this.#stampFile, "utf8").split("\0");
    return stamped === key && paths.every((path) => existsSync(join(this.dir, path))) ? paths : null;
  }

  forgetSetup(): void {
    rmSync(this.#stampFile, { force: true });
  }

  async runSetup(execution: Execution, commandKey: string, key: string, config: Config): Promise<CommandResult> {
    const spec = { label: "setup", command: config.setup as string, timeoutMs: config.timeoutMs };
    const result = await execution.project(commandKey, this.dir, spec);
    if (succeeded(result)) {
      const paths = await gitList(this.dir, ["ls-files", "--others", "--directory", "-z"]);
      writeFileSync(this.#stampFile, [key, ...paths].join("\0"));
    }
    return result;
  }
}
