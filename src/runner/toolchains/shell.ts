import { posix } from "node:path";
import { split } from "shlex";

/** One simple command of a shell line. */
export interface ShellCommand {
  /** The command as it was written. */
  text: string;
  /** The program and its arguments, without variables, redirections and wrappers such as `npx`. */
  words: string[];
  /** The variables set before the program, as `NAME=value`. */
  variables: string[];
  /** Whether some of its output goes to a file. */
  redirected: boolean;
  /** The operator after it. A line break is `;`, and so is the end. */
  next: "&&" | "||" | ";" | "|" | "&";
}

const TOKEN = /'[^']*'|"(?:[^"\\]|\\.)*"|\\.|(?<=^|\s)#[^\n]*|\d?>&\d|&>|&&|\|\||<<|[^\s'"\\;&|()`<>#]+|./gs;
const OPERATORS = new Set(["&&", "||", ";", "|", "&", "\n"]);
const KEYWORDS = new Set(["if", "for", "while", "until", "case", "function", "{", "!", "trap", "eval"]);
const VARIABLE = /^\w+=/;
const REDIRECTION = /^(\d?>>?|&>|<)(.*)$/s;

/** Wrappers that run the rest of their arguments and pass on the exit code, each with its options that take a value. */
const WRAPPERS: [name: RegExp, valued?: RegExp][] = [
  [/^(env|cross-env|exec|time|npx|bunx|xvfb-run)$/, /^(-u|-p|--package)$/],
  [/^(npm|pnpm|yarn) exec$/],
  [/^(c8|nyc)$/, /^(-r|--reporter|-x|--exclude|-n|--include)$/],
  [/^(uv|poetry|pdm|pipenv) run$/, /^(--with|--group|--extra|--python|-p|--package)$/],
];

function unwrap(words: string[], variables: string[]): string[] {
  const [first = "", second] = words;
  if (VARIABLE.test(first)) {
    variables.push(first);
    return unwrap(words.slice(1), variables);
  }
  for (const [name, valued] of WRAPPERS) {
    let at = name.test(first) ? 1 : name.test(`${first} ${second}`) ? 2 : 0;
    if (at === 0) continue;
    // A coverage threshold is a check of its own, so the wrapper is then the program.
    while (words[at]?.startsWith("-") && !/^--(check-coverage|100)/.test(words[at] as string))
      at += valued?.test(words[at] as string) ? 2 : 1;
    if (words[at] && !words[at]?.startsWith("-")) return unwrap(words.slice(at), variables);
  }
  return words;
}

function stepOf(text: string, next: ShellCommand["next"]): ShellCommand {
  const step: ShellCommand = { text, words: [], variables: [], redirected: false, next };
  const words = split(text);
  const kept: string[] = [];
  for (let at = 0; at < words.length; at++) {
    const [redirection, , target] = REDIRECTION.exec(words[at] as string) ?? [];
    if (!redirection) kept.push(words[at] as string);
    else if (redirection !== "2>&1") step.redirected = true;
    if (target === "") at++;
  }
  step.words = unwrap(kept, step.variables);
  return step;
}

/** The steps of a shell line or script. Null where it has control flow, a subshell or an unclosed quote. */
export function stepsOf(script: string): ShellCommand[] | null {
  const steps: ShellCommand[] = [];
  let text = "";
  for (const [token] of `${script.replaceAll("\r\n", "\n")}\n`.matchAll(TOKEN)) {
    if (["(", ")", "`", "<<", "'", '"'].includes(token)) return null;
    if (OPERATORS.has(token)) {
      if (text.trim()) steps.push(stepOf(text.trim(), token === "\n" ? ";" : (token as ShellCommand["next"])));
      text = "";
    } else if (token === "\\\n") text += " ";
    else if (!(token.startsWith("#") && /(^|\s)$/.test(text.slice(-1)))) text += token;
  }
  return steps.some(({ words }) => KEYWORDS.has(words[0] ?? "")) ? null : steps;
}

/** The name of a step's program, without its folder. */
export const programOf = ({ words }: Pick<ShellCommand, "words">) => posix.basename(words[0] ?? "");

/** The values of an option, whether written `--name value` or `--name=value`. */
export function valuesOf(words: string[], ...names: string[]): string[] {
  return words.flatMap((word, at) => {
    if (names.includes(word)) return [words[at + 1] ?? ""];
    return names.some((name) => word.startsWith(`${name}=`)) ? [word.slice(word.indexOf("=") + 1)] : [];
  });
}
