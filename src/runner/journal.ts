import {
  appendFileSync,
  closeSync,
  existsSync,
  fdatasyncSync,
  ftruncateSync,
  openSync,
  readFileSync,
  rmSync,
} from "node:fs";
import { dirname } from "node:path";
import { messageOf, Problem } from "../platform/errors.ts";
import type { Chunk } from "../protocol/messages.ts";

type Entry =
  | { version: number }
  | { started: string; marker: string }
  | { done: string; value: unknown }
  | { forgotten: string[] }
  | { chunk: Chunk };

const VERSION = 2;
/** The keys that stay valid in a version 1 journal, which has no version entry. Other work is safe to redo. */
const KEPT_FROM_1 = /^((command|test|criterion)-\d+|agent|tree before|job result)$/;

/** One job's record on disk, kept until the server has its result. A job that runs again replays from it. */
export class Journal {
  readonly chunks: Chunk[] = [];
  readonly #values = new Map<string, unknown>();
  /** Commands that began and were not seen to end, with the marker in their environment. */
  readonly unfinished = new Map<string, string>();
  /** Whether a journal was there and could not be read, so that any of the job's commands may have run. */
  isUnreadable = false;
  #file: number | undefined;
  #version = 1;
  /** Why the file could not be written. From then on entries are kept in memory alone, and no command starts. */
  #fault: unknown;

  constructor(private readonly path: string) {
    this.#attempt(() => {
      this.isUnreadable = existsSync(path);
      const stored = this.isUnreadable ? readFileSync(path) : Buffer.alloc(0);
      // A crash can tear the last line. It was never acted on, so it is dropped.
      const whole = stored.lastIndexOf("\n") + 1;
      for (const line of stored.subarray(0, whole).toString().split("\n")) if (line) this.#remember(JSON.parse(line));
      this.isUnreadable = false;
      this.#file = openSync(path, "a", 0o600);
      if (whole < stored.length) ftruncateSync(this.#file, whole);
    });
    if (this.#version < VERSION) {
      this.forget((key) => !KEPT_FROM_1.test(key));
      this.#write({ version: VERSION });
    }
  }

  #attempt(work: () => void): void {
    try {
      if (!this.#fault) work();
    } catch (error) {
      this.#fault = error;
    }
  }

  #remember(entry: Entry): void {
    if ("chunk" in entry) this.chunks.push(entry.chunk);
    else if ("version" in entry) this.#version = entry.version;
    else if ("forgotten" in entry) for (const key of entry.forgotten) this.#values.delete(key);
    else if ("started" in entry) this.unfinished.set(entry.started, entry.marker);
    else {
      this.unfinished.delete(entry.done);
      this.#values.set(entry.done, entry.value);
    }
  }

  #write(entry: Entry): void {
    this.#attempt(() => appendFileSync(this.#file as number, `${JSON.stringify(entry)}\n`));
    this.#remember(entry);
  }

  /** Records that a command is starting, and syncs to disk so that not even a power cut lets it run unrecorded. */
  started(key: string, marker: string): void {
    this.#write({ started: key, marker });
    this.#attempt(() => fdatasyncSync(this.#file as number));
    if (!this.#fault) return;
    const cause = `The runner cannot keep its journal in ${dirname(this.path)} (${messageOf(this.#fault)})`;
    throw new Problem("unavailable", `${cause}, so it started no further command. Mend that, then resume.`);
  }

  output(chunk: Chunk): void {
    this.#write({ chunk });
  }

  get<Value>(key: string): Value | undefined {
    return this.#values.get(key) as Value | undefined;
  }

  /** Does `work` unless its value is already recorded. */
  async once<Value>(key: string, work: () => Promise<Value> | Value): Promise<Value> {
    if (!this.#values.has(key)) this.#write({ done: key, value: await work() });
    return this.#values.get(key) as Value;
  }

  /** Forgets the values of the matching keys, so that `once` does their work again. */
  forget(matches: (key: string) => boolean): void {
    const forgotten = [...this.#values.keys()].filter(matches);
    if (forgotten.length) this.#write({ forgotten });
  }

  discard(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    rmSync(this.path, { force: true });
  }
}
