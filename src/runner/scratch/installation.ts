import { execFile } from "node:child_process";
import { readFileSync, type Stats, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { sha256 } from "../../platform/crypto.ts";
import { foldersOf, namesIn, parentOf, pathOf, type Stamp, stampOf, statOf } from "./files.ts";
import { readRecord, removeRecord, writeRecord } from "./records.ts";
import type { Reads } from "./setup-inputs.ts";

/** What `setup` made, and from what. */
export interface Manifest {
  key: string;
  reads: Reads;
  readsDigest: string;
  /** Files of `copy` that it changed or removed. Its version stands. */
  overridden: string[];
  /** Links that it made to places outside scratch. */
  linksOut: string[];
  /** A folder has no stamp. */
  made: [name: string, stamp?: Stamp, digest?: string][];
}

/** Its ctime is later than that of every file in the manifest. */
const MARK = "installed-at";
const MOST_DIGESTED_BYTES = 2 ** 30;

/** Tools write these as they run, and make them again when they are gone. */
const DISPOSABLE = /(^|\/)(__pycache__|node_modules\/\.(cache|vite|vite-temp))(\/|$)/;

const digestOf = (dir: string, name: string) => sha256(readFileSync(pathOf(dir, name)));

/** Another install links to a store's file again, and package managers chmod programs: both move only the ctime. */
export function manifestEntry(dir: string, name: string, stat: Stats): Manifest["made"][0] {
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

/** A manifest, compared with the folder during a sweep. */
export class Installation {
  readonly #entries = new Map<string, Manifest["made"][0]>();
  readonly #seen = new Set<string>();
  readonly #unentered = new Set<string>();
  #stale = false;

  constructor(
    private readonly dir: string,
    readonly manifest: Manifest,
    private readonly touched: Set<string> | null,
  ) {
    for (const entry of manifest.made) this.#entries.set(entry[0], entry);
  }

  static read = (records: string) => readRecord<Manifest>(records, "setup");

  static forget(records: string): void {
    removeRecord(records, "setup");
  }

  save(records: string): void {
    writeRecord(records, "setup", this.manifest);
    writeFileSync(join(records, MARK), String(Date.now()));
  }

  has(name: string): boolean {
    return this.#entries.has(name);
  }

  /** Whether `setup` made this, and it is still as `setup` left it. */
  holds(name: string, stat: Stats): boolean {
    const entry = this.#entries.get(name);
    if (!entry) return false;
    const [, stamp, digest] = entry;
    if (stat.isDirectory() !== !stamp) return false;
    const now = stampOf(stat);
    if (stamp && now.some((value, at) => value !== stamp[at])) {
      if (now[0] !== stamp[0] || now[1] !== stamp[1] || !digest || digest !== digestOf(this.dir, name)) return false;
      entry[1] = now;
      this.#stale = true;
    }
    this.#seen.add(name);
    return true;
  }

  /** Whether a sweep may pass over one of its folders, since nothing in it has changed. */
  passesOver(name: string): boolean {
    if (!this.touched || this.touched.has(name)) return false;
    this.#unentered.add(name);
    return true;
  }

  /** After a sweep: whether all of it was found. */
  isWhole(): boolean {
    // A folder comes before what it holds.
    return this.manifest.made.every(([name, stamp]) => {
      if (!this.#unentered.has(parentOf(name))) return this.#seen.has(name) || DISPOSABLE.test(name);
      if (!stamp) this.#unentered.add(name);
      return true;
    });
  }

  /** Whether a sweep had to read files, which a saved manifest would spare the next. */
  get isStale(): boolean {
    return this.#stale;
  }
}
