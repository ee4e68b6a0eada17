import { createHash } from "node:crypto";
import { StringDecoder } from "node:string_decoder";
import { stripVTControlCharacters } from "node:util";
import { maskSecrets } from "../platform/secrets.ts";
import { printable } from "../platform/text.ts";

/** Of each stream of each command, this many bytes are kept from the start, and as many from the end. */
export const KEPT_BYTES = 32 * 1024;
const CHUNK_LENGTH = 2000;
/** How much of a line that was cut is given up, in case a secret straddles the cut. */
const CUT_MARGIN = 1024;

const OPEN_KEY = /-----BEGIN [A-Z ]{0,20}PRIVATE KEY-----(?![\s\S]*-----END )/;

/**
 * One stream of a command: hashed whole, kept at both ends, and passed on masked. Memory is constant. An empty text is
 * passed on where the start is over, and nothing more follows until the end.
 */
export class Capture {
  /** Everything that was passed on. */
  text = "";
  #bytes = 0;
  readonly #hash = createHash("sha256");
  readonly #decoder = new StringDecoder();
  /** Text is masked by whole lines, so that a secret split across writes is still seen. */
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
