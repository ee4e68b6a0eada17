import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import { findServer } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import { knownInstances, readCredentials } from "../../local/instance.ts";
import { parse } from "../../platform/errors.ts";
import { slug } from "../../platform/limits.ts";
import { checkoutName, repositoryRoot } from "../../runner/git/git.ts";
import { ago, print, show, table, warn } from "../terminal.ts";

export interface CheckoutRow {
  name: string;
  runner: string;
  connectedAt: number;
  online: boolean;
}

async function runner(options: { repo?: string; name?: string; allowAny?: boolean }): Promise<void> {
  const { serveCheckout } = await import("../../runner/runner.ts");
  const root = await repositoryRoot(userPath(options.repo));
  const name = parse(slug, options.name ?? checkoutName(root), "--name");
  const { url, token } = await findServer("runner", root);
  const local = () => knownInstances().find(({ data }) => readCredentials(data)?.runnerToken === token)?.url;
  await serveCheckout({
    url: () => (process.env.WAYBILL_URL ? url : (local() ?? url)),
    token,
    root,
    name,
    allowAny: options.allowAny ?? false,
    log: process.send ? print : warn,
    onConnected() {
      print(`Serving ${root} as checkout "${name}".`);
      if (process.connected) process.send?.("connected");
    },
  });
}

export function addRunner(program: Command): void {
  program
    .command("runner")
    .description("run a server's jobs in a repository")
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--name <NAME>", "the checkout's name (default: its folder's)")
    .option("--allow-any", "let callers run any command, in a shell")
    .action(runner);

  const checkout = program.command("checkout").description("the checkouts that runners have registered");
  checkout
    .command("list")
    .option("--json")
    .action(async (options) => {
      const listed = await admin<{ checkouts: CheckoutRow[] }>("GET")`/api/checkouts`;
      show(options, listed, ({ checkouts }) =>
        table(
          ["CHECKOUT", "RUNNER", "STATE", "CONNECTED"],
          checkouts.map((row) => [row.name, row.runner, row.online ? "online" : "offline", ago(row.connectedAt)]),
          "No checkout yet. Run `waybill runner` in a repository.",
        ),
      );
    });
  checkout
    .command("remove <name>")
    .description("forget a checkout that is no longer used")
    .action(async (name: string) => {
      await admin("DELETE")`/api/checkouts/${name}`;
      print(`Removed ${name}.`);
    });
}
