import { type Command, InvalidArgumentError, Option } from "commander";
import { request } from "../../local/client.ts";
import { findServer, toolsAs } from "../../local/discover.ts";
import type { Target } from "../../local/http.ts";
import { withRetries } from "../../local/retry.ts";
import { plural } from "../../platform/text.ts";
import { renderReport } from "../../protocol/reports/render.ts";
import { show, warn } from "../terminal.ts";

/** Has the server mine every call that it has not yet counted. */
async function mineAll(target: Target): Promise<void> {
  for (;;) {
    const { pendingCalls } = await withRetries(() => request(target, (api) => api.mine.$post));
    if (pendingCalls === 0) return;
    if (process.stderr.isTTY) warn(`Counting: ${plural(pendingCalls, "call")} to go.`);
  }
}

const UNITS: Record<string, number> = { h: 3_600_000, d: 86_400_000, w: 604_800_000 };

function moment(text: string): number {
  const [, amount, unit = ""] = /^(\d+)([hdw])$/i.exec(text) ?? [];
  if (amount) return Math.max(0, Date.now() - Number(amount) * (UNITS[unit.toLowerCase()] as number));
  const time = /^\d{4}-\d\d-\d\d(T.+(Z|[+-]\d\d:\d\d))?$/i.test(text) ? Date.parse(text) : Number.NaN;
  if (Number.isNaN(time))
    throw new InvalidArgumentError("Write it as 2026-03-31 (UTC), 2026-03-31T09:00Z, or an age such as 12h, 7d or 4w.");
  return time;
}

export function addPatterns(program: Command): void {
  program
    .command("mine")
    .description("count new calls now, without waiting for the cron")
    .option("--json")
    .action(async (options) => {
      await mineAll(await findServer("admin"));
      show(options, { pendingCalls: 0 }, () => "Every call is counted. See `waybill report`.");
    });

  program
    .command("report")
    .description(
      "what is failing, new and resolved: by default over the last week, or over everything if that was quiet",
    )
    .addOption(new Option("--period <period>", "the latest scheduled report").choices(["daily", "weekly"]))
    .option("--since <WHEN>", "a date, or an age such as 7d", moment)
    .option("--until <WHEN>", "", moment)
    .option("--markdown")
    .option("--json")
    .action(async ({ json, markdown, ...query }) => {
      await mineAll(await findServer("admin"));
      const { report } = await (await toolsAs("admin"))("get_pattern_report", query);
      show({ json }, report, () => renderReport(report, markdown ? "markdown" : "text"));
    });
}
