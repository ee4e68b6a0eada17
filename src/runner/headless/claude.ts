import { type Fields, fields, items, jsonIn, word } from "../../platform/loose-json.ts";
import type { Config } from "../../protocol/config.ts";
import type { AgentResult } from "../../protocol/work.ts";
import { stepsOf } from "../toolchains/shell.ts";
import { type Preset, stoppedBy, totalOf } from "./preset.ts";

/** The whole of an answer in which Claude Code says that a subscription's limit is reached. */
const LIMIT_NOTICE =
  /^(Claude (AI )?usage limit reached|You['’]ve hit your .{0,20}limit|API Error: (429|529|Rate limit)).{0,200}$/s;

/** Rules that let it run what `allow` lists, and the programs of the checks with any arguments. */
function permissionsFor({ allow, checks }: Config): string[] {
  const steps = checks.flatMap(({ command }) => stepsOf(command) ?? []);
  const starts = steps.flatMap(({ words }) => {
    const end = words.findIndex((word, at) => at > 1 && word.startsWith("-"));
    return words.length > 0 ? [`${words.slice(0, end < 0 ? undefined : end).join(" ")} *`] : [];
  });
  const commands = [...allow, ...checks.map(({ command }) => command), ...starts];
  return [...new Set(commands)].map((command) => `Bash(${command})`);
}

function stopOf(result: Fields): AgentResult["stopped"] {
  const [subtype = "", text = ""] = [word(result.subtype), word(result.result)];
  if (subtype.startsWith("error_max_")) return { why: "budget", message: subtype };
  if (LIMIT_NOTICE.test(text)) return { why: "limit", message: text };
  return result.is_error === true || subtype.startsWith("error") ? stoppedBy(text || subtype) : undefined;
}

export const claude: Preset = {
  words: ({ config, writable, args, resume, budgetUsd }) => [
    ..."claude -p --output-format json --permission-mode acceptEdits".split(" "),
    ...(resume ? ["--resume", resume] : []),
    ...(budgetUsd ? ["--max-budget-usd", budgetUsd.toFixed(4)] : []),
    ...args,
    ...["--add-dir", writable, "--allowedTools", ...permissionsFor(config)],
  ],
  read(stdout) {
    // With `verbose` in the user's settings, it prints a list of every message.
    const result = items([jsonIn(stdout)].flat()).findLast((message) => "session_id" in message || "result" in message);
    if (!result) return null;
    const usage = fields(result.usage);
    return {
      session: word(result.session_id),
      usage: {
        inputTokens: totalOf(usage.input_tokens, usage.cache_creation_input_tokens, usage.cache_read_input_tokens),
        outputTokens: totalOf(usage.output_tokens),
        costUsd: totalOf(result.total_cost_usd),
      },
      stopped: stopOf(result),
      refused: items(result.permission_denials).map(({ tool_name: tool, tool_input: input }) => {
        const subject = word(fields(input).command ?? fields(input).file_path);
        return subject ? `${tool}(${subject})` : String(tool);
      }),
    };
  },
};
