import { createReadStream, readdirSync, realpathSync, statSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { userPath } from "../local/files.ts";
import { messageOf, Problem } from "../platform/errors.ts";

export interface Source {
  /** The file's name for messages, as the user would write it. */
  name: string;
  path: string;
  size: number;
}

const LOG_FILE = /\.(json|jsonl|ndjson)(\.gz)?$/i;
/** What Claude Code keeps beside its transcripts. */
const NOT_A_LOG = /^(tool-results|sessions-index\.json|.*\.meta\.json)$/;

/** Each named file, and the log files under each named folder, once. */
export function findSources(names: string[]): Source[] {
  const seen = new Set<string>();
  function visit(name: string, { named }: { named: boolean }): Source[] {
    const path = userPath(name);
    const stats = statSync(path, { throwIfNoEntry: named });
    if (!stats) return [];
    if (!stats.isDirectory() && !named && !(stats.isFile() && LOG_FILE.test(name))) return [];
    const identity = stats.isFIFO() ? path : realpathSync(path);
    if (seen.has(identity)) return [];
    seen.add(identity);
    if (!stats.isDirectory()) return [{ name, path, size: stats.size }];
    const entries = readdirSync(path).filter((entry) => !NOT_A_LOG.test(entry));
    return entries.sort().flatMap((entry) => visit(join(name, entry), { named: false }));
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

/** A file's text, piece by piece, with the number of its bytes read so far. */
export async function* readText({ path }: Source): AsyncGenerator<[text: string, bytesRead: number]> {
  const file = createReadStream(path);
  // A failure of either stream surfaces in the loop below.
  const stream = /\.gz$/i.test(path) ? pipeline(file, createGunzip(), () => {}) : file;
  for await (const text of stream.setEncoding("utf8")) yield [text, file.bytesRead];
}
