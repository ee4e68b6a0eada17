import { type Command, Option } from "commander";
import { findServer, toolsAs } from "../../local/discover.ts";
import { renderReport } from "../../protocol/reports/render.ts";
import { mineAll } from "../mining.ts";
import { show } from "../terminal.ts";
import { timeAgo } from "../times.ts";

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
    .option("--since <WHEN>", "a date, or an age such as 7d", timeAgo)
    .option("--until <WHEN>", "", timeAgo)
    .option("--markdown")
    .option("--json")
    .action(async ({ json, markdown, ...query }) => {
      await mineAll(await findServer("admin"));
      const { report } = await (await toolsAs("admin"))("get_pattern_report", query);
      show({ json }, report, () => renderReport(report, markdown ? "markdown" : "text"));
    });
}
