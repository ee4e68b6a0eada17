import type { Command } from "commander";
import { exportRecords, restore } from "../sync/backup.ts";
import { sync } from "../sync/sync.ts";

export function addSync(program: Command): void {
  program
    .command("sync")
    .description("send what is new to a team's instance, and bring its learnings down")
    .requiredOption("--to <URL>")
    .option("--token <TOKEN>", "a token of that instance (default: WAYBILL_SYNC_TOKEN)")
    .option("--json")
    .action(sync);
  program
    .command("export [file]")
    .description("write the workspace's records, by default to standard output")
    .option("--all", "also its tokens, policies, servers, webhooks, keys, audit log and counts: a whole backup")
    .action(exportRecords);
  program.command("restore <file>").description("read an export into the workspace").option("--json").action(restore);
}
