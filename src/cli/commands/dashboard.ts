import type { Command } from "commander";
import { asPerson } from "../../local/admin.ts";
import { findServer } from "../../local/discover.ts";
import { show } from "../terminal.ts";

export function addDashboard(program: Command): void {
  program
    .command("dashboard")
    .description("print a link that signs a browser in to the dashboard, once and within five minutes")
    .option("--json", "print the result as JSON")
    .action(async (options: { json?: boolean }) => {
      const { path } = await asPerson<{ path: string }>("Sign a browser in as an admin?", "POST")`/api/sign-in-links`;
      show(options, { url: (await findServer("admin")).url + path }, ({ url }) => url);
    });
}
