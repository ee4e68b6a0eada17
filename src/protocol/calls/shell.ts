import { fields, jsonIn } from "../../platform/loose-json.ts";
import { maskSecrets, SECRET_NAME } from "../../platform/secrets.ts";
import { SUBCOMMANDS } from "./shell-subcommands.ts";

const SHELL_TOOL = /^(bash|shell|shell_command|local_shell|exec_command|run_shell_command|execute_bash)$/i;
const SHELL = /^(ba|z|da)?sh$/;
/** Commands that only prepare for the next one. */
const SETUP = /^(cd|pushd|popd|export|unset|set|source|\.|for|done|fi|true|:|ulimit|umask|trap)$/;
/** Words that stand before the program. */
const PREFIX = /^(sudo|env|time|timeout|nohup|nice|exec|command|if|then|else|while|until|do|!|\{|\})$/;
const ASSIGNMENT = /^[A-Za-z_]\w*\+?=/;
const PROGRAM = /^[A-Za-z_][\w.+-]{0,39}$/;
const LONGEST_SCRIPT = 4000;

/** A shell token: a comment, a separator, or a word with its quotes and substitutions. Group 1 is anything else. */
const TOKEN =
  /#.*|[;&|()\n]|(?:'[^']*'|"(?:[^"\\]|\\[\s\S])*"|`[^`]*`|\$\([^()]*\)|\$\{[^{}]*\}|\\[\s\S]|[<>]&|\$(?![({])|[^\s;&|()'"`\\$])+|(\S)/g;

/** The words of each command, as far as the script can be split with certainty. */
function* commandsIn(script: string): Generator<string[]> {
  let words: string[] = [];
  for (const [token, unmatched] of script
    .slice(0, LONGEST_SCRIPT)
    .replace(/\\\r?\n/g, " ")
    .matchAll(TOKEN)) {
    // What follows a here-document or an array's opening is data.
    if (unmatched || token.includes("<<") || (token === "(" && words.length > 0)) break;
    if (/^[;&|()\n]$/.test(token)) {
      yield words;
      words = [];
    } else if (!token.startsWith("#")) words.push(token.replace(/^(["'])([\s\S]*)\1$/, "$2"));
  }
  yield words;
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

function nameOfWords(words: string[]): string | undefined {
  const [path = "", ...args] = words;
  const program = baseName(path);
  if (!PROGRAM.test(program) || isSecret(program) || path.startsWith("-") || /[<>]/.test(path)) return;
  const script = SHELL.test(program) && /^-[a-z]*c$/.test(args[0] ?? "") && args[1];
  if (script) return nameOfScript(script) ?? program;
  const subcommand = subcommandIn(program, args);
  return subcommand ? `${program} ${subcommand}` : program;
}

/** Whether a word is a secret that stands where the program would, as after the stray space in `GH_TOKEN= value`. */
const isSecret = (word: string, before = "") =>
  maskSecrets(word) !== word ||
  (before.endsWith("=") && SECRET_NAME.test(before.slice(0, -1)) && /^(?=.*[^a-z./-]).{8}/.test(word));

function nameOfScript(script: string): string | undefined {
  for (const words of commandsIn(script)) {
    const start = words.findIndex(
      (word, at) =>
        !ASSIGNMENT.test(word) && !PREFIX.test(word) && !/^[\d.]+[smh]?$/.test(word) && !isSecret(word, words[at - 1]),
    );
    const first = words[start];
    if (first === undefined || SETUP.test(first) || words[0] === ".") continue;
    // The next word may be this option's value, so the prefix is all that can be named.
    return nameOfWords(
      first.startsWith("-") ? words.filter((word) => PREFIX.test(word)).slice(0, 1) : words.slice(start),
    );
  }
}

/** A call's logged name: like `Bash:git push` for a shell tool, else the tool's. `input` is an object or its JSON. */
export function qualifiedName(tool: string, input: unknown): string {
  if (!SHELL_TOOL.test(tool)) return tool;
  const { command, cmd } = fields(typeof input === "string" ? jsonIn(input) : input);
  const given = command ?? cmd;
  const name = Array.isArray(given) ? nameOfWords(given.map(String)) : typeof given === "string" && nameOfScript(given);
  return name ? `${tool}:${name}` : tool;
}
