import { type Command, forEachChild, parse, type SyntaxNode, type Word, type WordPart } from "unbash";
import { resolve } from "../../protocol/policy/paths.ts";
import { withSubcommandFirst, wrappedBy } from "./wrappers.ts";

/** Takes a shell line apart into the simple commands that it would run. Pure. */

/** A simple command as conditions see it. What cannot be told is absent or null, and so takes the side that stops it. */
export interface SimpleCommand {
  /** Its words with single spaces between them, unquoted, and the program without its folder. */
  command?: string;
  /** Its words after the program, and the files that it is redirected from or to. */
  words?: (string | null)[];
  /** Its options, with `-rf` as `-r` and `-f`, and `--mode=x` as `--mode`. */
  flags?: (string | null)[];
  /** Those of `words` that are no options, as absolute paths. */
  paths?: (string | null)[];
}

const UNREADABLE: SimpleCommand = {};
/** Marks the place in a word of something that only running the line would tell. */
const UNKNOWN = "\0";
/** Marks where an unquoted variable's value falls into several words. */
const SPLIT = "\x01";
/** An unknown list, as in "$@", which may stand for any options. */
const LIST = /\$\{?(\w+\[)?[@*]/;
const NO_FILE = /^\/dev\/(null|std(in|out|err))$/;
const SHELL = /^(ba|z|da|k|a)?sh$/;
const MOST_DEPTH = 8;
const MOST_STEPS = 50_000;

interface Scope {
  cwd: string | null;
  variables: Map<string, string>;
}

class TooComplex extends Error {}

const shown = (word: string) => word.replaceAll(UNKNOWN, "");

class Reader {
  readonly commands: SimpleCommand[] = [];
  #steps = 0;
  #depth = 0;

  constructor(private readonly home: string | undefined) {}

  script(source: string, scope: Scope): void {
    if (++this.#depth > MOST_DEPTH) throw new TooComplex();
    if (source.includes(UNKNOWN)) this.commands.push(UNREADABLE);
    else this.#visit(parse(source), scope);
    this.#depth--;
  }

  #step(size = 1): void {
    this.#steps += size;
    if (this.#steps > MOST_STEPS) throw new TooComplex();
  }

  #visit(node: SyntaxNode, outer: Scope, input?: string): void {
    this.#step();
    if (node.type === "Script" && node.errors?.length) this.commands.push(UNREADABLE);
    const isApart = ["Subshell", "CommandExpansion", "ProcessSubstitution"].includes(node.type);
    const scope = isApart ? { ...outer, variables: new Map(outer.variables) } : outer;
    // A file that a loop or a group is redirected to or from.
    const files = node.type !== "Command" && "redirects" in node ? this.#filesOf(node, scope) : [];
    if (files.length > 0) this.#note([], files, scope);
    if (node.type === "For") {
      for (const word of node.wordlist ?? []) this.#visit(word, scope);
      for (const value of node.wordlist?.flatMap((word) => this.#fields(word, scope)) ?? [UNKNOWN]) {
        scope.variables.set(node.name.value, value);
        this.#visit(node.body, scope);
      }
    } else if (node.type === "Pipeline") {
      for (const [at, command] of node.commands.entries())
        this.#visit(command, scope, at > 0 ? this.#printedBy(node.commands[at - 1], scope) : undefined);
    } else {
      forEachChild(node, (child) => this.#visit(child, scope));
      if (node.type === "Command") this.#command(node, scope, input);
    }
  }

  /** A word's value, as far as the line itself tells it. */
  #expand(part: Word | WordPart, scope: Scope, isQuoted = false): string {
    if (part.type === "Word" || part.type === "DoubleQuoted") {
      const isInQuotes = isQuoted || part.type === "DoubleQuoted";
      if (part.type === "Word" && !part.parts) return part.value;
      return (part.parts ?? []).map((inner) => this.#expand(inner, scope, isInQuotes)).join("");
    }
    if ("value" in part) return part.value;
    if (part.type === "BraceExpansion" || part.type === "ExtendedGlob") return part.text;
    const name = /^\$\{?(\w+)\}?$/.exec(part.text)?.[1];
    const isFolder = name === "PWD" || /^(\$\(|`)pwd[)`]$/.test(part.text);
    const value = isFolder ? scope.cwd : name && scope.variables.get(name);
    if (typeof value !== "string") return UNKNOWN + part.text;
    this.#step(value.length / 100);
    return isQuoted ? value : value.replace(/\s+/g, SPLIT);
  }

  #fields = (word: Word, scope: Scope) => this.#expand(word, scope).split(SPLIT);

  /** What a command at the start of a pipe prints, if it only prints its words or its here-document. */
  #printedBy(node: SyntaxNode | undefined, scope: Scope): string {
    if (node?.type !== "Command") return UNKNOWN;
    const words = node.args.map((word) => (word.type === "Word" ? this.#expand(word, scope, true) : word.text));
    if (node.name?.value === "echo") return words.filter((word) => !/^-[neE]+$/.test(word)).join(" ");
    return (node.name?.value === "cat" && words.length === 0 && this.#hereText(node, scope)) || UNKNOWN;
  }

  #hereText({ redirects }: Command, scope: Scope): string | undefined {
    const here = redirects.findLast(({ type }) => type !== "Redirect");
    if (here?.type === "HereDoc") return here.body.text;
    return here?.target && this.#expand(here.target, scope, true);
  }

  #filesOf = ({ redirects }: Pick<Command, "redirects">, scope: Scope) =>
    redirects.flatMap((redirect) =>
      redirect.type === "Redirect" &&
      redirect.target &&
      !/^[<>]&$/.test(redirect.operator) &&
      !NO_FILE.test(redirect.target.value)
        ? this.#expand(redirect.target, scope, true)
        : [],
    );

  #command(node: Command, scope: Scope, piped: string | undefined): void {
    const own =
      node.name && !/^(export|local|declare|readonly)$/.test(node.name.value) ? [] : [...node.prefix, ...node.args];
    for (const part of own) {
      if (part.type !== "Assignment") continue;
      const { value, append } = part;
      scope.variables.set(part.name, value.type === "Word" && !append ? this.#expand(value, scope, true) : UNKNOWN);
    }
    const words = [node.name ?? [], node.args]
      .flat()
      .flatMap((word) => (word.type === "Word" ? this.#fields(word, scope) : word.text));
    const files = this.#filesOf(node, scope);
    if (words.length + files.length > 0) this.#run(words, files, scope, this.#hereText(node, scope) ?? piped);
  }

  /** Notes a command and, if it runs others, those. `input` is the text on its standard input. */
  #run([path = "", ...args]: string[], files: string[], scope: Scope, input: string | undefined): void {
    this.#step(1 + args.length);
    const program = path.slice(path.lastIndexOf("/") + 1);
    const words = [program, ...args];
    const [wrapped, script] = [wrappedBy(words), scriptOf(words, input)];
    if (wrapped ? wrapped.isJudged : script === undefined || files.length > 0) this.#note(words, files, scope);
    if (wrapped) {
      const fed = program === "xargs" ? (input ?? UNKNOWN).trim().split(/\s+/) : [];
      this.#run([...wrapped.words, ...fed], files, scope, input);
    }
    if (script !== undefined) this.script(script, program === "eval" ? scope : { ...scope });
    if (program === "cd" || program === "pushd")
      scope.cwd = this.#pathOf(args.findLast((word) => !/^-./.test(word)) ?? "~", scope);
    if (program === "popd") scope.cwd = null;
    if (program === "read") for (const name of args) scope.variables.delete(name);
    if (program === "find") this.#runFound(args, scope);
  }

  /** Notes the commands of find's `-exec`, with the folder and the name that it searches for `{}`. */
  #runFound(args: string[], scope: Scope): void {
    const found = `${args[0]?.startsWith("-") ? "." : args[0]}/${args.find((_, at) => args[at - 1] === "-name") ?? "*"}`;
    for (const [at, word] of args.entries()) {
      if (!/^-(exec|ok)(dir)?$/.test(word)) continue;
      const end = args.findIndex((last, index) => index > at && /^[;+]$/.test(last));
      const words = args.slice(at + 1, end < 0 ? undefined : end).map((inner) => inner.replaceAll("{}", found));
      this.#run(words, [], scope, undefined);
    }
  }

  #pathOf = (word: string, { cwd }: Scope) =>
    word.includes(UNKNOWN) || word === "-" || /\{.*,.*\}/.test(word) ? null : resolve(word, cwd, this.home);

  #note(given: string[], files: string[], scope: Scope): void {
    const [program = "", ...args] = withSubcommandFirst(given);
    const end = args.includes("--") ? args.indexOf("--") : args.length;
    const isOption = (word: string, at: number) => at <= end && /^-./.test(word);
    const flags = args
      .filter(isOption)
      .flatMap((word) =>
        /^-[A-Za-z]+$/.test(word) ? [word, ...Array.from(word.slice(1), (letter) => `-${letter}`)] : word.split("=", 1),
      );
    const isList = (word: string) => word.includes(UNKNOWN) && LIST.test(word);
    const unknown = args.some(isList) ? [null] : [];
    const hidesSubcommand = program === "git" && args[0]?.includes(UNKNOWN);
    if (program === "git" && args.some((word) => word.startsWith(`alias.${args[0]}=`))) this.commands.push(UNREADABLE);
    this.commands.push({
      command: program.includes(UNKNOWN) || hidesSubcommand ? undefined : shown([program, ...args].join(" ")),
      words: [...[...args, ...files].map(shown), ...unknown],
      flags: [...[...new Set(flags)].map(shown), ...unknown],
      paths: [...args.filter((word, at) => !isOption(word, at)), ...files].map((word) => this.#pathOf(word, scope)),
    });
  }
}

/** The script that a shell or `eval` is given, in its words or on its input. Undefined if it runs a file, or is neither. */
function scriptOf([program = "", ...args]: string[], input: string | undefined): string | undefined {
  if (program === "eval") return args.join(" ");
  if (!SHELL.test(program)) return undefined;
  const isValue = (at: number) => /^[-+]\w*[oO]$/.test(args[at - 1] ?? "");
  const first = args.findIndex((word, at) => !/^[-+]/.test(word) && !isValue(at));
  const options = args.slice(0, first < 0 ? undefined : first);
  if (options.some((word) => /^-\w*c/.test(word))) return args[first] ?? UNKNOWN;
  return first < 0 || options.includes("-s") ? input : undefined;
}

export function simpleCommandsIn(line: string, { cwd, home }: { cwd?: string; home?: string }): SimpleCommand[] {
  const reader = new Reader(home);
  try {
    reader.script(line, { cwd: cwd ?? null, variables: new Map(home ? [["HOME", home]] : []) });
  } catch (error) {
    if (!(error instanceof TooComplex || error instanceof RangeError)) throw error;
    reader.commands.push(UNREADABLE);
  }
  return reader.commands;
}
