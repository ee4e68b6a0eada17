import { createReadStream, readdirSync, realpathSync, statSync } from "node:fs";
import { basename, join } from "node:path";
import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";
import { Decompress } from "fzstd";
import { userPath } from "../local/files.ts";
import { messageOf, Problem } from "../platform/errors.ts";

export interface Source {
  /** The file's name for messages, as the user would write it. */
  name: string;
  path: string;
  size: number;
}

const LOG_FILE = /\.(json|jsonl|ndjson)(\.(gz|zst))?$/i;
/** What the agents keep beside their logs. */
const NOT_A_LOG = /^(tool-results|sessions-index\.json|.*\.meta\.json|\.git|node_modules)$/;

/** Each named file, and the log files under each named folder, once. `passOver` is told of every other file there. */
export function findSources(names: string[], passOver?: (name: string) => void): Source[] {
  const seen = new Set<string>();
  function visit(name: string, { named }: { named: boolean }): Source[] {
    const path = userPath(name);
    const stats = statSync(path, { throwIfNoEntry: named });
    const isLog = stats?.isDirectory() || (stats?.isFile() && LOG_FILE.test(name));
    if (!stats || !(named || (isLog && !NOT_A_LOG.test(basename(name))))) {
      passOver?.(name);
      return [];
    }
    const identity = stats.isFIFO() ? path : realpathSync(path);
    if (seen.has(identity)) return [];
    seen.add(identity);
    if (!stats.isDirectory()) return [{ name, path, size: stats.size }];
    return readdirSync(path)
      .sort()
      .flatMap((entry) => visit(join(name, entry), { named: false }));
  }
  return names.flatMap((name) => {
    try {
      return visit(name, { named: true });
    } catch (error) {
      throw new Problem(
        "invalid",
        `${name} cannot be read (${messageOf(error)}). Name a log file or a folder of them.`,
      );
    }
  });
}

/** Node has no Zstandard of its own before version 22. */
async function* unzstd(file: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const unpacked: Uint8Array[] = [];
  const decoder = new Decompress((chunk) => unpacked.push(chunk.slice()));
  for await (const chunk of file) {
    decoder.push(Uint8Array.from(chunk));
    yield* unpacked.splice(0);
  }
  decoder.push(new Uint8Array(), true);
  yield* unpacked;
}

/** A file's text, piece by piece, with the number of its bytes read so far. */
export async function* readText({ path }: Source): AsyncGenerator<[text: string, bytesRead: number]> {
  const file = createReadStream(path);
  // A failure of either stream surfaces in the loop below.
  const stream = /\.gz$/i.test(path)
    ? pipeline(file, createGunzip(), () => {})
    : /\.zst$/i.test(path)
      ? Readable.from(unzstd(file), { objectMode: false })
      : file;
  for await (const text of stream.setEncoding("utf8")) yield [text, file.bytesRead];
}
