import { type Command, InvalidArgumentError, Option } from "commander";
import { admin } from "../../local/admin.ts";
import { api, type Target } from "../../local/client.ts";
import { findServer, toolsAs } from "../../local/discover.ts";
import { plural } from "../../platform/text.ts";
import { renderReport } from "../../reports/render.ts";
import type { Report } from "../../reports/report.ts";
import { print, show, table, warn } from "../terminal.ts";

/** Has the server count its whole backlog. */
async function mineAll(target: Target): Promise<void> {
  for (;;) {
    const { pendingCalls } = await api<{ pendingCalls: number }>(target, "POST", "/api/mine");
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
      const { report } = await (await toolsAs("admin"))<{ report: Report }>("get_pattern_report", query);
      show({ json }, report, () => renderReport(report, markdown ? "markdown" : "text"));
    });

  const webhook = program.command("webhook").description("where reports, run endings and approvals are announced");
  webhook
    .command("add <url>")
    .option("--slack", "post in the form that a Slack incoming webhook reads")
    .option("--json")
    .action(async (url: string, options) => {
      const body = { url, format: options.slack ? "slack" : "json" };
      const added = await admin<{ id: string; secret: string }>("POST", body)`/api/webhooks`;
      show(options, added, ({ id, secret }) => `Added ${id}. Its signing secret is shown only now:\n${secret}`);
    });
  webhook
    .command("list")
    .option("--json")
    .action(async (options) => {
      const listed = await admin<{ webhooks: Record<string, string>[] }>("GET")`/api/webhooks`;
      const rows = listed.webhooks.map(({ id, host, format, lastResult }) => [id, host, format, lastResult]);
      show(options, listed, () =>
        table(["WEBHOOK", "HOST", "FORMAT", "LAST RESULT"], rows, "None yet. Use `waybill webhook add URL`."),
      );
    });
  webhook.command("remove <id>").action(async (id: string) => {
    await admin("DELETE")`/api/webhooks/${id}`;
    print(`Removed ${id}.`);
  });
}
