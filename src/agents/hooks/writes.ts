import { appendFileSync, existsSync, mkdirSync, readFileSync, statSync, truncateSync } from "node:fs";
import { resolve } from "node:path";
import { fields } from "../../platform/loose-json.ts";
import type { HookEvent } from "./event.ts";
import { sessionFile } from "./state.ts";

/** Where a session's tool calls may have written since its last stop that was let through. */

type Session = Pick<HookEvent, "session">;

/** Stands for a call that may have written any file, as an unknown tool or command may. */
export const ANYWHERE = "/";

const EDITS = /^(edit|multiedit|write|write_file|replace)$/i;
const READING_TOOL =
  /^(read|read_file|read_many_files|grep|grep_search|search_file_content|glob|ls|list_directory|view_image|web_?fetch|(google_)?web_?search|toolsearch|todowrite|write_todos|update_plan|askuserquestion|exitplanmode|task|agent|mcp_+waybill_+(check_work|get_\w+|\w+_learnings?))$/i;
const READING_COMMAND =
  /^\s*($|(cd|pwd|ls|cat|nl|head|tail|wc|echo|printf|rg|grep|find|stat|which|sed -n|git (status|diff|log|show|blame|grep|ls-files|rev-parse))(\s|$))/;
/** What makes one of those commands write, or run another. */
const WRITES = /[>`(]|\s-(exec\w*|ok\w*|delete|fprint\w*|-output)\b|\bsed\b.*\s-(-in-place|\w*i)/;

function onlyReads(command: string): boolean {
  const bare = command.replace(/\\.|'[^']*'|"(?:[^"\\`$]|\\.)*"|2>(&1|\s*\/dev\/null)/g, "");
  return !WRITES.test(bare) && bare.split(/[;&|\n]/).every((part) => READING_COMMAND.test(part));
}

/** The file that a call edited, or `ANYWHERE` with the words among which is a worktree that it added. */
export function pathsWrittenBy({ tool_name: tool, tool_input: input }: HookEvent["payload"]): string[] {
  const { file_path: path, command } = fields(input);
  if (typeof path === "string" && EDITS.test(String(tool))) return [path];
  if (READING_TOOL.test(String(tool)) || (typeof command === "string" && onlyReads(command))) return [];
  return [ANYWHERE, ...(/\bworktree add ([^;&|\n]+)/.exec(String(command))?.[1]?.match(/[^\s"']+/g) ?? [])];
}

/** Lists the paths, each ended by a NUL. It exists from the session's first call on. */
const fileOf = (session: Session) => sessionFile(session, "edits");

/** Lists the spans of time in which a call pushed or moved a branch, one to a line. */
const movesFile = (session: Session) => sessionFile(session, "moves");
const MOVES_A_BRANCH = /\bgit\b[^;&|\n]*\s(push|merge|rebase|reset)\b/;

export function recordWrites(event: HookEvent): void {
  const paths = pathsWrittenBy(event.payload).map((path) => `${resolve(event.cwd, path)}\0`);
  mkdirSync(sessionFile(event, ""), { recursive: true, mode: 0o700 });
  if (MOVES_A_BRANCH.test(String(fields(event.payload.tool_input).command))) {
    // The call began after the last one that wrote.
    const from = statSync(fileOf(event), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    appendFileSync(movesFile(event), `${JSON.stringify([from, Date.now()])}\n`);
  }
  appendFileSync(fileOf(event), paths.join(""));
}

/** Null if no hook has told of any call of this session. */
export const recordedWrites = (event: Session): string[] | null =>
  existsSync(fileOf(event)) ? [...new Set(readFileSync(fileOf(event), "utf8").split("\0").filter(Boolean))] : null;

/** The spans since a time in which the session's calls pushed or moved a branch. */
export const recordedMoves = (session: Session, since: number) =>
  (existsSync(movesFile(session)) ? readFileSync(movesFile(session), "utf8").trim().split("\n") : [])
    .map((line): [from: number, to: number] => JSON.parse(line))
    .flatMap(([from, to]) => (to >= since ? { from: Math.max(from, since), to } : []));

export function forgetWrites(event: HookEvent): void {
  if (existsSync(fileOf(event))) truncateSync(fileOf(event));
}
