import { createHash } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import { maskSecrets } from "../platform/secrets.ts";
import { printable } from "../platform/text.ts";

/** How many bytes are kept from the start of a command's stdout or stderr, and again from its end. */
export const KEPT_BYTES = 32 * 1024;
const CHUNK_LENGTH = 2000;
/** How much of a truncated line is dropped, in case a secret straddles the cut. */
const CUT_MARGIN = 1024;

const OPEN_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?![\s\S]*-----END )/;

/**
 * Captures a command's stdout or stderr in constant memory: hashes all of it, and emits its start and end with secrets
 * masked. An empty string is emitted once the start is full, and nothing more follows until `end`.
 */
export class Capture {
  /** All the text emitted so far. */
  text = "";
  #bytes = 0;
  readonly #hash = createHash("sha256");
  readonly #decoder = new StringDecoder();
  /** Text not yet emitted. Masking works on whole lines, so that it catches a secret split across writes. */
  #heldBack = "";
  #tail: Buffer[] = [];
  #tailBytes = 0;

  constructor(
    private readonly secrets: string[],
    private readonly emit: (text: string) => void,
  ) {}

  write(data: Buffer): void {
    const room = Math.max(0, KEPT_BYTES - this.#bytes);
    this.#bytes += data.length;
    this.#hash.update(data);
    if (room > 0) {
      this.#heldBack += this.#decoder.write(data.subarray(0, room));
      const end = OPEN_KEY.test(this.#heldBack) ? 0 : this.#heldBack.lastIndexOf("\n") + 1;
      this.#pass(this.#heldBack.slice(0, end));
      this.#heldBack = this.#heldBack.slice(end);
    }
    if (data.length <= room) return;
    if (this.#tail.length === 0) this.emit("");
    this.#tail.push(data.subarray(room));
    this.#tailBytes += data.length - room;
    while (this.#tailBytes - (this.#tail[0] as Buffer).length >= KEPT_BYTES) {
      this.#tailBytes -= (this.#tail.shift() as Buffer).length;
    }
  }

  end(): { bytes: number; sha256: string } {
    const tail = Buffer.concat(this.#tail).subarray(-KEPT_BYTES);
    if (this.#bytes <= 2 * KEPT_BYTES) {
      this.#pass(this.#heldBack + this.#decoder.end(tail));
    } else {
      const head = this.#heldBack.slice(0, -CUT_MARGIN);
      const rest = tail.subarray(Math.min(tail.indexOf("\n") + 1 || CUT_MARGIN, CUT_MARGIN));
      const left = this.#bytes - KEPT_BYTES + Buffer.byteLength(this.#heldBack.slice(head.length)) - rest.length;
      this.#pass(`${head}\n[… ${left} bytes left out …]\n${rest}`);
    }
    return { bytes: this.#bytes, sha256: this.#hash.digest("hex") };
  }

  #pass(raw: string): void {
    if (!raw) return;
    const text = maskSecrets(printable(stripVTControlCharacters(raw)), this.secrets);
    this.text += text;
    for (const [piece] of text.matchAll(new RegExp(`.{1,${CHUNK_LENGTH}}`, "gsu"))) this.emit(piece);
  }
}
