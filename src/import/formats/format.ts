import { stripVTControlCharacters } from "node:util";
import { sha256 } from "../../platform/crypto.ts";
import { Problem } from "../../platform/errors.ts";
import { type Fields, items, word } from "../../platform/loose-json.ts";
import { oneLine } from "../../platform/text.ts";
import type { CallRecord, Outcome } from "../../protocol/calls/record.ts";
import { parseTime } from "../time.ts";

export interface Sink {
  call(call: CallRecord): void;
  outcome(outcome: Outcome): void;
}

/** Reads one kind of record from one file. */
export interface Format {
  /** Reads a record, or returns false if it is of another format. Throws a Problem if it is unusable. */
  read(record: Fields): boolean;
  end?(): void;
}

export type Result = Pick<CallRecord, "resultStatus" | "error" | "durationMs">;

export const digest = (...parts: unknown[]) => sha256(JSON.stringify(parts).normalize()).slice(0, 32);

/** Reads a required name or id, without the colour codes and control characters that a terminal capture leaves. */
export function required(value: unknown, field: string): string {
  const given = oneLine(stripVTControlCharacters(word(value) ?? ""));
  if (!given) throw new Problem("invalid", `${field} is missing. Add it to the record`);
  return given;
}

export function timeOf(value: unknown): number | undefined {
  const given = word(value);
  return given ? parseTime(given) : undefined;
}

/** The text of a message's content, which is a string or a list of parts. */
export const textOf = (content: unknown): string =>
  typeof content === "string"
    ? content
    : items(content)
        .flatMap(({ text }) => (typeof text === "string" ? text : []))
        .join("\n");
