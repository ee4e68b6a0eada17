import { existsSync, mkdirSync, readdirSync } from "node:fs";
import { join } from "node:path";
import type { Config } from "../../protocol/config.ts";
import { copiedFiles } from "../environment/copied.ts";
import { isInside, realPath } from "../environment/worktrees.ts";
import type { Repository } from "../git/repository.ts";
import { pathMatcher } from "../paths.ts";
import { testMatcher } from "../protection/index.ts";
import { cargoFolders } from "./cargo.ts";
import { Copies, type CopyRecord } from "./copies.ts";
import { below, foldersOf, lastPart, parentOf, pathOf, remove, statOf, textOf, unlockFolder, walk } from "./files.ts";
import { byFolder, type Installation, type InstalledEntry, type InstallRecord, manifestEntry } from "./installation.ts";
import { readRecord, writeRecord } from "./records.ts";
import { clonedFiles, digestOfReads, type Reads } from "./setup-inputs.ts";
import type { Slot } from "./slots.ts";
import { TrackedFiles } from "./tracked-files.ts";

const DEPENDENCY_FOLDER = /^(node_modules|vendor|bower_components|\.?venv|\.yarn|\.pnp\..*|.*\.egg-info)$/s;
const LOADED_BY_RUNNERS = /\.([cm]?[jt]sx?|py|pth|go|rs|java|toml|ini|snap)$/;

/** All that a slot's folder is to hold for one tree: its files, the copies, what `setup` made and Cargo's cache. */
export class Contents {
  readonly #cargo: ReturnType<typeof cargoFolders>;
  readonly #gitFolders: Set<string>;

  private constructor(
    private readonly repository: Repository,
    private readonly slot: Slot,
    private readonly config: Config,
    readonly checkout: TrackedFiles,
    readonly copies: Copies,
  ) {
    this.#cargo = cargoFolders(checkout.layout);
    this.#gitFolders = new Set(checkout.layout.layers.map(({ prefix }) => below(prefix, ".git")));
  }

  static async plan(repository: Repository, slot: Slot, config: Config, tree: string): Promise<Contents> {
    const [checkout, files] = await Promise.all([
      TrackedFiles.plan(repository, slot, tree),
      copiedFiles(repository, config),
    ]);
    for (const name of files.keys()) if (checkout.layout.files.has(name)) files.delete(name);
    return new Contents(repository, slot, config, checkout, new Copies(files, readRecord(slot.records, "copies")));
  }

  /** Whether this is an entry of a `.git` folder that `writeGitFolder` replaces: any but `modules`. */
  #isGitMetadata = (name: string) => this.#gitFolders.has(parentOf(name)) && lastPart(name) !== "modules";

  /** Deletes all that does not belong or has been changed, and gives the tracked and copied files that are left. */
  sweep(installation?: Installation): Set<string> {
    const { dir, records } = this.slot;
    const { files, folders } = this.checkout.layout;
    const copyFolders = foldersOf(this.copies.files.keys());
    const overridden = new Set(installation?.manifest.overridden);
    const present = new Set<string>();
    const emptied: string[] = [];
    const top = statOf(records, lastPart(dir));
    if (top?.isDirectory()) unlockFolder(dir, "", top);
    else remove(records, lastPart(dir));
    mkdirSync(dir, { recursive: true });

    walk(dir, "", (name, stat) => {
      if (this.#isGitMetadata(name)) return false;
      if (stat.isDirectory() && !files.has(name)) {
        unlockFolder(dir, name, stat);
        const isShared = folders.has(name) || copyFolders.has(name) || this.#gitFolders.has(name);
        if (installation?.holds(name, stat)) return isShared || !installation.passesOver(name);
        if (isShared) return true;
        const cargo = this.#cargo(name);
        if (cargo === "above") emptied.push(name);
        if (cargo) return cargo === "above";
      } else if (files.has(name) || folders.has(name)) {
        if (this.checkout.holds(name, stat)) present.add(name);
      } else if (installation?.holds(name, stat)) return false;
      else if (!overridden.has(name) && this.copies.holds(name, stat)) present.add(name);
      if (!present.has(name)) remove(dir, name);
      return false;
    });
    for (const name of emptied.reverse()) if (readdirSync(pathOf(dir, name)).length === 0) remove(dir, name);
    return present;
  }

  /** Writes what a sweep did not find. */
  async fill(base: string, present: Set<string>, manifest?: InstallRecord): Promise<void> {
    const { dir, records } = this.slot;
    await this.checkout.write(base, present);
    const overridden = new Set(manifest?.overridden);
    const copied = this.copies.write(this.repository, dir, (name) => !present.has(name) && !overridden.has(name));
    writeRecord<CopyRecord>(records, "copies", copied);
  }

  /** Whether `setup` added this among the tests, which would be a change to them that no diff shows. */
  #isAddedTest(name: string, isTest: (path: string) => boolean): boolean {
    const { folders, submodules } = this.checkout.layout;
    if (!folders.has(parentOf(name)) || submodules.has(parentOf(name)) || !isTest(textOf(name))) return false;
    return !DEPENDENCY_FOLDER.test(lastPart(name)) && !existsSync(pathOf(this.slot.dir, `${name}/pyvenv.cfg`));
  }

