import { closeSync, existsSync, fstatSync, openSync, readSync } from "node:fs";
import { join } from "node:path";
import type { Git } from "../git.ts";
import { fieldsOf, type Name } from "../names.ts";
import type { TreeEntry } from "../trees.ts";

export interface Tracked extends TreeEntry {
  /** Marked skip-worktree, as a sparse checkout marks the files that it leaves out. */
  sparse: boolean;
  assumedUnchanged: boolean;
}

/** A value that changes whenever git writes the index: its checksum, with file stats in case that is turned off. */
export function indexStamp(gitDir: string): string {
  const file = join(gitDir, "index");
  if (!existsSync(file)) return "";
  const descriptor = openSync(file, "r");
  try {
    const { ino, size, ctimeMs } = fstatSync(descriptor);
    const checksum = Buffer.alloc(20);
    readSync(descriptor, checksum, 0, checksum.length, Math.max(0, size - checksum.length));
    return [ino, size, ctimeMs, checksum.toString("hex")].join();
  } finally {
    closeSync(descriptor);
  }
}

/** How many lookups search the raw bytes before the listing is parsed. A few are quicker than parsing a large index. */
const FEW = 20;

/** The entries of a user's index. */
export class Listing {
  #entries: Map<Name, Tracked> | undefined;
  #lookups = 0;

  constructor(readonly bytes: Buffer) {}

  static async read(git: Git): Promise<Listing> {
    // Without the setting, git drops the skip-worktree mark of whatever is on the disk just now.
    const marks = git.with({ config: ["sparse.expectFilesOutsideOfPatterns=true"] });
    return new Listing(await marks.bytes(["ls-files", "--stage", "-v", "-z"]));
  }

  get entries(): Map<Name, Tracked> {
    this.#entries ??= parse(fieldsOf(this.bytes));
    return this.#entries;
  }

  get(name: Name): Tracked | undefined {
    if (this.#entries || ++this.#lookups > FEW) return this.entries.get(name);
    const [ending, lines]: [string, Name[]] = [`\t${name}\0`, []];
    for (let at = this.#find(ending, 0); at >= 0; at = this.#find(ending, at + 1)) {
      lines.push(this.bytes.toString("latin1", this.bytes.lastIndexOf(0, at) + 1, at + ending.length - 1));
    }
    return parse(lines).get(name);
  }

  /** The names that only one of the two lists, or that they list differently. */
  differences(other: Listing): Name[] {
    if (this === other || this.bytes.equals(other.bytes)) return [];
    const [ours, theirs] = [new Set(fieldsOf(this.bytes)), fieldsOf(other.bytes)];
    const onlyTheirs = theirs.filter((line) => !ours.delete(line));
    return [...ours, ...onlyTheirs].map(nameIn);
  }

  #find(text: string, from: number): number {
    return this.bytes.indexOf(text, from, "latin1");
  }
}

const nameIn = (line: Name) => line.slice(line.indexOf("\t") + 1);

/** Parses lines of `<tag> <mode> <id> <stage>\t<name>`. In a conflict, takes ours, else the first, like git. */
function parse(lines: Name[]): Map<Name, Tracked> {
  const entries = new Map<Name, Tracked>();
  for (const line of lines) {
    const [tag = "", mode = "", id = "", stage] = line.slice(0, line.indexOf("\t")).split(" ");
    const name = nameIn(line);
    if (stage === "3" && entries.has(name)) continue;
    entries.set(name, { mode, id, sparse: tag.toUpperCase() === "S", assumedUnchanged: tag !== tag.toUpperCase() });
  }
  return entries;
}
