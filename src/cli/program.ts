import { Command, CommanderError } from "commander";
import { description, version } from "../../package.json";
import { Problem } from "../platform/errors.ts";
import { addCheck } from "./commands/check.ts";
import { warn } from "./terminal.ts";

/** Builds the command parser. `check` is run after every edit, so the other commands are not loaded for it. */
export async function programFor(command: string | undefined): Promise<Command> {
  const program = new Command("waybill").description(description).exitOverride();
  // The gate has a `--version` of its own, which this one would answer with exit code 0.
  if (command !== "gate") program.version(version);
  addCheck(program);
  if (command !== "check") (await import("./commands/index.ts")).addOtherCommands(program);
  return program;
}

/** Runs the command that the process was given. Any error exits with code 2. */
export async function runProgram(): Promise<void> {
  try {
    await (await programFor(process.argv[2])).parseAsync();
  } catch (error) {
    if (error instanceof Problem) warn(`waybill: ${error.message}`);
    else if (!(error instanceof CommanderError)) console.error(error);
    process.exit(error instanceof CommanderError && error.exitCode === 0 ? 0 : 2);
  }
}
