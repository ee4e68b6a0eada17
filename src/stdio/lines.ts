import type { Readable } from "node:stream";

/** A stream's lines that are not blank. Only a line feed ends one, since JSON may hold what `readline` also splits at. */
export async function* linesOf(stream: Readable): AsyncIterable<string> {
  let begun = "";
  for await (const chunk of stream.setEncoding("utf8")) {
    const [first = "", ...rest] = (chunk as string).split("\n");
    const lines = [begun + first, ...rest];
    begun = lines.pop() ?? "";
    yield* lines.filter((line) => line.trim());
  }
  if (begun.trim()) yield begun;
}
