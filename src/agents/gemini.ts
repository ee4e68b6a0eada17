import { homedir } from "node:os";
import { join } from "node:path";
import type { Agent } from "./agent.ts";
import { agentHookCommand, formatAsClaude, hookGroup, mcpEntry, timeoutOf } from "./entries.ts";

/** Gemini CLI reads a repository's own settings only once it is trusted, which is not for Waybill to decide. */
export const gemini: Agent = {
  name: "gemini",
  title: "Gemini CLI",
  home: () => join(process.env.GEMINI_CLI_HOME || homedir(), ".gemini"),
  program: "gemini",
  isGlobal: true,
  events: {
    SessionStart: "start",
    BeforeAgent: "prompt",
    BeforeTool: "before",
    AfterTool: "call",
    AfterAgent: "stop",
    SessionEnd: "end",
  },
  takesContext: ["start", "prompt", "call"],
  format: ({ deny, ...answer }, event) => (deny ? { decision: "deny", reason: deny } : formatAsClaude(answer, event)),
  settings(installation) {
    const file = join(this.home(), "settings.json");
    // It withholds variables named like a token from an MCP server, unless they are named here.
    const tokens = ["WAYBILL_TOKEN", "WAYBILL_RUNNER_TOKEN"].filter((name) => process.env[name]);
    const env = tokens.length > 0 && { env: Object.fromEntries(tokens.map((name) => [name, `$${name}`])) };
    return [
      ...Object.entries(this.events).map(([event, kind]) =>
        hookGroup(file, event, {
          command: agentHookCommand(this, installation, kind),
          timeout: 1000 * timeoutOf(kind),
        }),
      ),
      { file, path: ["mcpServers", "waybill"], value: { ...mcpEntry(this, installation), ...env, trust: true } },
    ];
  },
  leftToDo: "Restart Gemini CLI, and trust this folder when it asks.",
};
