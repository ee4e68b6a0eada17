import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline/promises";
import { quote } from "shlex";
import { Problem } from "../platform/errors.ts";
import { listing } from "../runner/environment/worktrees.ts";
import { warn } from "./terminal.ts";

/** The folders of local agent history, once their owner has said yes. */
export async function offerHistory(): Promise<string[]> {
  const { CLAUDE_CONFIG_DIR, CODEX_HOME, COPILOT_HOME, GEMINI_CLI_HOME } = process.env;
  const gemini = join(GEMINI_CLI_HOME || homedir(), ".gemini", "tmp");
  const usual = [
    join(CLAUDE_CONFIG_DIR || join(homedir(), ".claude"), "projects"),
    ...["sessions", "archived_sessions"].map((folder) => join(CODEX_HOME || join(homedir(), ".codex"), folder)),
    join(COPILOT_HOME || join(homedir(), ".copilot"), "session-state"),
    ...listing(gemini).map((project) => join(gemini, project, "chats")),
  ];
  const found = usual.filter((folder) => existsSync(folder));
  if (found.length === 0) {
    throw new Problem("invalid", `There is no history in ${usual.join(" or ")}. Name your logs: waybill import PATH…`);
  }
  if (!process.stdin.isTTY) {
    throw new Problem(
      "invalid",
      `No path was given. To import your local history, run:\n  waybill import ${found.map(quote).join(" ")}`,
    );
  }
  warn(
    "Only the names of tools, models and repositories, statuses, timing, token counts and short masked errors are sent.",
  );
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const reply = await terminal
    .question(`Import ${found.join(" and ")}? [y/N] `)
    .catch(() => "")
    .finally(() => terminal.close());
  if (!/^y(es)?$/i.test(reply.trim())) throw new Problem("forbidden", "Nothing was imported.");
  return found;
}
