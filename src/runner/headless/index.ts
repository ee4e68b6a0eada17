import { join } from "shlex";
import { clip } from "../../platform/text.ts";
import type { AgentName, AgentPreset } from "../../protocol/config.ts";
import { type AgentResult, agentSessionId } from "../../protocol/work.ts";
import { claude } from "./claude.ts";
import { codex } from "./codex.ts";
import { cursor } from "./cursor.ts";
import { gemini } from "./gemini.ts";
import { type HeadlessCall, NO_USAGE, type Preset } from "./preset.ts";

/** The presets of autonomous runs: each agent's command line, and the reading of its result. */

const PRESETS: Record<AgentName, Preset> = { claude, codex, gemini, cursor };
const MOST_REFUSED = 10;

export const presetCommand = ({ use, model, args = [] }: AgentPreset, call: Omit<HeadlessCall, "args">) =>
  join(PRESETS[use].words({ ...call, args: [...(model ? ["--model", model] : []), ...args] }));

/** What the agent's program reported, bounded and with `mask` applied to its texts. */
export function presetResult({ use }: AgentPreset, stdout: string, mask: (text: string) => string): AgentResult {
  const { session, usage = NO_USAGE, isSessionTotal, stopped, refused = [] } = PRESETS[use].read(stdout) ?? {};
  const fit = (text: string) => clip(mask(text), 400);
  return {
    session: agentSessionId.safeParse(session).data,
    usage,
    isSessionTotal,
    stopped: stopped && { ...stopped, message: fit(stopped.message) },
    refused: [...new Set(refused)].slice(0, MOST_REFUSED).map(fit),
  };
}
