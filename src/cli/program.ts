import { Command } from "commander";
import { description, version } from "../../package.json";
import { addCheck } from "./commands/check.ts";

/** The command line. `check` is run after every edit, so the other commands are not loaded for it. */
export async function programFor(command: string | undefined): Promise<Command> {
  const program = new Command("waybill").description(description).version(version).exitOverride();
  addCheck(program);
  if (command !== "check") (await import("./commands/index.ts")).addOtherCommands(program);
  return program;
}
