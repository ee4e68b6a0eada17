import { existsSync, readdirSync, readFileSync, rmSync, statSync, utimesSync } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../platform/crypto.ts";
import { writePrivate } from "./files.ts";

/** An LRU cache on disk, shared between processes, that keeps at most `most` values. */
export class FileCache<Value> {
  constructor(
    private readonly folder: string,
    private readonly most: number,
  ) {}

  #fileOf = (key: unknown) => join(this.folder, `${sha256(JSON.stringify(key))}.json`);

  #files(): string[] {
    const names = existsSync(this.folder) ? readdirSync(this.folder) : [];
    return names.filter((name) => name.endsWith(".json")).map((name) => join(this.folder, name));
  }

  /** Null for a file that is damaged, or that another process has just evicted. */
  #read(file: string): Value | null {
    try {
      return JSON.parse(readFileSync(file, "utf8"));
    } catch {
      return null;
    }
  }

  get(key: unknown): Value | null {
    const file = this.#fileOf(key);
    try {
      utimesSync(file, new Date(), new Date());
    } catch {
      return null;
    }
    return this.#read(file);
  }

  values(): Value[] {
    return this.#files().flatMap((file) => this.#read(file) ?? []);
  }

  set(key: unknown, value: Value): void {
    writePrivate(this.#fileOf(key), JSON.stringify(value));
    const byUse = this.#files()
      .map((file) => ({ file, usedAt: statSync(file, { throwIfNoEntry: false })?.mtimeMs ?? 0 }))
      .sort((a, b) => b.usedAt - a.usedAt);
    for (const { file } of byUse.slice(this.most)) rmSync(file, { force: true });
  }

  deleteWhere(matches: (value: Value) => boolean): void {
    for (const file of this.#files()) {
      const value = this.#read(file);
      if (value && matches(value)) rmSync(file, { force: true });
    }
  }

  delete(key: unknown): void {
    rmSync(this.#fileOf(key), { force: true });
  }
}
