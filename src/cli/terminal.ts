import { InvalidArgumentError } from "commander";
import { duration, oneLine, printable } from "../platform/text.ts";

/** Prints without control characters, since goals, notes and errors are untrusted and could drive the terminal. */
export const print = (text = "") => console.log(printable(text));
export const warn = (text: string) => console.error(printable(text));

/** Prints a value whole. What JSON leaves as it is, and a terminal would act on, is written as an escape. */
export const printJson = (value: unknown) =>
  console.log(
    JSON.stringify(value, null, 2).replace(/[^\n -~]/g, (char) =>
      printable(char) === char ? char : `\\u${char.charCodeAt(0).toString(16).padStart(4, "0")}`,
    ),
  );

/** Joins statements, one to a line. A statement's further lines are marked, since they may be a user's text. */
export const statements = (lines: (string | false | null | undefined)[]) =>
  lines.flatMap((line) => (line ? line.replaceAll("\n", "\n  │ ") : [])).join("\n");

/** Prints `value` as JSON if that was asked for, and otherwise as `describe` words it. */
export function show<Value>(options: { json?: boolean }, value: Value, describe: (value: Value) => string): void {
  if (options.json) printJson(value);
  else print(describe(value));
}

export function table(header: string[], rows: (string | number | null | undefined)[][], whenEmpty: string): string {
  if (rows.length === 0) return whenEmpty;
  const cells = [header, ...rows].map((row) => row.map((cell) => oneLine(String(cell ?? "-"))));
  const widths = header.map((_, column) => Math.max(...cells.map((row) => row[column]?.length ?? 0)));
  return cells
    .map((row) =>
      row
        .map((cell, column) => cell.padEnd(widths[column] ?? 0))
        .join("  ")
        .trimEnd(),
    )
    .join("\n");
}

export const ago = (time: number) => `${duration(Math.max(1000, Date.now() - time))} ago`;

export function wholeNumber(text: string): number {
  if (!/^\d+$/.test(text)) throw new InvalidArgumentError("It must be a whole number.");
  return Number(text);
}

export const repeated = (value: string, earlier: string[] = []) => [...earlier, value];
