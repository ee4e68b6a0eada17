import type { AgentName } from "../protocol/config.ts";
import type { Agent } from "./agent.ts";
import { claudeCode } from "./claude-code.ts";
import { codex } from "./codex.ts";
import { cursor } from "./cursor.ts";
import { gemini } from "./gemini.ts";

export const AGENTS: Record<AgentName, Agent> = { claude: claudeCode, codex, gemini, cursor };
