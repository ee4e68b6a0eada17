import { fields } from "../platform/loose-json.ts";
import { parseExactly } from "../protocol/inbound.ts";

/** The characters that cannot be seen, that look like a space, or that reorder text. */
const UNSEEN = /(?![ \n\t])[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}]/gu;

const visible = (text: string) => text.replace(UNSEEN, (char) => `\\u{${char.codePointAt(0)?.toString(16)}}`);

/** A held call's arguments for a person to read: text as text, and anything else as indented JSON. */
export const readableArguments = (json: string): { name: string; value: string }[] =>
  Object.entries(fields(parseExactly(json))).map(([name, value]) => {
    // Text that could be taken for a number, a list or an escape keeps its quotes.
    const isPlainText = typeof value === "string" && !/^(\s|[-\d[{"]|(true|false|null)?$)|\s$|\\u\{/.test(value);
    return {
      name: visible(JSON.stringify(name).slice(1, -1)),
      value: visible(isPlainText ? value : JSON.stringify(value, null, 2)),
    };
  });
