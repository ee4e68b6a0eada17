import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";

export const userPath = (path) => resolve(process.env.INIT_CWD ?? ".", path);

const IDENTITY = ["-c", "user.name=Replay", "-c", "user.email=replay@example.com"];

/** A clone in which any commit of a repository can be laid out as uncommitted work on its parent. */
export class Replay {
  /** `edits`, if given, are laid over what `waybill init` writes, and committed on top of each parent. */
  constructor(sandbox, source, edits, name = "replay") {
    this.sandbox = sandbox;
    this.edits = edits;
    this.dir = sandbox.path(name);
    // The projects' tools need the user's own HOME and settings. Waybill's state stays in the sandbox.
    const inherited = Object.entries(process.env).filter(([key]) => !/^(WAYBILL_|npm_(package|lifecycle)_)/.test(key));
    Object.assign(sandbox.env, Object.fromEntries(inherited), { XDG_STATE_HOME: sandbox.path("state") });
    const from = existsSync(userPath(source)) ? userPath(source) : source;
    execFileSync("git", ["clone", "-q", "--no-checkout", "--", from, this.dir], {
      stdio: ["ignore", "ignore", "inherit"],
    });
  }

  git = (...args) => execFileSync("git", [...IDENTITY, ...args], { cwd: this.dir, encoding: "utf8" }).trim();

  commitsIn = (range) =>
    this.git("rev-list", "--reverse", "--first-parent", "--end-of-options", range).split("\n").filter(Boolean);

  /** Makes the commit's parent the remote's default branch and HEAD, and the commit's files the working tree. */
  async stage(commit) {
    const { git } = this;
    const file = join(this.dir, "waybill.json");
    git("checkout", "-qfB", "replayed", `${commit}^`);
    git("clean", "-qfd");
    let config;
    if (this.edits) {
      rmSync(file, { force: true });
      await this.sandbox.cli(["init"], { cwd: this.dir });
      config = JSON.stringify(
        { ...JSON.parse(readFileSync(file, "utf8")), ...this.edits },
        (_, value) => value ?? undefined,
        2,
      );
      writeFileSync(file, `${config}\n`);
      git("add", "-f", "waybill.json");
      git("commit", "-qm", "Add waybill.json", "--no-verify", "--no-gpg-sign");
    }
    git("update-ref", "refs/remotes/origin/main", "HEAD");
    git("symbolic-ref", "refs/remotes/origin/HEAD", "refs/remotes/origin/main");
    git("read-tree", "--reset", "-u", commit);
    if (config) writeFileSync(file, `${config}\n`);
    git("reset", "-q");
  }

  check = (...args) => this.sandbox.check(this, args);
}
