import { jsonIn } from "../platform/loose-json.ts";

export const LONGEST_RECORD = 128 * 2 ** 20;

export interface RecordListener {
  record(value: unknown, line: number): void;
  torn(line: number): void;
}

const opens = (text: string) => text.startsWith("{") || text.startsWith("[");
const indentOf = (line: string) => line.replace(/^\uFEFF/, "").search(/\S/);

/** How many more brackets a line opens than it closes. A JSON string never spans lines. */
function depthChange(line: string): number {
  let change = 0;
  let quoted = false;
  for (let at = 0; at < line.length; at++) {
    const sign = line[at];
    if (sign === "\\") at++;
    else if (sign === '"') quoted = !quoted;
    else if (!quoted && (sign === "{" || sign === "[")) change++;
    else if (!quoted && (sign === "}" || sign === "]")) change--;
  }
  return change;
}

/** Splits text into JSON values, each on one line or spread over many. A torn value costs no other. */
export class RecordSplitter {
  #rest = "";
  #line = 0;
  /** The lines of a value that has begun and not ended. */
  #open: { start: number; indent: number; lines: string[]; size: number; depth: number; last: string } | undefined;

  constructor(private readonly listener: RecordListener) {}

  write(text: string): void {
    const lines = text.split("\n");
    lines[0] = this.#rest + lines[0];
    this.#rest = lines.pop() ?? "";
    for (const line of lines) this.#take(line);
    if (this.#rest.length + (this.#open?.size ?? 0) > LONGEST_RECORD) {
      const line = this.#open?.start ?? this.#line + 1;
      throw new Error(`the record at line ${line} is over ${LONGEST_RECORD / 2 ** 20} MiB. Write one record a line`);
    }
  }

  end(): void {
    this.#take(this.#rest);
    this.#close();
  }

  #take(line: string): void {
    this.#line++;
    const text = line.trim();
    // Within a value, a bracket opens only after "[", "," or ":". Any other, unless indented, starts a new record.
    if (this.#open && opens(text) && !"[,:".includes(this.#open.last) && indentOf(line) <= this.#open.indent)
      this.#close();
    if (!this.#open) {
      if (!text || this.#emit(text, this.#line)) return;
      if (!opens(text)) {
        this.listener.torn(this.#line);
        return;
      }
      this.#open = { start: this.#line, indent: indentOf(line), lines: [], size: 0, depth: 0, last: "" };
    }
    const open = this.#open;
    open.lines.push(line);
    open.size += line.length;
    open.depth += depthChange(text);
    open.last = text.at(-1) ?? open.last;
    if (open.depth <= 0) this.#close();
  }

  #emit(text: string, line: number): boolean {
    const value = jsonIn(text.trim());
    if (value !== undefined) this.listener.record(value, line);
    return value !== undefined;
  }

  #close(): void {
    const open = this.#open;
    this.#open = undefined;
    if (!open) return;
    const { start, indent, lines } = open;
    if (this.#emit(lines.join("\n"), start)) return;
    // The value is torn. Lines that are not indented under it were records of their own.
    lines.forEach((line, at) => {
      const belongsToIt = at > 0 && (indentOf(line) > indent || /^\s*([}\]]|$)/.test(line));
      if (!belongsToIt && !this.#emit(line, start + at)) this.listener.torn(start + at);
    });
  }
}
