import type { Command } from "commander";
import { runHook } from "../../agents/hook.ts";

export function addHook(program: Command): void {
  program
    .command("hook")
    .description("log the Claude Code hook payload on standard input (`waybill init --hooks` sets this up)")
    .allowUnknownOption()
    .allowExcessArguments()
    .action(runHook);
}
