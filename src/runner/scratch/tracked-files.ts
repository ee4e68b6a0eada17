import { existsSync, mkdirSync, readFileSync, rmSync, type Stats } from "node:fs";
import { join } from "node:path";
import { sha256 } from "../../platform/crypto.ts";
import type { Repository } from "../git/repository.ts";
import { below, hasStamp, inputOf, lastPart, namesIn, pathOf, type Stamp, stampOf, statOf, textOf } from "./files.ts";
import { settingsOf, writeGitFolder } from "./git-folder.ts";
import { type Layer, type Layout, layoutOf } from "./layout.ts";
import { readRecord, writeRecord } from "./records.ts";

/** What was last checked out. git's index cannot be relied on for this: it compares times to the second. */
interface Written {
  /** A digest of the attributes and settings under which blobs became files. */
  conversion: string;
  files: [name: string, entry: string, stamp: Stamp][];
}

const PLAIN = ["sparseCheckout=false", "splitIndex=false", "ignoreStat=false", "untrackedCache=false"].flatMap(
  (setting) => ["-c", `core.${setting}`],
);

const isAttributes = (name: string) => lastPart(name) === ".gitattributes";

/** The tracked files of one tree in `dir`. Only those that differ are written, so that build caches stay warm. */
export class TrackedFiles {
  readonly #stamps = new Map<string, Stamp>();
  readonly #conversion: string;
  /** The commit that was made of the tree. */
  head = "";

  private constructor(
    private readonly repository: Repository,
    readonly dir: string,
    /** The folder for what is remembered about `dir`. */
    private readonly records: string,
    readonly layout: Layout,
    private readonly settings: string[][],
  ) {
    const local = layout.layers.map(({ commonDir }) => join(commonDir, "info", "attributes"));
    this.#conversion = sha256(
      JSON.stringify([
        [...layout.files].filter(([name]) => isAttributes(name)),
        local.map((file) => existsSync(file) && readFileSync(file, "latin1")),
        settings.flat().filter((setting) => /^(core|filter)\./.test(setting)),
      ]),
    );
    const written = readRecord<Written>(records, "checkout");
    if (written?.conversion !== this.#conversion) return;
    for (const [name, entry, stamp] of written.files) if (entry === this.#entry(name)) this.#stamps.set(name, stamp);
  }

  static async plan(repository: Repository, { dir, records }: { dir: string; records: string }, tree: string) {
    const layout = await layoutOf(repository, tree);
    return new TrackedFiles(repository, dir, records, layout, await Promise.all(layout.layers.map(settingsOf)));
  }

  #entry(name: string): string {
    const entry = this.layout.files.get(name);
    return `${entry?.mode} ${entry?.id}`;
  }

  /** Whether this is the tree's file, untouched since it was written. */
  holds(name: string, stat: Stats | undefined): boolean {
    return hasStamp(stat, this.#stamps.get(name));
  }

  /** Records a file's current stamp, so that it counts as untouched. */
  restamp(name: string): void {
    const stat = statOf(this.dir, name);
    if (stat) this.#stamps.set(name, stampOf(stat));
  }

  #gitFor(layer: Layer, index: string) {
    const dir = join(this.dir, textOf(layer.prefix));
    rmSync(`${index}.lock`, { force: true });
    return layer.git.with({ dir, env: { GIT_WORK_TREE: dir, GIT_INDEX_FILE: index } });
  }

  /** Writes each file that is not `present`, with the user's filters, and a new `.git` for each layer. */
  async write(base: string, present: Set<string>): Promise<void> {
    for (const name of this.layout.submodules.keys()) mkdirSync(pathOf(this.dir, name), { recursive: true });
    for (const [at, layer] of this.layout.layers.entries()) {
      const index = join(this.records, `index-${sha256(layer.prefix).slice(0, 12)}`);
      const git = this.#gitFor(layer, index);
      // With --reset, the index keeps what it knows of unchanged files, and a check's `git status` is quick.
      if ((await git.run([...PLAIN, "read-tree", "--reset", "-i", layer.id])).exitCode !== 0) {
        rmSync(index, { force: true });
        await git.bytes([...PLAIN, "read-tree", layer.id]);
      }
      const missing = [...layer.files.keys()].filter((name) => !present.has(below(layer.prefix, name)));
      if (missing.length > 0) {
        await git.bytes([...PLAIN, "checkout-index", "--force", "-u", "-z", "--stdin"], { input: inputOf(missing) });
      }
      for (const name of missing) this.restamp(below(layer.prefix, name));
      const contents = { index, settings: this.settings[at] ?? [], objects: this.repository.objects };
      if (layer.prefix) await writeGitFolder(git.dir, layer, contents);
      else this.head = await writeGitFolder(git.dir, layer, { ...contents, base });
    }
    const files = Array.from(this.#stamps, ([name, stamp]): Written["files"][0] => [name, this.#entry(name), stamp]);
    writeRecord<Written>(this.records, "checkout", { conversion: this.#conversion, files });
  }

  /** The paths of the files whose contents or mode are no longer the tree's. */
  async altered(): Promise<string[]> {
    const altered: string[] = [];
    for (const layer of this.layout.layers) {
      const names = [...layer.files.keys()];
      const touched = names.filter((name) => {
        const full = below(layer.prefix, name);
        return !this.holds(full, statOf(this.dir, full));
      });
      if (touched.length === 0) continue;
      const differing = statOf(this.dir, layer.prefix)?.isDirectory() ? await this.#differing(layer, touched) : names;
      for (const name of differing) altered.push(textOf(below(layer.prefix, name)));
    }
    return altered;
  }

  /** Which of `names` differ from the tree. git gets an index with only these and no file times, so it reads each. */
  async #differing(layer: Layer, names: string[]): Promise<string[]> {
    const index = join(this.records, "index-touched");
    rmSync(index, { force: true });
    const git = this.#gitFor(layer, index);
    const entries = names.map((name) => `${this.#entry(below(layer.prefix, name))}\t${name}`);
    await git.bytes([...PLAIN, "update-index", "-z", "--index-info"], { input: inputOf(entries) });
    await git.run([...PLAIN, "update-index", "-q", "--refresh"]);
    return namesIn(await git.bytes([...PLAIN, "diff-files", "--name-only", "-z"]));
  }
}
