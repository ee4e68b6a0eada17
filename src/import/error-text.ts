import { stripVTControlCharacters } from "node:util";
import { maskSecrets, secretsIn } from "../platform/secrets.ts";
import { BROKEN, START_UP_NOISE } from "../protocol/calls/failure-kind.ts";
import { lineOfRule } from "../protocol/calls/lint-rules.ts";
import { type FailureKind, shortError } from "../protocol/calls/record.ts";

const SHORT = 200;
const EXIT = /^Exit code -?\d+$/;
/** A numbered line of source, as compilers and test runners show around a fault. */
const QUOTED_SOURCE = /^([\w@/.:-]{1,100}: )?[ >]{0,12}\d+ {1,4}[|│].*\n?/gm;
/** A line that looks like code, as when a failed command has also printed a file. */
const CODE = /^(return|throw|raise|if|const|let|var|func|def|import|assert)\b|^[\w.]+\(f?["'`]|^\/\/|[{;]$/;
/** Patterns for the line that states an error's cause, the most reliable first. */
const TELLING = [
  /^(?!warning)[\w.-]+: .*: (No such file or directory|Is a directory|Permission denied)$/,
  /(?<!["'`])\b\w*(error|exception)(\[\w+\]| TS\d+)?: \S|\b(fatal|panic): |^! /i,
  /not found|could not|no such|cannot|can't|denied|timed out|undefined|invalid|no matching/i,
  /\b(errors?|err|fail(s|ed|ure)?)\b/i,
];
/** The name of a shell line that begins by printing files, so that most of its output is theirs. */
const PRINTS_FILES = /^\w+:(cat|nl|head|tail|sed|grep|rg|git (diff|show))$/;
/** A complaint that names its shell or program, as in "head: a: No such file or directory". */
const COMPLAINT =
  /^(\(eval\):|make(\[\d+\])?: |Command timed out|fatal: |[\w.]{1,60}Error: |(?!error)[\w./-]{1,60}: .{0,300}\b(error|not found|no such|no matches|cannot|can't|denied|(invalid|illegal|unrecognized|unknown) (option|flag|command)|is a directory))/i;
export const secrets = secretsIn(process.env);

/** Prepares an error for upload: all of a short one, the most informative line of a long one, secrets masked. */
export function briefError(error: string, kind?: FailureKind, toolName = ""): string {
  const text = maskSecrets(stripVTControlCharacters(error), secrets)
    .replace(/<\/?tool_use_error>|\r(?=\n)/g, "")
    // Drop the file text that edit tools quote in their errors.
    .replace(/\nString: [\s\S]*|:\n(?<=Failed to find expected lines in .{1,500}:\n)[\s\S]*/, "")
    .replace(START_UP_NOISE, "")
    .replace(QUOTED_SOURCE, "")
    // Drop the arguments of the sibling for which a call was cancelled.
    .replace(/^\s*(Cancelled: parallel tool call [\w-]+)\([\s\S]*/, "$1 errored")
    .trim();
  const lines = text
    .split("\n")
    .map((line) => line.trim())
    .filter(Boolean);
  const exit = EXIT.test(lines[0] ?? "") ? lines.shift() : undefined;
  // What it printed is what the commands before it found.
  if (kind === "no_match") return exit ?? "";
  let telling = kind === "check" ? lineOfRule(lines) : undefined;
  // The rest of the output is that of the line's other commands.
  if (kind === "environment") telling = lines.find((line) => BROKEN.test(line.slice(0, 2 * SHORT)));
  if (exit && kind === "tool" && PRINTS_FILES.test(toolName))
    return shortError([exit, lines.find((line) => COMPLAINT.test(line))].join("\n"));
  if (!telling && text.length <= SHORT) return shortError(text);
  // A Python traceback ends in its cause; most other tools begin with it.
  if (text.includes("Traceback (most recent call last)")) lines.reverse();
  const prose = lines.filter((line) => !CODE.test(line));
  for (const sign of TELLING) telling ??= prose.find((line) => sign.test(line.slice(0, 2 * SHORT)));
  return shortError([exit, telling ?? prose[0]].filter(Boolean).join("\n"));
}
