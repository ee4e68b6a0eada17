/** What a call set out to do, as far as its tool and arguments tell. The arguments themselves are not kept. */

import { fields, jsonIn, word } from "../../platform/loose-json.ts";
import { isCheck, nameOf, type Role, roleIn, roleOf } from "./commands.ts";
import { asksAPerson, familyOf } from "./families.ts";
import { commandsOf, type ShellCommand } from "./shell.ts";

const MOST_JOINED = 3;
const AND = " && ";
const HARMLESS_REDIRECT = /^(\d?>&\d|[\d&]?>\/dev\/null)$/;
/** Words with which a command that only reads or checks would write, or run another. */
const WRITING = /^\S*>|^-(exec\w*|ok\w*|delete|fprint\w*|-output|-pre|-fix|-write|-update\S*)(=|$)|\$\(|`/;

export interface Intent {
  /** Its name in the log: like `Bash:git push` for a shell tool, else the tool's. */
  name: string;
  /** The same with only a program and a known subcommand. Calls' ids are made from it, so it never changes. */
  stableName: string;
  /** The role of each of its commands. A tool that only reads or searches has one too. */
  roles: Role[];
  /** Whether it cannot have changed a file of the project. */
  changesNothing: boolean;
  /** Whether it also is so plain a shell line that a rule allowing its name would cover it. */
  isHarmless: boolean;
  /** Whether it ends at once when nothing holds it up. */
  isInstant: boolean;
  /** The checks that it runs, each as it was written. */
  checks: string[];
  /** The file that it names, if it is no shell command. */
  path?: string;
}

type Named = ShellCommand & { name: string; role: Role };

/** A line is named for its first command. `make fmt && make lint` and `git add && git commit` are named for both. */
function nameOfLine(commands: Named[]): string {
  const isProjects = ({ role }: Named) => isCheck(role) || role === "format";
  const follows = (before: Named, next: Named) =>
    before.name === "git add" ? /^git (add|commit|rebase)$/.test(next.name) : isProjects(before) && isProjects(next);
  const end = commands.findIndex((command, at) => at > 0 && !follows(commands[at - 1] as Named, command));
  const names = commands.slice(0, end < 0 ? undefined : end).map(({ name }) => name);
  return [...new Set(names)].slice(0, MOST_JOINED).join(AND);
}

function endsAtOnce({ name, role, args }: Named, at: number): boolean {
  // After another command, `grep` mostly reads a pipe.
  if (name === "grep") return at > 0 && !args.some((arg) => /^-\w*r/i.test(arg));
  return (role === "read" && !/^g[oh] /.test(name)) || (role === "filter" && !/^(sleep|tail)$/.test(name));
}

function ofShell(tool: string, all: ShellCommand[]): Intent {
  const commands = all
    .filter(({ isSetup }) => !isSetup)
    .map((command): Named => {
      const name = nameOf(command);
      return { ...command, name, role: roleOf(name) };
    });
  const [first] = commands;
  const kept = ({ words }: ShellCommand) => words.filter((word) => !HARMLESS_REDIRECT.test(word));
  const changesNothing = commands.every(
    (command) => !["format", "other"].includes(command.role) && !kept(command).some((word) => WRITING.test(word)),
  );
  const setup = all.filter(({ isSetup }) => isSetup).flatMap(kept);
  const named = (name: string | undefined) => (name ? `${tool}:${name}` : tool);
  return {
    name: named(nameOfLine(commands)),
    stableName: named(first?.program),
    roles: commands.map(roleIn),
    changesNothing,
    isHarmless:
      changesNothing &&
      setup.length === 0 &&
      first?.role !== "filter" &&
      commands.every(({ name, words }) => name !== "find" && words.join(" ").startsWith(name)),
    isInstant: commands.every(endsAtOnce) && !all.some(({ words }) => words.some((word) => /\$\(|`/.test(word))),
    checks: commands.filter(({ role }) => isCheck(role)).map((command) => JSON.stringify([setup, kept(command)])),
  };
}

/** `input` is an object or its JSON. */
export function intentOf(tool: string, input: unknown): Intent {
  const commands = commandsOf(tool, input);
  if (commands.some(({ isSetup }) => !isSetup)) return ofShell(tool, commands);
  const family = familyOf(tool);
  const given = fields(typeof input === "string" ? jsonIn(input) : input);
  return {
    name: tool,
    stableName: tool,
    roles: family === "search" ? [family] : [],
    changesNothing: ["read", "search", "fetch", "web_search", "plan"].includes(family ?? ""),
    isHarmless: false,
    isInstant: family === "read" || family === "edit" || asksAPerson(tool),
    checks: [],
    path: word(given.file_path ?? given.absolute_path ?? given.notebook_path ?? given.path),
  };
}

/** A logged name's tool, and the commands after it. */
export function partsOfName(name: string): { tool: string; commands: string[] } {
  const [, tool = name, commands] = /^([^:]+):(.+)$/.exec(name) ?? [];
  return { tool, commands: commands?.split(AND) ?? [] };
}

/** The roles that a logged name alone tells. */
export function rolesOfName(name: string): Role[] {
  const { tool, commands } = partsOfName(name);
  return familyOf(tool) === "search" ? ["search"] : commands.map(roleOf);
}
