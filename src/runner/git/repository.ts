import { existsSync, mkdirSync, readFileSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { writePrivate } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import { sha256 } from "../../platform/crypto.ts";
import { Git, type GitSettings, notInRepository } from "./git.ts";

interface Places {
  /** The real path of the worktree. */
  root: string;
  gitDir: string;
  /** The git folder that all worktrees of the repository share. */
  commonDir: string;
}

const alternatesFile = (cache: string) => join(cache, "objects", "info", "alternates");

/** Whether a cache folder belongs to a repository that no longer exists. */
export function isOrphan(cache: string): boolean {
  if (!existsSync(alternatesFile(cache))) return false;
  const line = readFileSync(alternatesFile(cache), "utf8").slice(0, -1);
  return !existsSync(line.startsWith('"') ? JSON.parse(line) : line);
}

/** One worktree of a user's repository, and what Waybill keeps about that repository outside it. */
export class Repository implements Places {
  readonly root: string;
  readonly gitDir: string;
  readonly commonDir: string;
  /** Waybill's cache folder for this repository, shared by all of its runners on this machine. */
  readonly cache: string;
  /** Reads the user's objects, and writes to a store in `cache`, so that snapshots never grow the user's .git. */
  readonly git: Git;
  /** Writes to the user's own store. Only for commits that the user is to keep. */
  readonly userGit: Git;

  private constructor({ root, gitDir, commonDir }: Places, settings: GitSettings) {
    this.root = root;
    this.gitDir = gitDir;
    this.commonDir = commonDir;
    this.cache = join(
      existsSync(stateHome()) ? realpathSync(stateHome()) : stateHome(),
      "repos",
      sha256(commonDir).slice(0, 16),
    );
    this.userGit = new Git(root, settings);
    this.git = this.userGit.with({ env: { GIT_OBJECT_DIRECTORY: this.objects } });
  }

  get objects(): string {
    return join(this.cache, "objects");
  }

  /** The worktree that holds `path`. Nothing is written, so only `userGit` can be used until `ensureStore`. */
  static async find(path: string, settings: GitSettings = {}): Promise<Repository> {
    const git = new Git(path, settings);
    const ask = async (flags: string[]) => {
      const { exitCode, stdout, stderr } = await git.run(["rev-parse", "--path-format=absolute", ...flags]);
      if (exitCode !== 0) throw notInRepository(path, stderr);
      return stdout.toString().slice(0, -1);
    };
    const flags = ["--show-toplevel", "--git-dir", "--git-common-dir"];
    const lines = (await ask(flags)).split("\n");
    // Paths that hold a line break have to be asked for one by one.
    const paths = lines.length === flags.length ? lines : await Promise.all(flags.map((flag) => ask([flag])));
    const [root, gitDir, commonDir] = paths.map((found) => realpathSync(found)) as [string, string, string];
    return new Repository({ root, gitDir, commonDir }, settings);
  }

  static async open(path: string, settings: GitSettings = {}): Promise<Repository> {
    mkdirSync(stateHome(), { recursive: true, mode: 0o700 });
    const repository = await Repository.find(path, settings);
    repository.ensureStore();
    return repository;
  }

  /** Makes the private store. It is a cache, so it may have been deleted since the repository was opened. */
  ensureStore(): void {
    const alternates = alternatesFile(this.cache);
    if (existsSync(alternates)) return;
    const borrowed = join(this.commonDir, "objects");
    writePrivate(alternates, `${borrowed.includes("\n") ? JSON.stringify(borrowed) : borrowed}\n`);
  }

  with(settings: GitSettings): Repository {
    return new Repository(this, { ...this.userGit.settings, ...settings });
  }
}
