import { stripVTControlCharacters } from "node:util";
import { sha256 } from "../../platform/crypto.ts";
import { Problem } from "../../platform/errors.ts";
import { amount, type Fields, items, word } from "../../platform/loose-json.ts";
import { oneLine } from "../../platform/text.ts";
import type { CallRecord, Outcome, UsageRecord } from "../../protocol/calls/record.ts";
import { tokensOf } from "../../protocol/calls/record.ts";
import { parseTime } from "../time.ts";

export interface Sink {
  call(call: CallRecord): void;
  outcome(outcome: Outcome): void;
  usage(usage: UsageRecord): void;
}

/** Reads one kind of record from one file. */
export interface Format {
  /** Reads a record, or returns false if it is of another format. Throws a Problem if it is unusable. */
  read(record: Fields): boolean;
  end?(): void;
}

export interface Result extends Pick<CallRecord, "resultStatus" | "error" | "durationMs"> {
  /** What a call that did not fail printed. It is sent only if it shows that a program could not start. */
  output?: string;
  /** How long the call itself ran, where the log tells that apart from its wait for a person. */
  ranMs?: number;
  /** What the agent could do without asking a person when the call was made. */
  unasked?: "edits" | "everything";
}

export const exited = (code: number, output: string): Result =>
  code === 0 ? { resultStatus: "success", output } : { resultStatus: "error", error: `Exit code ${code}\n${output}` };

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

/** Reads every part of a record, and then throws what the first unusable one threw. */
export function eachOf<Part>(parts: Part[], read: (part: Part) => void): void {
  const errors: unknown[] = [];
  for (const part of parts) {
    try {
      read(part);
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}

/** Tokens from counts whose `input` includes those of the cache. */
export function tokensWithCache(input: unknown, output: unknown, cacheRead: unknown, cacheWrite?: unknown) {
  const uncached = (amount(input) ?? 0) - (amount(cacheRead) ?? 0) - (amount(cacheWrite) ?? 0);
  return tokensOf({ input: uncached, output, cacheRead, cacheWrite });
}

/** The sink of a file that is read record by record. */
export interface FileSink extends Sink {
  /** Reports the present record as skipped when the file ends, unless the function that this returns is called first. */
  skipUnless(reason: string): () => void;
}
