import { chmodSync, lstatSync, mkdirSync, readdirSync, rmSync, type Stats } from "node:fs";

/**
 * Files below a folder, by name. A name is a relative path with one character for each byte, since a file's name need
 * not be UTF-8. The folder itself has the name "".
 */

const NOT_ASCII = /[^\0-\x7f]/;

export const nameOf = (text: string) => (NOT_ASCII.test(text) ? Buffer.from(text).toString("latin1") : text);
export const textOf = (name: string) => (NOT_ASCII.test(name) ? Buffer.from(name, "latin1").toString() : name);
export const parentOf = (name: string) => name.slice(0, Math.max(0, name.lastIndexOf("/")));
export const lastPart = (name: string) => name.slice(name.lastIndexOf("/") + 1);
export const below = (folder: string, name: string) => (folder ? `${folder}/${name}` : name);

/** The names in a command's NUL-separated output. */
export const namesIn = (output: Buffer) => output.toString("latin1").split("\0").slice(0, -1);
export const inputOf = (names: string[]) => Buffer.from(names.map((name) => `${name}\0`).join(""), "latin1");

export const pathOf = (dir: string, name: string): string | Buffer =>
  NOT_ASCII.test(name) ? Buffer.from(`${nameOf(dir)}/${name}`, "latin1") : `${dir}/${name}`;

export function statOf(dir: string, name: string): Stats | undefined {
  try {
    return lstatSync(pathOf(dir, name));
  } catch {
    return undefined;
  }
}

/** The folders that hold these names, at every depth. */
export function foldersOf(names: Iterable<string>): Set<string> {
  const folders = new Set([""]);
  for (const name of names) for (let at = parentOf(name); !folders.has(at); at = parentOf(at)) folders.add(at);
  return folders;
}

/** File metadata that reveals any write: a write moves the ctime, which unlike the mtime cannot be set back. */
export type Stamp = [mode: number, size: number, mtime: number, inode: number, ctime: number];

const micros = (ms: number) => Math.round(ms * 1000);
export const stampOf = (stat: Stats): Stamp => [
  stat.mode,
  stat.size,
  micros(stat.mtimeMs),
  stat.ino,
  micros(stat.ctimeMs),
];
export const hasStamp = (stat: Stats | undefined, stamp: Stamp | undefined) =>
  !!stat && !!stamp && stampOf(stat).every((value, at) => value === stamp[at]);

/** Calls `visit` on each entry of a folder, and enters subfolders for which it returns true. Follows no links. */
export function walk(dir: string, from: string, visit: (name: string, stat: Stats) => boolean): void {
  for (const part of readdirSync(pathOf(dir, from), "latin1")) {
    const name = below(from, part);
    const stat = statOf(dir, name);
    if (stat && visit(name, stat) && stat.isDirectory()) walk(dir, name, visit);
  }
}

/** Gives the owner full access to a folder, since tests can leave ones that cannot be read or written. */
export function unlockFolder(dir: string, name: string, stat: Stats): true {
  if (stat.isDirectory() && (stat.mode & 0o700) !== 0o700) chmodSync(pathOf(dir, name), stat.mode | 0o700);
  return true;
}

export function remove(dir: string, name = ""): void {
  const stat = statOf(dir, name);
  if (!stat) return;
  const erase = () => rmSync(name ? pathOf(dir, name) : dir, { recursive: true, force: true });
  try {
    erase();
  } catch {
    unlockFolder(dir, name, stat);
    walk(dir, name, (inner, innerStat) => unlockFolder(dir, inner, innerStat));
    erase();
  }
}

export function emptyFolder(dir: string): void {
  remove(dir);
  mkdirSync(dir, { recursive: true, mode: 0o700 });
}
