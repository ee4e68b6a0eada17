import { fields, jsonIn } from "../../platform/loose-json.ts";
import { maskSecrets, SECRET_NAME } from "../../platform/secrets.ts";
import { SUBCOMMANDS } from "./shell-subcommands.ts";

const SHELL_TOOL = /^(bash|shell|shell_command|local_shell|exec_command|run_shell_command|execute_bash|powershell)$/i;
const SHELL = /^(ba|z|da)?sh$/;
/** Commands that only prepare for the next one. */
const SETUP = /^(cd|pushd|popd|export|unset|set|source|\.|for|done|fi|true|:|ulimit|umask|trap)$/;
/** Words that stand before the program. */
const PREFIX = /^(sudo|env|time|timeout|nohup|nice|exec|command|if|then|else|while|until|do|!|\{|\})$/;
const ASSIGNMENT = /^[A-Za-z_]\w*\+?=/;
const PROGRAM = /^[A-Za-z_][\w.+-]{0,39}$/;
const LONGEST_SCRIPT = 4000;
const MOST_DOCUMENTS = 5;

/** A shell token: a comment, a separator, or a word with its quotes and substitutions. Group 1 is anything else. */
const TOKEN =
  /#.*|[;&|()\n]|(?:'[^']*'|"(?:[^"\\]|\\[\s\S])*"|`[^`]*`|\$\([^()]*\)|\$\{[^{}]*\}|\\[\s\S]|[<>]&|\$(?![({])|[^\s;&|()'"`\\$])+|(\S)/g;

/** What follows the here-document that a script's next line begins. Empty if its end is not found. */
function afterHereDocument(script: string): string {
  const [, mark] = /^[^\n]*?<<-?\s*["'\\]?(\w+)/.exec(script.slice(0, LONGEST_SCRIPT)) ?? [];
  const end = mark ? script.indexOf(`\n${mark}\n`) : -1;
  return mark && end >= 0 ? script.slice(end + mark.length + 2) : "";
}

/** The words of each command, as far as the script can be split with certainty. Null stands for what cannot. */
function* wordsIn(given: string, documents = MOST_DOCUMENTS): Generator<string[] | null> {
  const script = given.replace(/\\\r?\n/g, " ");
  let words: string[] = [];
  for (const { 0: token, 1: unmatched, index } of script.slice(0, LONGEST_SCRIPT).matchAll(TOKEN)) {
    // A here-document is data, as is what follows an array's opening.
    if (unmatched || token.includes("<<") || (token === "(" && words.length > 0)) {
      yield* [words, null];
      if (/^\d?<</.test(token) && documents > 0) yield* wordsIn(afterHereDocument(script.slice(index)), documents - 1);
      return;
    }
    if (/^[;&|()\n]$/.test(token)) {
      yield words;
      words = [];
    } else if (!token.startsWith("#")) words.push(token.replace(/^(["'])([\s\S]*)\1$/, "$2"));
  }
  yield words;
  if (script.length > LONGEST_SCRIPT) yield null;
}

function subcommandIn(program: string, args: string[]): string | undefined {
  const known = SUBCOMMANDS.get(program);
  let mayBeValue = false;
  for (const arg of args) {
    if (known?.has(arg)) return arg;
    const isOption = /^[-+]/.test(arg);
    if (!isOption && !mayBeValue) break;
    mayBeValue = isOption && !arg.includes("=");
  }
}

const baseName = (path: string) => path.slice(path.lastIndexOf("/") + 1);

export interface ShellCommand {
  /** Its program, with a subcommand if that is a known one. Undefined if it cannot be named. */
  program?: string;
  /** The words after its program. */
  args: string[];
  /** Its words as they were written, with the variables and wrappers before its program. */
  words: string[];
  /** Whether it only prepares for the next command, as `cd` does. */
  isSetup?: boolean;
}

function commandsOfWords(own: string[], words = own): ShellCommand[] {
  const [path = "", ...args] = own;
  const program = baseName(path);
  if (!PROGRAM.test(program) || isSecret(program) || path.startsWith("-") || /[<>]/.test(path))
    return [{ args, words }];
  const script = SHELL.test(program) && /^-[a-z]*c$/.test(args[0] ?? "") && args[1];
  const inner = script ? commandsIn(script) : [];
  if (inner.find(({ isSetup }) => !isSetup)?.program) return inner;
  const subcommand = subcommandIn(program, args);
  return [{ program: subcommand ? `${program} ${subcommand}` : program, args, words }];
}

/** Whether a word is a secret that stands where the program would, as after the stray space in `GH_TOKEN= value`. */
const isSecret = (word: string, before = "") =>
  maskSecrets(word) !== word ||
  (before.endsWith("=") && SECRET_NAME.test(before.slice(0, -1)) && /^(?=.*[^a-z./-]).{8}/.test(word));

function commandsIn(script: string): ShellCommand[] {
  return [...wordsIn(script)].flatMap((words): ShellCommand[] => {
    if (!words) return [{ args: [], words: [] }];
    if (words.length === 0) return [];
    const start = words.findIndex(
      (word, at) =>
        !ASSIGNMENT.test(word) && !PREFIX.test(word) && !/^[\d.]+[smh]?$/.test(word) && !isSecret(word, words[at - 1]),
    );
    const first = words[start];
    if (first === undefined || SETUP.test(first) || words[0] === ".") return [{ args: [], words, isSetup: true }];
    // The next word may be this option's value, so the prefix is all that can be named.
    const own = first.startsWith("-") ? words.filter((word) => PREFIX.test(word)).slice(0, 1) : words.slice(start);
    return commandsOfWords(own, words);
  });
}

/** The simple commands of a call to a shell tool, and none for any other. `input` is an object or its JSON. */
export function commandsOf(tool: string, input: unknown): ShellCommand[] {
  if (!SHELL_TOOL.test(tool)) return [];
  const { command, cmd } = fields(typeof input === "string" ? jsonIn(input) : input);
  const given = command ?? cmd;
  return Array.isArray(given) ? commandsOfWords(given.map(String)) : typeof given === "string" ? commandsIn(given) : [];
}