  /**
   * Builds the manifest of what `setup` made, and deletes what must not be kept. As after a sweep, `present` has the
   * tracked and copied files that are left.
   */
  recordInstall(key: string, observed: Reads): { manifest: InstallRecord; present: Set<string> } {
    const { dir } = this.slot;
    const { layout } = this.checkout;
    const [isProtected, isHarness] = [pathMatcher(this.config.protect), testMatcher(this.config)];
    // `setup` may generate test data and settings, such as .env.test, but no code that a test runner would load.
    const isTest = (path: string) => isProtected(path) || (isHarness(path) && LOADED_BY_RUNNERS.test(path));
    const present = new Set<string>();
    const made: InstalledEntry[] = [];
    const sizes: [string, number][] = [];
    const linksOut = new Set<string>();
    let built = false;
    const isUnwanted = (name: string) =>
      layout.files.has(name) ||
      layout.folders.has(name) ||
      // Python would reuse this bytecode for any source with the same size and mtime in seconds.
      (lastPart(name) === "__pycache__" && layout.folders.has(parentOf(name))) ||
      (!this.copies.files.has(name) && this.#isAddedTest(name, isTest));

    walk(dir, "", (name, stat) => {
      unlockFolder(dir, name, stat);
      if (this.#isGitMetadata(name)) return false;
      if (stat.isDirectory() && (layout.folders.has(name) || this.#gitFolders.has(name))) return true;
      if (this.checkout.holds(name, stat) || this.copies.holds(name, stat)) present.add(name);
      else if (isUnwanted(name)) remove(dir, name);
      else {
        const cargo = stat.isDirectory() && this.#cargo(name);
        if (cargo) return cargo === "above";
        built ||= this.#cargo(parentOf(name)) === "above" && !/^(\.|CACHEDIR)/.test(lastPart(name));
        made.push(manifestEntry(dir, name, stat));
        if (stat.isFile()) sizes.push([name, stat.size]);
        if (stat.isSymbolicLink()) linksOut.add(realPath(join(dir, textOf(name))));
        return true;
      }
      return false;
    });

    const overridden = Array.from(this.copies.files).flatMap(([name, source]) =>
      (source.isDirectory() ? statOf(dir, name) : present.has(name)) ? [] : [name],
    );
    // A Cargo build counts as reading everything, since with a warm cache it builds without reading the sources.
    const reads =
      built || observed === "all"
        ? "all"
        : { ...observed, files: [...new Set([...observed.files, ...clonedFiles(this.checkout, sizes)])] };
    const manifest: InstallRecord = {
      key,
      reads,
      readsDigest: digestOfReads(layout, reads),
      overridden,
      linksOut: [...linksOut].filter((path) => !isInside(dir, path)),
      made: byFolder(made),
    };
    return { manifest, present };
  }
}
