import { type Fields, fields } from "../../platform/loose-json.ts";
import { familyOf } from "../../protocol/calls/families.ts";

/** The agents' own tools, under the names and arguments by which the policy `builtin` knows them. */

const PATH_ARGUMENTS = ["file_path", "notebook_path", "absolute_path", "path", "dir_path", "paths", "include", "glob"];
const PATCHED_FILE = /^\s*\*\*\* (?:(?:Add|Update|Delete) File|Move to): (.+)$/gm;

const texts = (values: unknown[]) =>
  values.flat().filter((value): value is string => typeof value === "string" && value !== "");

function argumentsOf(tool: string, input: Fields): Fields {
  if (tool === "shell") return { command: input.command ?? input.cmd };
  if (tool === "fetch") return { url: input.url ?? /https?:\/\/\S+/.exec(String(input.prompt))?.[0] };
  if (tool === "web_search") return { query: input.query ?? input.search_term };
  if (!["read", "search", "edit"].includes(tool)) return {};
  const patched = texts([input.command, input.input]).flatMap((patch) =>
    Array.from(patch.matchAll(PATCHED_FILE), ([, path]) => path?.trim()),
  );
  const paths = texts([...PATH_ARGUMENTS.map((name) => input[name]), patched]);
  return { paths: paths.length === 0 && tool === "search" ? ["."] : paths };
}

/** Null for an MCP tool, which its own server's policy judges. What an edit writes is left out. */
export function builtinToolOf({ tool_name: given, tool_input: sent }: Fields) {
  if (typeof given !== "string" || /^mcp[_:]/i.test(given)) return null;
  const tool = familyOf(given) ?? given;
  const input = fields(sent);
  const [folder] = tool === "shell" ? texts([input.workdir, input.working_directory, input.dir_path, input.cwd]) : [];
  return { tool, args: argumentsOf(tool, input), folder };
}
