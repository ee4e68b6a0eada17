import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import { findServer } from "../../local/discover.ts";
import { userPath } from "../../local/files.ts";
import { currentUrl } from "../../local/instance.ts";
import { parse } from "../../platform/errors.ts";
import { slug } from "../../platform/limits.ts";
import { checkoutName, repositoryRoot } from "../../runner/git/git.ts";
import { ago, print, show, table, warn } from "../terminal.ts";

async function runner(options: { repo?: string; name?: string; allowAny?: boolean }): Promise<void> {
  const { serveRepository } = await import("../../runner/standing.ts");
  const root = await repositoryRoot(userPath(options.repo));
  const name = parse(slug, options.name ?? checkoutName(root), "--name");
  const target = await findServer("runner", root);
  await serveRepository({
    url: () => (process.env.WAYBILL_URL ? target.url : currentUrl(target)),
    token: target.token,
    root,
    hello: { checkout: name, ...(options.name && { named: "true" }) },
    allowAny: options.allowAny ?? false,
    log: process.send ? print : warn,
    onConnected(checkout) {
      print(`Serving ${root} as checkout "${checkout}".`);
      if (process.connected) process.send?.("connected");
    },
  });
}

export function addRunner(program: Command): void {
  program
    .command("runner")
    .description("run a server's jobs in a repository and all its worktrees")
    .option("--repo <PATH>", "the repository (default: this one)")
    .option("--name <NAME>", "the checkout's name (default: its folder's)")
    .option("--allow-any", "let callers run any command, in a shell")
    .action(runner);

  const checkout = program.command("checkout").description("the checkouts that runners have registered");
  checkout
    .command("list")
    .option("--json")
    .action(async (options) => {
      const listed = await admin((api) => api.checkouts.$get);
      show(options, listed, ({ checkouts }) =>
        table(
          ["CHECKOUT", "RUNNER", "STATE", "CONNECTED", "MACHINE", "PATH"],
          checkouts.map((row) => [
            row.name,
            row.runner,
            row.online ? "online" : "offline",
            ago(row.connectedAt),
            row.machine,
            row.path,
          ]),
          "No checkout yet. Run `waybill runner` in a repository.",
        ),
      );
    });
  checkout
    .command("remove <name>")
    .description("forget a checkout that is no longer used")
    .action(async (name: string) => {
      await admin((api) => api.checkouts[":name"].$delete, { param: { name } });
      print(`Removed ${name}.`);
    });
}
