import { split } from "shlex";
import { clip } from "../platform/text.ts";
import { CONFIG_FILE } from "./config.ts";

const QUOTED = /'[^']*'|"(?:[^"\\]|\\.)*"|\\./gs;
const SHELL_SYNTAX = /[;&|<>`$()\n]/;

function wordsOf(command: string): string[] | null {
  try {
    return split(command);
  } catch {
    return null;
  }
}

/** Matches a word. `*` alone is any word; inside one it is anything but `/`, so `scripts/*` stays in scripts. */
function wordMatches(pattern: string, word: string): boolean {
  if (pattern === "*" || pattern === word) return true;
  const literals = pattern.split("*").map((part) => part.replace(/[\\^$.+?()[\]{}|]/g, "\\$&"));
  return literals.length > 1 && new RegExp(`^${literals.join("[^/]*")}$`).test(word);
}

function matches(pattern: string[], words: string[]): boolean {
  const fits = pattern.at(-1) === "*" ? words.length >= pattern.length : words.length === pattern.length;
  return fits && pattern.every((part, at) => wordMatches(part, words[at] as string));
}

/** The words to execute, if `allow` admits a caller's command; otherwise why not, and how to permit it. */
export function checkAllowed(allow: string[], command: string): { words: string[] } | { refusal: string } {
  const words = wordsOf(command);
  const shown = `\`${clip(command, 200)}\``;
  if (!words?.length) return { refusal: `${shown} has an unclosed quote.` };
  if (SHELL_SYNTAX.test(command.replace(QUOTED, ""))) {
    return {
      refusal:
        `${shown} uses shell syntax, and a caller's commands run without a shell. Send one command at a time, ` +
        `put it in a script that "allow" in ${CONFIG_FILE} admits, or start the runner with --allow-any.`,
    };
  }
  if (allow.some((pattern) => matches(wordsOf(pattern) ?? [], words))) return { words };
  return {
    refusal:
      `${shown} is not allowed here (allowed: ${clip(allow.join(", "), 300) || "nothing"}). To permit it, add it to ` +
      `"allow" in ${CONFIG_FILE} on the default branch, or start the runner with --allow-any.`,
  };
}
