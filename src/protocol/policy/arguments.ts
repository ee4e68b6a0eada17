import { fields } from "../../platform/loose-json.ts";
import { parseExactly } from "../inbound.ts";

/** Writes the characters that cannot be seen, or that reorder text, as escapes. */
const visible = (text: string) => text.replace(/[^\P{C}\n\t]/gu, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

/** A held call's arguments for a person to read: text as text, and anything else as indented JSON. */
export const readableArguments = (json: string): [name: string, value: string][] =>
  Object.entries(fields(parseExactly(json))).map(([name, value]) => {
    // Text that could be taken for a number or a list keeps its quotes.
    const isPlainText = typeof value === "string" && !/^(\s|[-\d[{"]|(true|false|null)?$)|\s$/.test(value);
    return [visible(JSON.stringify(name).slice(1, -1)), visible(isPlainText ? value : JSON.stringify(value, null, 2))];
  });
