import { posix } from "node:path";
import { groupBy } from "../../../platform/collections.ts";
import { applyEdits, type Edit, type Span } from "../../languages/syntax.ts";
import { folderOf } from "../change.ts";
import { type Ecosystem, type Merge, same } from "./manifest.ts";

interface Command extends Span {
  name: string;
  args: string[];
}

function commandsOf(text: string): Command[] {
  const commands: Command[] = [];
  let depth = 0;
  for (const { 0: token, index } of text.matchAll(
    /#\[(=*)\[.*?\]\1\]|#[^\n]*|\[(=*)\[.*?\]\2\]|[()]|("(\\.|[^"\\])*"|[^\s()#"])+/gs,
  )) {
    const command = commands.at(-1);
    if (token.startsWith("#")) continue;
    if (depth === 0 && token !== "(") commands.push({ name: token.toLowerCase(), args: [], start: index, end: index });
    else if (command) {
      depth += token === "(" ? 1 : token === ")" ? -1 : 0;
      if (depth > (token === "(" ? 1 : 0)) command.args.push(token);
      command.end = index + token.length;
    }
  }
  if (depth !== 0) throw new Error("A command is not closed.");
  return commands;
}

const LISTS =
  /^(add_(library|executable|subdirectory)|target_(sources|link_libraries|include_directories|compile_features)|find_package|project)$/;
const SOURCE_FILE = /\.(c|cc|cpp|cxx|h|hh|hpp)"?$/;
const keyOf = ({ name, args }: Command) => `${name} ${args.slice(0, name === "list" ? 2 : 1).join(" ")}`;
const write = (name: string, args: string[]) => `${name}(${args.join(" ")})`;

/** The base's commands, with the change's lists of sources and libraries. */
const cmakeLists: Merge = (before, after, { path, isTest, isGone }) => {
  const [old, now] = [commandsOf(before), commandsOf(after)];
  const isTestPath = (arg: string) =>
    ["", "/"].some((end) => isTest(posix.join(folderOf(path), arg.replace(/"|\$\{\w+\}\//g, "")) + end));
  const isList = (command: Command) =>
    LISTS.test(command.name) ||
    (/^(set|list)$/.test(command.name) && /(sources?|srcs?|headers?|files)$/i.test(keyOf(command)));
  const programs = new Set(old.flatMap(({ name, args }) => (/test/.test(name) ? args : [])));
  const isForTests = (command: Command) =>
    /test|catch2/i.test(keyOf(command)) || programs.has(command.args[0] ?? "") || command.args.some(isTestPath);
  if (before === "")
    return isTest(path)
      ? before
      : applyEdits(
          after,
          now.filter(isForTests).map((command) => ({ ...command, text: "" })),
        );

  const earlier = groupBy(old, keyOf);
  const edits: Edit[] = [];
  const matched = new Set<Command>();
  let end = old[0]?.end ?? 0;
  for (const command of now) {
    const own = earlier.get(keyOf(command))?.shift();
    if (own) end = matched.add(own) && own.end;
    if (!isList(command) || same(own?.args, command.args)) continue;
    if (!own) {
      if (!isForTests(command)) edits.push({ start: end, end, text: `\n${write(command.name, command.args)}` });
      continue;
    }
    // A test program keeps its own files, and is built with the change's sources and libraries.
    const isProduct = (arg: string) =>
      !isTestPath(arg) && (SOURCE_FILE.test(arg) || command.name === "target_link_libraries");
    const kept = own.args.filter(
      (arg) => !isProduct(arg) || command.args.includes(arg) || (SOURCE_FILE.test(arg) && !isGone(arg)),
    );
    const args = isForTests(own)
      ? [...kept, ...command.args.filter((arg) => isProduct(arg) && !kept.includes(arg))]
      : command.args.filter((arg) => !isTestPath(arg));
    edits.push({ start: own.start, end: own.end, text: write(command.name, args) });
  }
  const dropped = old.filter((command) => !matched.has(command) && isList(command) && !isForTests(command));
  const merged = applyEdits(before, [...edits, ...dropped.map((command) => ({ ...command, text: "" }))]);
  const essence = (commands: Command[]) => commands.map(({ name, args }) => write(name, args.toSorted()));
  return same(essence(commandsOf(merged)), essence(now)) ? after : merged;
};

export const cmake: Ecosystem = { manifests: [[/(^|\/)CMakeLists\.txt$/, cmakeLists]] };
