import { agentSuite } from "../support/agent-suite.mjs";
import { codex } from "../support/agents.mjs";

agentSuite(codex, { shellTool: "exec_command", limit: { type: "usage_limit_reached", message: "Limit reached" } });
