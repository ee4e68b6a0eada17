import { json } from "node:stream/consumers";
import type { Command } from "commander";
import { hookFormat } from "../../import/formats/claude-hooks.ts";
import { outgoing } from "../../import/outgoing.ts";
import { Uploader } from "../../import/uploader.ts";
import { findServer } from "../../local/discover.ts";
import { fields, word } from "../../platform/loose-json.ts";

/** From the start of the process. */
const DEADLINE_MS = 2000;
/** What a slow start still leaves for the request. */
const LEAST_MS = 500;

async function report(): Promise<void> {
  const payload = fields(await json(process.stdin));
  const uploader = new Uploader(await findServer("agent", word(payload.cwd)), { forMs: 0 });
  hookFormat(outgoing(uploader), Math.round(Date.now() - process.uptime() * 1000)).read(payload);
  await uploader.finish();
}

export function addHook(program: Command): void {
  program
    .command("hook")
    .description("log the Claude Code hook payload on standard input (`waybill init --hooks` sets this up)")
    .allowUnknownOption()
    .allowExcessArguments()
    .action(async () => {
      // The agent waits for this command and reads what it prints, so every failure ends quietly.
      setTimeout(() => process.exit(0), Math.max(LEAST_MS, DEADLINE_MS - process.uptime() * 1000));
      await report().catch(() => {});
      process.exit(0);
    });
}
