import { agentSuite } from "../support/agent-suite.mjs";
import { gemini } from "../support/agents.mjs";

const details = [
  { "@type": "type.googleapis.com/google.rpc.QuotaFailure", violations: [{ quotaId: "RequestsPerDay" }] },
];

agentSuite(gemini, {
  shellTool: "run_shell_command",
  limit: { code: 429, status: "RESOURCE_EXHAUSTED", message: "Quota exceeded", details },
});
