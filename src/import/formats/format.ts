import { stripVTControlCharacters } from "node:util";
import { sha256 } from "../../platform/crypto.ts";
import { Problem } from "../../platform/errors.ts";
import { type Fields, items, word } from "../../platform/loose-json.ts";
import { printable } from "../../platform/text.ts";
import type { CallRecord, Outcome } from "../../protocol/calls/record.ts";
import { parseTime } from "../time.ts";

export interface Sink {
  call(call: CallRecord): void;
  outcome(outcome: Outcome): void;
}

/** Reads one kind of record from one file. */
export interface Format {
  /** False for a record of another format. Throws a Problem for one of its own that cannot be used. */
  read(record: Fields): boolean;
  end?(): void;
}

export type Result = Pick<CallRecord, "resultStatus" | "error" | "durationMs">;

export const digest = (...parts: unknown[]) => sha256(JSON.stringify(parts).normalize()).slice(0, 32);

/** A name or an id, without the colour codes and control characters that a terminal capture leaves. */
export function required(value: unknown, field: string): string {
  const given = printable(stripVTControlCharacters(word(value) ?? ""))
    .replace(/\s+/g, " ")
    .trim();
  if (!given) throw new Problem("invalid", `${field} is missing. Add it to the record`);
  return given;
}

export function timeOf(value: unknown): number | undefined {
  const given = word(value);
  return given ? parseTime(given) : undefined;
}

/** Content is a string or a list of parts. */
export const textOf = (content: unknown): string =>
  typeof content === "string"
    ? content
    : items(content)
        .flatMap(({ text }) => (typeof text === "string" ? text : []))
        .join("\n");
