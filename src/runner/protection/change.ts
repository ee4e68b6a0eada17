import { isUtf8 } from "node:buffer";
import type { Config } from "../../protocol/config.ts";
import type { TreeFiles } from "../tree-files.ts";

export interface TreeChange {
  config: Config;
  /** Whether `config` was detected from the base, so that nobody chose its `source`. */
  detected?: boolean;
  base: TreeFiles;
  delivered: TreeFiles;
  /** Added, edited, deleted or mode-changed paths. Those of submodules are in neither tree's `paths`. */
  changed: string[];
}

/** What to put at each path: these contents, or "base" for the base's version (a deletion if it has none). */
export type Edits = Map<string, "base" | Buffer>;

/** Decodes text and drops its byte order mark. An unknown encoding is read as Latin-1, which keeps every byte. */
function decode(bytes: Buffer): string {
  if (bytes[0] === 0xff && bytes[1] === 0xfe) return new TextDecoder("utf-16le").decode(bytes);
  return isUtf8(bytes) ? new TextDecoder().decode(bytes) : bytes.toString("latin1");
}

/** Encodes a file's new text: as Latin-1 if the file is not valid UTF-8, and otherwise as UTF-8. */
export async function encodeLike(files: TreeFiles, path: string, text: string): Promise<Buffer> {
  const bytes = /[\x80-\xff]/.test(text) ? (await files.read([path])).get(path) : undefined;
  return Buffer.from(text, bytes && !isUtf8(bytes) ? "latin1" : "utf8");
}

export async function readTexts(files: TreeFiles, paths: readonly string[]): Promise<Map<string, string>> {
  const present = paths.filter((path) => files.has(path));
  if (present.length === 0) return new Map();

  return new Map(Array.from(await files.read(present), ([path, bytes]) => [path, decode(bytes)]));
}

export const folderOf = (path: string) => path.slice(0, path.lastIndexOf("/") + 1);
export const nameOf = (path: string) => path.slice(path.lastIndexOf("/") + 1);

/** The folders that hold a path, from the root (""), each with its trailing slash. */
export const foldersOf = (path: string) => [
  "",
  ...Array.from(path.matchAll(/\//g), ({ index }) => path.slice(0, index + 1)),
];

export const escapeRegExp = (text: string) => text.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
