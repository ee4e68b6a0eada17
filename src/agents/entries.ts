import { fields, items } from "../platform/loose-json.ts";
import type { Agent, Answer, EventKind, Installation, Setting } from "./agent.ts";

/** The parts of hooks and settings that the agents share. */

const MARK = "# waybill hook";

/** How long a stop waits for its check. The hook's timeout is a little longer, so that it can say that it gave up. */
export const STOP_WAIT_SECONDS = 280;
export const timeoutOf = (kind: EventKind) => (kind === "stop" ? STOP_WAIT_SECONDS + 20 : kind === "end" ? 3 : 60);

/** Makes a global entry do nothing in a repository that was not set up. */
export const IF_SET_UP = "--if-set-up";

const quote = (word: string) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`);

/** A hook's shell command. It succeeds even with Waybill uninstalled, since some agents deny a call otherwise. */
export const hookCommand = (words: string[]) => `${words.map(quote).join(" ")} 2>/dev/null || true ${MARK}`;

export function agentHookCommand({ name, isGlobal }: Agent, { waybill }: Installation, kind: EventKind): string {
  const wait = kind === "stop" ? ["--wait", `${STOP_WAIT_SECONDS}`] : [];
  return hookCommand([...waybill, "hook", "--agent", name, ...(isGlobal ? [IF_SET_UP] : []), ...wait]);
}

export const isOurHook = (hook: unknown) => String(fields(hook).command).endsWith(MARK);

/** A hook in the layout of Claude Code, which Codex and Gemini CLI share. */
export const hookGroup = (file: string, event: string, hook: { command: string; timeout: number }): Setting => ({
  file,
  path: ["hooks", event],
  value: { hooks: [{ type: "command", ...hook }] },
  inList: (group) => items(fields(group).hooks).some(isOurHook),
});

export function mcpEntry({ name, isGlobal }: Agent, { waybill: [command, ...args] }: Installation, ...more: string[]) {
  return { command, args: [...args, "mcp", ...(isGlobal ? [IF_SET_UP, name] : []), ...more] };
}

/** An answer in the form of Claude Code, which Codex and Gemini CLI share. */
export const formatAsClaude = ({ block, deny, context, notice }: Answer, event: string) => ({
  ...(block && { decision: "block", reason: block }),
  ...(context && { hookSpecificOutput: { hookEventName: event, additionalContext: context } }),
  ...(deny && {
    hookSpecificOutput: { hookEventName: event, permissionDecision: "deny", permissionDecisionReason: deny },
  }),
  ...(notice && { systemMessage: notice }),
});
