#!/usr/bin/env node
import { CommanderError } from "commander";
import { Problem } from "../platform/errors.ts";
import { programFor } from "./program.ts";
import { warn } from "./terminal.ts";

// A reader such as `head` may close the pipe before everything is written.
process.stdout.on("error", () => {});
process.stderr.on("error", () => {});

try {
  await (await programFor(process.argv[2])).parseAsync();
} catch (error) {
  if (error instanceof Problem) warn(`waybill: ${error.message}`);
  else if (!(error instanceof CommanderError)) console.error(error);
  process.exit(error instanceof CommanderError && error.exitCode === 0 ? 0 : 2);
}
