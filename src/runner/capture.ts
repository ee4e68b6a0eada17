import { createHash } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import { settledLength } from "../platform/private-keys.ts";
import { replaceSecrets } from "../platform/secrets.ts";
import { printable } from "../platform/text.ts";

/** How many bytes are kept from the start of a command's stdout or stderr, and again from its end. */
export const KEPT_BYTES = 32 * 1024;
const CHUNK_LENGTH = 2000;
/** How many bytes beyond each cut are read for secrets that lie across it. The largest private key fits many times. */
const MARGIN = 64 * 1024;
/** The end begins with a whole line, unless that drops more than this. */
const LONGEST_CUT_LINE = 1024;

const clean = (raw: string) => printable(stripVTControlCharacters(raw));

/**
 * Captures a command's stdout or stderr in constant memory: hashes all of it, and emits its start and end. It is masked
 * before it is cut. An empty string is emitted once the start is full, and nothing more follows until `end`.
 */
export class Capture {
  /** All the text emitted so far. */
  text = "";
  #bytes = 0;
  readonly #hash = createHash("sha256");
  readonly #decoder = new StringDecoder();
  /** Text of the start that is not yet emitted, since the rest of a secret may follow. */
  #heldBack = "";
  /** What came just after the start, and what came last. */
  readonly #afterStart: Buffer[] = [];
  readonly #tail: Buffer[] = [];
  #tailBytes = 0;

  constructor(
    private readonly secrets: string[],
    private readonly emit: (text: string) => void,
  ) {}

  write(data: Buffer): void {
    const before = this.#bytes;
    const room = Math.max(0, KEPT_BYTES - before);
    this.#bytes += data.length;
    this.#hash.update(data);
    if (room > 0) {
      this.#heldBack += this.#decoder.write(data.subarray(0, room));
      const whole = this.#heldBack.lastIndexOf("\n") + 1;
      const lines = clean(this.#heldBack.slice(0, whole));
      const settled = settledLength(lines);
      this.#pass(this.#mask(lines.slice(0, settled)));
      this.#heldBack = lines.slice(settled) + this.#heldBack.slice(whole);
    }
    if (data.length > room && before <= KEPT_BYTES) this.emit("");
    if (data.length > room && before < KEPT_BYTES + MARGIN) this.#afterStart.push(data.subarray(room));
    this.#tail.push(data);
    this.#tailBytes += data.length;
    while (this.#tailBytes - (this.#tail[0] as Buffer).length >= KEPT_BYTES + MARGIN) {
      this.#tailBytes -= (this.#tail.shift() as Buffer).length;
    }
  }

  end(): { bytes: number; sha256: string } {
    const start = clean(this.#heldBack + this.#decoder.end(Buffer.concat(this.#afterStart)));
    if (this.#bytes <= 2 * KEPT_BYTES) this.#pass(this.#mask(start));
    else {
      const tail = Buffer.concat(this.#tail);
      const lineEnd = tail.subarray(-KEPT_BYTES, -KEPT_BYTES + LONGEST_CUT_LINE).indexOf("\n");
      const kept = KEPT_BYTES - lineEnd - 1;
      const first = this.#mask(start, { end: clean(this.#heldBack).length });
      const last = this.#mask(clean(String(tail)), { start: clean(String(tail.subarray(0, -kept))).length });
      this.#pass(`${first}\n[… ${this.#bytes - KEPT_BYTES - kept} bytes left out …]\n${last}`);
    }
    return { bytes: this.#bytes, sha256: this.#hash.digest("hex") };
  }

  #mask = (text: string, part: { start?: number; end?: number } = {}) =>
    replaceSecrets(text, { known: this.secrets, ...part });

  #pass(text: string): void {
    this.text += text;
    for (const [piece] of text.matchAll(new RegExp(`.{1,${CHUNK_LENGTH}}`, "gsu"))) this.emit(piece);
  }
}
