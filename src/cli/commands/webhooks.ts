import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import { print, show, table } from "../terminal.ts";

export function addWebhooks(program: Command): void {
  const webhook = program.command("webhook").description("where reports, run endings and approvals are announced");
  webhook
    .command("add <url>")
    .option("--slack", "post in the form that a Slack incoming webhook reads")
    .option("--json")
    .action(async (url: string, options) => {
      const format = options.slack ? "slack" : "json";
      const added = await admin((api) => api.webhooks.$post, { json: { url, format } });
      show(options, added, ({ id, secret }) => `Added ${id}. Its signing secret is shown only now:\n${secret}`);
    });
  webhook
    .command("list")
    .option("--json")
    .action(async (options) => {
      const listed = await admin((api) => api.webhooks.$get);
      const rows = listed.webhooks.map(({ id, host, format, lastResult }) => [id, host, format, lastResult]);
      show(options, listed, () =>
        table(["WEBHOOK", "HOST", "FORMAT", "LAST RESULT"], rows, "None yet. Use `waybill webhook add URL`."),
      );
    });
  webhook.command("remove <id>").action(async (id: string) => {
    await admin((api) => api.webhooks[":id"].$delete, { param: { id } });
    print(`Removed ${id}.`);
  });
}
