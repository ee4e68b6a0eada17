/** Drops the half of a character that a cut has left at either end. */
const whole = (part: string) => part.replace(/^[\udc00-\udfff]|[\ud800-\udbff]$/g, "");

export const clip = (text: string, length: number) =>
  text.length <= length ? text : `${whole(text.slice(0, length - 1))}…`;

/** Keeps both ends of a long text, and more of the end, where tools print their verdict. */
export function clipMiddle(text: string, length: number): string {
  if (text.length <= length) return text;
  const head = Math.floor(length / 4);
  return `${whole(text.slice(0, head))}\n[…]\n${whole(text.slice(text.length - (length - head)))}`;
}

/** Formats a count with its noun, as in "3 tests". Small counts avoid `Intl`, which takes 20 ms to load. */
export const plural = (count: number, noun: string) =>
  `${Number.isInteger(count) && count < 1000 ? count : count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** Lists items as "a, b, c and 4 more". `total` also counts items that were already left out of `items`. */
export function some(items: readonly string[], shown = 5, total = items.length): string {
  const named = items.slice(0, shown);
  return named.join(", ") + (total > named.length ? ` and ${total - named.length} more` : "");
}

export function duration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 90_000) return `${(ms / 1000).toFixed(ms < 10_000 ? 1 : 0)} s`;
  if (ms < 90 * 60_000) return `${Math.round(ms / 60_000)} min`;
  return ms < 48 * 3_600_000 ? `${Math.round(ms / 3_600_000)} h` : `${Math.round(ms / 86_400_000)} days`;
}

/** The characters that reorder the text around them, with which one thing can be made to read as another. */
const BIDI_CONTROLS = /[\u202a-\u202e\u2066-\u2069]/g;

/** Drops those, and control characters other than tab and line feed. Only a line feed is left to break a line. */
export const printable = (text: string) =>
  text
    .replace(/[^\P{Cc}\t\n]/gu, "")
    .replace(BIDI_CONTROLS, "")
    .replace(/[\u2028\u2029]/g, " ");

/** A text as one printable line, so that no part of it passes for a line of Waybill's own. */
export const oneLine = (text: string) => printable(text.replace(/\s+/g, " ")).trim();

/** Escapes Markdown syntax and joins lines, so that the text is safe even in a table cell. */
export const escapeMarkdown = (text: string) =>
  printable(text)
    .replace(/[\\`*_[\]<>|~#&@]/g, "\\$&")
    .replace(/\s+/g, (space) => (space.includes("\n") ? " " : space));

export function parseUrl(text: string): URL | null {
  try {
    return new URL(text);
  } catch {
    return null;
  }
}

/** Whether a line of a program's output states an error, as `TypeError: …` and `error[E0425]: …` do. */
export const isErrorLine = (line: string) => /^\W{0,20}\w{0,40}error\b.{0,80}:/i.test(line);
