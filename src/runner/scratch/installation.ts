import { execFile } from "node:child_process";
import { readFileSync, type Stats, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { sha256 } from "../../platform/crypto.ts";
import { foldersOf, hasStamp, namesIn, parentOf, pathOf, type Stamp, stampOf, statOf } from "./files.ts";
import { readRecord, removeRecord, writeRecord } from "./records.ts";
import type { Reads } from "./setup-inputs.ts";

/** The manifest of what `setup` made, and of the inputs that it was made from. */
export interface InstallRecord {
  key: string;
  reads: Reads;
  readsDigest: string;
  /** Files from `copy` that `setup` changed or removed. They are not copied again. */
  overridden: string[];
  /** The targets outside scratch of links that `setup` made. */
  linksOut: string[];
  /** Each folder's `InstalledEntry` list as a separate JSON string, since a sweep needs to parse only a few. */
  made: [folder: string, entries: string][];
}

/** A file, link or folder that `setup` made. A folder has no stamp. */
export type InstalledEntry = [name: string, stamp?: Stamp, digest?: string];

/** A marker file whose ctime is later than that of every file in the manifest. */
const MARK = "installed-at";
const MOST_DIGESTED_BYTES = 2 ** 30;

/** Caches that tools write as they run, and recreate when they are missing. */
const DISPOSABLE = /(^|\/)(__pycache__|node_modules\/\.(cache|vite|vite-temp))(\/|$)/;

const digestOf = (dir: string, name: string) => sha256(readFileSync(pathOf(dir, name)));

/**
 * Makes a manifest entry, with a digest for files whose ctime may move while their contents stay the same: another
 * install hard-links a store's file again, and package managers chmod programs.
 */
export function manifestEntry(dir: string, name: string, stat: Stats): InstalledEntry {
  if (stat.isDirectory()) return [name];
  const mayMove = stat.isFile() && (stat.nlink > 1 || stat.mode & 0o111 || stat.size === 0);
  return mayMove && stat.size < MOST_DIGESTED_BYTES
    ? [name, stampOf(stat), digestOf(dir, name)]
    : [name, stampOf(stat)];
}

/**
 * The names in `dir` that changed since the manifest was written, with the folders above them; null if that is not
 * known. `find` looks at a large node_modules several times faster than Node does.
 */
export async function touchedSinceInstall(dir: string, records: string): Promise<Set<string> | null> {
  const mark = statOf(records, MARK);
  if (!mark || mark.ctimeMs > Date.now()) return null;
  const args = [".", "-cnewer", join(records, MARK), "-print0"];
  const found = await promisify(execFile)("find", args, { cwd: dir, encoding: "buffer", maxBuffer: 2 ** 30 }).catch(
    () => null,
  );
  return found && foldersOf(namesIn(found.stdout).map((name) => `${name.slice(2)}/`));
}

/** Groups what `setup` made for a manifest. Each folder must come before what it holds. */
export function byFolder(made: InstalledEntry[]): InstallRecord["made"] {
  const groups = new Map<string, InstalledEntry[]>();
  for (const entry of made) {
    const folder = parentOf(entry[0]);
    if (!groups.get(folder)?.push(entry)) groups.set(folder, [entry]);
  }
  return Array.from(groups, ([folder, entries]) => [folder, JSON.stringify(entries)]);
}

export const readManifest = (records: string) => readRecord<InstallRecord>(records, "setup");
export const forgetManifest = (records: string) => removeRecord(records, "setup");

export function saveManifest(records: string, manifest: InstallRecord): void {
  writeRecord(records, "setup", manifest);
  writeFileSync(join(records, MARK), String(Date.now()));
}

/** A manifest, compared with the folder during a sweep. */
export class Installation {
  readonly #stored: Map<string, string>;
  readonly #parsed = new Map<string, Map<string, InstalledEntry>>();
  readonly #seen = new Set<string>();
  readonly #unentered = new Set<string>();
  #restamped = false;

  constructor(
    private readonly dir: string,
    readonly manifest: InstallRecord,
    private readonly touched: Set<string> | null,
  ) {
    this.#stored = new Map(manifest.made);
  }

  #madeIn(folder: string): Map<string, InstalledEntry> {
    let entries = this.#parsed.get(folder);
    if (!entries) {
      entries = new Map(JSON.parse(this.#stored.get(folder) ?? "[]").map((entry: InstalledEntry) => [entry[0], entry]));
      this.#parsed.set(folder, entries);
    }
    return entries;
  }

  /** Whether `setup` made this, and it is still as `setup` left it. */
  holds(name: string, stat: Stats): boolean {
    const entry = this.#madeIn(parentOf(name)).get(name);
    if (!entry) return false;
    const [, stamp, digest] = entry;
    if (stat.isDirectory() !== !stamp) return false;
    if (stamp && !hasStamp(stat, stamp)) {
      const [mode, size] = stamp;
      if (stat.mode !== mode || stat.size !== size || !digest || digest !== digestOf(this.dir, name)) return false;
      entry[1] = stampOf(stat);
      this.#restamped = true;
    }
    this.#seen.add(name);
    return true;
  }

  /** Whether a sweep may skip an installed folder, because nothing in it has changed. */
  passesOver(name: string): boolean {
    if (!this.touched || this.touched.has(name)) return false;
    this.#unentered.add(name);
    return true;
  }

  /** Whether the sweep found everything in the manifest. */
  isWhole(): boolean {
    return this.manifest.made.every(([folder]) => {
      if (this.#unentered.has(parentOf(folder))) this.#unentered.add(folder);
      if (this.#unentered.has(folder)) return true;
      return [...this.#madeIn(folder).keys()].every((name) => this.#seen.has(name) || DISPOSABLE.test(name));
    });
  }

  /** Saves the new stamps of files that this sweep had to hash, so that the next need not. */
  saveStamps(records: string): void {
    if (!this.#restamped) return;
    const made = this.manifest.made.map(([folder, stored]): [string, string] => {
      const entries = this.#parsed.get(folder);
      return [folder, entries ? JSON.stringify([...entries.values()]) : stored];
    });
    saveManifest(records, { ...this.manifest, made });
  }
}
