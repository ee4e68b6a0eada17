import { homedir } from "node:os";
import { join } from "node:path";
import type { Agent } from "./agent.ts";
import { agentHookCommand, formatAsClaude, hookGroup, mcpEntry, timeoutOf } from "./entries.ts";

/** Codex gives an MCP server little but HOME and PATH. These find Waybill's server, and the checks' toolchains. */
const PASSED_ON = `XDG_STATE_HOME WAYBILL_URL WAYBILL_TOKEN WAYBILL_RUNNER_TOKEN WAYBILL_ACCOUNT VIRTUAL_ENV CONDA_PREFIX
  JAVA_HOME GOPATH GOPROXY CARGO_HOME RUSTUP_HOME HTTP_PROXY HTTPS_PROXY NO_PROXY NODE_EXTRA_CA_CERTS SSL_CERT_FILE`;

/** Codex reads a repository's own settings only once it is trusted, which is not for Waybill to decide. */
export const codex: Agent = {
  name: "codex",
  title: "Codex",
  home: () => process.env.CODEX_HOME || join(homedir(), ".codex"),
  program: "codex",
  isGlobal: true,
  events: {
    SessionStart: "start",
    UserPromptSubmit: "prompt",
    PreToolUse: "before",
    PostToolUse: "call",
    Stop: "stop",
    SessionEnd: "end",
  },
  takesContext: ["start", "prompt", "call"],
  format: formatAsClaude,
  settings(installation) {
    return [
      ...Object.entries(this.events).map(([event, kind]) =>
        hookGroup(join(this.home(), "hooks.json"), event, {
          command: agentHookCommand(this, installation, kind),
          timeout: timeoutOf(kind),
        }),
      ),
      {
        file: join(this.home(), "config.toml"),
        path: ["mcp_servers", "waybill"],
        value: {
          ...mcpEntry(this, installation),
          env_vars: PASSED_ON.split(/\s+/),
          startup_timeout_sec: 60,
          // `codex exec` cancels a call that needs approval.
          default_tools_approval_mode: "approve",
        },
      },
    ];
  },
  leftToDo: "Start Codex, and trust Waybill's hooks in /hooks. Until then it does not run them.",
};
