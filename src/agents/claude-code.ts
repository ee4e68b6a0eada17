import { homedir } from "node:os";
import { join } from "node:path";
import type { Agent, Setting } from "./agent.ts";
import { agentHookCommand, formatAsClaude, hookGroup, mcpEntry, timeoutOf } from "./entries.ts";

/** Claude Code reads this at the main worktree's root, from every worktree. */
export const LOCAL_SETTINGS = ".claude/settings.local.json";

const PERMISSIONS = ["mcp__waybill__check_work", "Bash(waybill handover *)"];

export const claudeCode: Agent = {
  name: "claude",
  title: "Claude Code",
  home: () => process.env.CLAUDE_CONFIG_DIR || join(homedir(), ".claude"),
  program: "claude",
  isGlobal: false,
  events: {
    SessionStart: "start",
    UserPromptSubmit: "prompt",
    PreToolUse: "before",
    PostToolUse: "call",
    PostToolUseFailure: "call",
    Stop: "stop",
    SessionEnd: "end",
  },
  takesContext: ["start", "prompt", "call"],
  format: formatAsClaude,
  settings(installation) {
    const file = join(installation.root, LOCAL_SETTINGS);
    return [
      ...Object.entries(this.events).map(([event, kind]) =>
        hookGroup(file, event, { command: agentHookCommand(this, installation, kind), timeout: timeoutOf(kind) }),
      ),
      ...PERMISSIONS.map(
        (rule): Setting => ({ file, path: ["permissions", "allow"], value: rule, inList: (item) => item === rule }),
      ),
      // Its local scope, which unlike .mcp.json is outside the repository.
      {
        file: join(process.env.CLAUDE_CONFIG_DIR || homedir(), ".claude.json"),
        path: ["projects", installation.root, "mcpServers", "waybill"],
        value: { type: "stdio", ...mcpEntry(this, installation) },
      },
    ];
  },
  leftToDo: "Restart Claude Code.",
};
