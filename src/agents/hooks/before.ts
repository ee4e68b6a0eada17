import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { homedir } from "node:os";
import { dirname, resolve } from "node:path";
import { durationOf, endingOf } from "../../import/formats/hook-payload.ts";
import { Gate } from "../../local/gate.ts";
import { BUILTIN } from "../../platform/caller.ts";
import { sha256 } from "../../platform/crypto.ts";
import type { Ending } from "../../protocol/gateway.ts";
import type { Answer } from "../agent.ts";
import { worktreeOf } from "../registry.ts";
import { builtinToolOf } from "./builtin-tools.ts";
import type { HookEvent } from "./event.ts";
import { authorOf, originOf, repositoryOf } from "./origin.ts";
import { recordHealth, sessionFile } from "./state.ts";

/** Puts an agent's own tool calls to the policy `builtin`: before each one, and once it has ended. */

function ticketFile(event: HookEvent): string {
  const { tool_use_id: id, tool_name: tool, tool_input: input } = event.payload;
  return sessionFile(event, `tickets/${sha256(JSON.stringify(id ?? [tool, input])).slice(0, 20)}`);
}

export async function onBeforeCall(event: HookEvent): Promise<Answer> {
  const found = builtinToolOf(event.payload);
  if (!found) return {};
  const { tool, args, folder = "." } = found;
  const root = worktreeOf(event.cwd) ?? process.env.CLAUDE_PROJECT_DIR;
  const call = { tool, args, cwd: resolve(event.cwd, folder), root, home: homedir() };
  const { refusal, ticket, note, fault } = await new Gate(BUILTIN, event.cwd).admit(tool, async () => ({
    session: event.session.slice(0, 200),
    origin: { ...originOf(authorOf(event)), repo: await repositoryOf(event, root ?? event.cwd).catch(() => undefined) },
    call,
  }));
  try {
    recordHealth(event, fault ?? null);
    if (ticket) {
      mkdirSync(dirname(ticketFile(event)), { recursive: true, mode: 0o700 });
      writeFileSync(ticketFile(event), ticket);
    }
  } catch {
    // A full disk must not turn a denial into no answer.
  }
  return { deny: refusal, context: note };
}

const ENDINGS: Record<ReturnType<typeof endingOf>["status"], Ending> = {
  success: { outcome: "succeeded", status: "success" },
  error: { outcome: "failed", status: "error" },
  refused: { outcome: "unknown", status: "refused" },
  unknown: { outcome: "unknown", status: "partial" },
};

export async function settleCall(event: HookEvent): Promise<void> {
  const file = ticketFile(event);
  if (!existsSync(file)) return;
  const ended = { ticket: readFileSync(file, "utf8"), ...ENDINGS[endingOf(event.payload).status] };
  rmSync(file);
  await new Gate(BUILTIN, event.cwd).settle([{ ...ended, durationMs: durationOf(event.payload) ?? undefined }]);
}
