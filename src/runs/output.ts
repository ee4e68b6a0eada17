import { Buffer } from "node:buffer";
import type { Chunk } from "../protocol/messages.ts";
import type { OutputPage } from "../protocol/view.ts";

const PAGE_BYTES = 6000;
/** The characters of output that a listing shares among all commands. */
const LISTING_LENGTH = 200_000;

export type StoredChunk = Chunk & { cursor: number };

/** The output of a run's commands, in its object's SQLite. The runner has already capped and masked it. */
export class Output {
  constructor(private readonly sql: SqlStorage) {}

  create(): void {
    this.sql.exec(`CREATE TABLE IF NOT EXISTS output
      (cursor INTEGER PRIMARY KEY, id TEXT UNIQUE, commandId TEXT, label TEXT, stream TEXT, text TEXT);
      CREATE INDEX IF NOT EXISTS output_command ON output (commandId)`);
  }

  append(chunks: Chunk[]): void {
    for (const { id, commandId, label, stream, text } of chunks) {
      const insert = "INSERT OR IGNORE INTO output (id, commandId, label, stream, text) VALUES (?, ?, ?, ?, ?)";
      this.sql.exec(insert, id, commandId, label, stream, text);
    }
  }

  /** Says of each stream whose end a runner was holding back that it has not come. */
  markUnfinished(): void {
    const last = "SELECT max(cursor) FROM output GROUP BY commandId, stream";
    const paused = this.sql.exec<StoredChunk>(`SELECT * FROM output WHERE text = '' AND cursor IN (${last})`).toArray();
    const text = "\n[… cancelled before the rest of this output had arrived …]\n";
    this.append(paused.map((chunk) => ({ ...chunk, id: `${chunk.id}.cut`, text })));
  }

  /** Read lazily, so a caller pays for the rows it takes. */
  after(cursor: number, commandId?: string): Iterable<StoredChunk> {
    return commandId === undefined
      ? this.sql.exec<StoredChunk>("SELECT * FROM output WHERE cursor > ? ORDER BY cursor", cursor)
      : this.sql.exec<StoredChunk>(
          "SELECT * FROM output WHERE commandId = ? AND cursor > ? ORDER BY cursor",
          commandId,
          cursor,
        );
  }

  stored(after: number): StoredChunk[] {
    return this.sql
      .exec<StoredChunk>("SELECT * FROM output WHERE cursor > ? ORDER BY cursor LIMIT 200", after)
      .toArray();
  }

  text(commandId: string, stream: Chunk["stream"]): string {
    return Array.from(this.after(0, commandId), (chunk) => (chunk.stream === stream ? chunk.text : "")).join("");
  }

  /** Each command's output, in start order. Unless `only` names one, each is cut to its end so that all of them fit. */
  byCommand(only?: string) {
    const list = "SELECT commandId FROM output GROUP BY commandId ORDER BY min(cursor)";
    const ids = only ? [only] : Array.from(this.sql.exec<Pick<Chunk, "commandId">>(list), (row) => row.commandId);
    const room = only ? Infinity : Math.ceil(LISTING_LENGTH / Math.max(ids.length, 10));
    return ids.flatMap((id) => {
      const chunks = [...this.after(0, id)];
      const whole = chunks.map(({ text }) => text).join("");
      const isPaused = ["stdout", "stderr"].some(
        (name) => chunks.findLast(({ stream }) => stream === name)?.text === "",
      );
      return chunks[0]
        ? { id, label: chunks[0].label, text: whole.slice(-room), isCut: whole.length > room, isPaused }
        : [];
    });
  }

  page(after: number, commandId?: string): Pick<OutputPage, "cursor" | "more"> & { chunks: Omit<Chunk, "id">[] } {
    const chunks: Omit<Chunk, "id">[] = [];
    let cursor = after;
    let bytes = 0;
    for (const { id: _, cursor: at, ...chunk } of this.after(after, commandId)) {
      bytes += Buffer.byteLength(JSON.stringify(chunk));
      if (bytes > PAGE_BYTES && chunks.length > 0) return { chunks, cursor, more: true };
      if (chunk.text) chunks.push(chunk);
      cursor = at;
    }
    return { chunks, cursor, more: false };
  }
}
