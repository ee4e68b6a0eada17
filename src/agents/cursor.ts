import { homedir } from "node:os";
import { join } from "node:path";
import type { Agent } from "./agent.ts";
import { agentHookCommand, isOurHook, mcpEntry, timeoutOf } from "./entries.ts";

/** Cursor's settings in a repository are often tracked, and each worktree has its own, so the user's are used. */
export const cursor: Agent = {
  name: "cursor",
  title: "Cursor",
  home: () => join(homedir(), ".cursor"),
  program: "cursor",
  isGlobal: true,
  events: {
    sessionStart: "start",
    beforeSubmitPrompt: "prompt",
    preToolUse: "before",
    postToolUse: "call",
    postToolUseFailure: "call",
    stop: "stop",
    sessionEnd: "end",
  },
  takesContext: ["start", "call"],
  // It has no field for a line to the person, so the verdict reaches them only through the model.
  format: ({ block, deny, context }) => ({
    ...(deny && { permission: "deny", agent_message: deny, user_message: deny }),
    ...(block && { followup_message: block }),
    ...(context && { additional_context: context }),
  }),
  settings(installation) {
    const file = join(this.home(), "hooks.json");
    return [
      { file, path: ["version"], value: 1, isShared: true },
      ...Object.entries(this.events).map(([event, kind]) => ({
        file,
        path: ["hooks", event],
        value: { command: agentHookCommand(this, installation, kind), timeout: timeoutOf(kind) },
        inList: isOurHook,
      })),
      {
        file: join(this.home(), "mcp.json"),
        path: ["mcpServers", "waybill"],
        value: mcpEntry(this, installation, "--repo", `\${workspaceFolder}`),
      },
    ];
  },
  leftToDo: "Restart Cursor, and turn the waybill server on in its MCP settings.",
};
