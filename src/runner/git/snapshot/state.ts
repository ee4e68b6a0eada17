import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { join } from "node:path";
import { writePrivate } from "../../../local/files.ts";
import { sha256 } from "../../../platform/crypto.ts";
import type { Name } from "../names.ts";
import type { Repository } from "../repository.ts";

const VERSION = 1;

/** What the last snapshot of a worktree saw, so that the next reads only what may have changed. */
export interface State {
  root: string;
  tree: string;
  /** The name of Waybill's index file. Each update writes a new one, so a killed or stray git cannot corrupt it. */
  index: string;
  /** The file that holds the listing of the user's index. */
  listing: string;
  /** The `indexStamp` of the user's index when it was listed. */
  stamp: string;
  /** A digest of the settings that decide how a file becomes a blob. */
  conversion: string;
  /** For each folder, a digest of its .gitattributes, or "". */
  attributes: [Name, string][];
  untracked: Name[];
  /** Tracked paths that the tree lacks. */
  missing: Name[];
  /** Paths to read again whatever their file times say. */
  unsure: Name[];
  /** Submodules that are checked out, and nested repositories with a commit. */
  repositories: Name[];
}

/** The folder that holds one worktree's state. Use it only while holding `lockFile`. */
export class WorktreeCache {
  constructor(readonly dir: string) {}

  static of({ cache, root }: Repository): WorktreeCache {
    return new WorktreeCache(join(cache, "snapshots", sha256(root).slice(0, 16)));
  }

  static all({ cache }: Repository): WorktreeCache[] {
    const dir = join(cache, "snapshots");
    mkdirSync(dir, { recursive: true });
    return readdirSync(dir).map((name) => new WorktreeCache(join(dir, name)));
  }

  get lockFile(): string {
    return this.path("lock");
  }

  path(file: string): string {
    return join(this.dir, file);
  }

  /** Reads the saved state. Null if it is missing, incomplete or of another version. */
  read(): State | null {
    try {
      const { version, ...state } = JSON.parse(readFileSync(this.path("state.json"), "utf8"));
      const whole = [state.index, state.listing].every((file) => existsSync(this.path(file)));
      return version === VERSION && whole ? state : null;
    } catch {
      return null;
    }
  }

  write(state: State): void {
    writePrivate(this.path("state.json"), JSON.stringify({ version: VERSION, ...state }));
    this.#removeAllBut(["state.json", state.index, state.listing]);
  }

  forget(): void {
    this.#removeAllBut([]);
  }

  #removeAllBut(files: string[]): void {
    for (const file of readdirSync(this.dir)) {
      if (file !== "lock" && !files.includes(file)) rmSync(this.path(file), { force: true });
    }
  }
}
