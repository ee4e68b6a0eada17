/** Finds PEM private keys in text: whole, cut off at either end, escaped as JSON, or with a prefix on each line. */

export type Span = [start: number, end: number];

const MARKER = /-----(BEGIN|END) [A-Z ]{0,20}PRIVATE KEY(?: BLOCK)?-----/g;
/** A line ends at a line feed, or at an escaped one unless a real one follows, as when source code is printed. */
const AFTER_A_LINE = /(?<=\n)|(?<=\\n)(?![^\n]{0,8}\n)/;
/** How far from its marker a key's body may begin: the rest of that line, two headers and an empty line. */
const MOST_HEADER_LINES = 5;
/** The longest that a key's short line is taken to be, with its prefix. */
const LONGEST_LINE = 300;

/** Whether a line holds a long run of base64. A commit id or a digest in hex has letters of only one case. */
const isBody = (line: string) =>
  line.match(/[A-Za-z0-9+/]{40,}/g)?.some((run) => /[A-Z]/.test(run) && /[a-z]/.test(run)) ?? false;

/** The length of the key among lines that lead away from its marker. Its outermost line may be short. */
function lengthOfKey(lines: string[]): number {
  const first = lines.slice(0, MOST_HEADER_LINES).findIndex(isBody);
  if (first < 0) return 0;
  // One other line may stand between two of the key's.
  const short = lines.findIndex((line, at) => at > first && !isBody(line) && !isBody(lines[at + 1] ?? ""));
  const end = short < 0 ? undefined : short + Number((lines[short] as string).length <= LONGEST_LINE);
  return lines.slice(0, end).join("").length;
}

export function privateKeySpans(text: string): Span[] {
  const markers = [...text.matchAll(MARKER)];
  return markers.flatMap(({ index, 0: marker, 1: kind }, at): Span[] => {
    const [previous, next] = [markers[at - 1], markers[at + 1]];
    if (kind === "END") {
      const before = text.slice(previous ? previous.index + previous[0].length : 0, index).split(AFTER_A_LINE);
      const length = lengthOfKey(before.reverse());
      return length ? [[index - length, index]] : [];
    }
    const start = index + marker.length;
    const after = text.slice(start, next?.index);
    // Other lines may have been printed in between.
    if (next?.[1] === "END" && isBody(after)) return [[index, next.index]];
    const plain = /^[\w\s+/=\\]*/.exec(after)?.[0].length ?? 0;
    return [[index, start + Math.max(plain, lengthOfKey(after.split(AFTER_A_LINE)))]];
  });
}

/** How much of a text that is still being written is whole lines that cannot turn out to be part of a key. */
export function settledLength(text: string): number {
  const whole = text.slice(0, text.lastIndexOf("\n") + 1);
  const marker = [...whole.matchAll(MARKER)].at(-1);
  if (marker?.[1] === "BEGIN") return whole.lastIndexOf("\n", marker.index) + 1;
  const from = marker ? whole.indexOf("\n", marker.index) + 1 : 0;
  const last = whole
    .slice(from)
    .split(/(?<=\n)/)
    .reverse();
  // An END marker on the next line would show these to be a key.
  return whole.length - (last.slice(0, 2).some(isBody) ? lengthOfKey(last) : 0);
}
