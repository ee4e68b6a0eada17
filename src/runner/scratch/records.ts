import { readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";

/** A slot's state, in JSON files. One that is corrupt or of another version counts as missing: it only costs time. */

const fileOf = (dir: string, name: string) => join(dir, `${name}.v1.json`);

export function readRecord<Value>(dir: string, name: string): Value | null {
  try {
    return JSON.parse(readFileSync(fileOf(dir, name), "utf8"));
  } catch {
    return null;
  }
}

export function writeRecord<Value>(dir: string, name: string, value: Value): void {
  const file = fileOf(dir, name);
  writeFileSync(`${file}.tmp`, JSON.stringify(value), { mode: 0o600 });
  renameSync(`${file}.tmp`, file);
}

export const removeRecord = (dir: string, name: string) => rmSync(fileOf(dir, name), { force: true });
