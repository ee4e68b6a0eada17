import { type Command, Option } from "commander";
import { admin } from "../../local/admin.ts";
import { findServer, toolsAs } from "../../local/discover.ts";
import { readUserFile } from "../../local/files.ts";
import { olderServer } from "../../local/http.ts";
import { parse } from "../../platform/errors.ts";
import { parseJson } from "../../platform/limits.ts";
import { TOKEN_TYPES } from "../../protocol/calls/record.ts";
import { PriceTable } from "../../protocol/prices.ts";
import { renderFixes, renderReport } from "../../protocol/reports/render.ts";
import { groupByOption, withFilters } from "../filters.ts";
import { mineAll } from "../mining.ts";
import { print, show, table } from "../terminal.ts";
import { timeAgo } from "../times.ts";

const describePrices = ({ date, models }: PriceTable) =>
  `US dollars for a million tokens, as of ${date}.\n${table(
    ["MODEL", "INPUT", "OUTPUT", "CACHE READ", "CACHE WRITE", "FOR 1 HOUR"],
    Object.entries(models).map(([model, price]) => [model, ...TOKEN_TYPES.map((type) => price[type])]),
    "No model has a price.",
  )}`;

function addPrices(program: Command): void {
  const prices = program.command("prices").description("the table from which tokens are priced");
  const set = async (table: PriceTable | null) =>
    show({}, await admin((api) => api.prices.$put, { json: { prices: table } }), describePrices);
  prices
    .command("list", { isDefault: true })
    .option("--json", "print it in the form that `set` reads")
    .action(async (options) => show(options, await admin((api) => api.prices.$get), describePrices));
  prices
    .command("set <FILE>")
    .description("replace the table")
    .action((file: string) => set(parse(PriceTable, parseJson(readUserFile(file), file), "price table")));
  prices
    .command("reset")
    .description("go back to the built-in table")
    .action(() => set(null));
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

  withFilters(program.command("report"), "calls, runs and sessions")
    .description(
      "what to change, and where time and tokens go: by default over the last week, or over everything if that was quiet",
    )
    .addOption(
      new Option(
        "--period <period>",
        "the latest scheduled report or, with none yet, one of that length up to now",
      ).choices(["daily", "weekly"]),
    )
    .option("--since <WHEN>", "a date, or an age such as 7d", timeAgo)
    .option("--until <WHEN>", "", timeAgo)
    .addOption(groupByOption())
    .addOption(new Option("--fixes", "print only the changes, ready to apply").conflicts(["markdown", "json"]))
    .option("--markdown")
    .option("--json")
    .action(async ({ json, markdown, fixes, ...query }) => {
      await mineAll(await findServer("admin"));
      const { report } = await (await toolsAs("admin"))("get_pattern_report", query);
      if (!report.findings) throw olderServer();
      show({ json }, report, () =>
        fixes ? renderFixes(report) : renderReport(report, markdown ? "markdown" : "text"),
      );
    });

  withFilters(program.command("fixed <ID>"), "calls")
    .description("mark a report's finding fixed, so that later reports follow it up")
    .option("--at <WHEN>", "when it was fixed: a date, or an age such as 7d (default: now)", timeAgo)
    .option("--since <WHEN>", "where the calls to compare with begin (default: with all that are retained)", timeAgo)
    .addOption(new Option("--undo", "take the mark back").conflicts(["at", "since"]))
    .action(async (id: string, { undo, ...options }) => {
      if (undo) {
        await admin((api) => api.findings.unfixed.$post, { json: { id, ...options } });
        return print(`${id} is no longer marked fixed.`);
      }
      await mineAll(await findServer("admin"));
      const { title, fixedAt } = await admin((api) => api.findings.fixed.$post, { json: { id, ...options } });
      print(
        `Marked fixed as of ${new Date(fixedAt).toISOString()}: ${title}.\nLater reports compare before and after.`,
      );
    });

  addPrices(program);
}
