import type { Command } from "commander";
import { admin } from "../../local/admin.ts";
import { confirmAsPerson, findServer } from "../../local/discover.ts";
import { show } from "../terminal.ts";

export function addDashboard(program: Command): void {
  program
    .command("dashboard")
    .description("print a link that signs a browser in to the dashboard, once and within five minutes")
    .option("--json", "print the result as JSON")
    .action(async (options: { json?: boolean }) => {
      await confirmAsPerson("Sign a browser in as an admin?");
      const { path, url } = await admin((api) => api["sign-in-links"].$post);
      show(options, { url: url ?? (await findServer("admin")).url + path }, ({ url }) => url);
    });
}
