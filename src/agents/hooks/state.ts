import { mkdirSync, renameSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { stateHome } from "../../local/home.ts";
import type { HookEvent } from "./event.ts";

/** Where hooks keep what they know from one event to the next. */

export const sessionsFolder = () => join(stateHome(), "hooks", "sessions");

/** A file of one agent session. */
export const sessionFile = ({ session }: Pick<HookEvent, "session">, name: string) =>
  join(sessionsFolder(), `_${encodeURIComponent(session).slice(0, 200)}`, name);

/** Names a check whose verdict has not been told yet. */
export const pendingFile = (event: HookEvent) => sessionFile(event, "pending.json");

/** The last time that one of an agent's hooks ran. `error` is null if it did its work. */
export interface Health {
  at: number;
  error: string | null;
}

export const healthFile = (sender: string, event: string) =>
  join(stateHome(), "hooks", "health", `${sender}.${event.toLowerCase()}.json`);

export function recordHealth({ sender, name }: HookEvent, error: string | null): void {
  const file = healthFile(sender, name);
  mkdirSync(join(file, ".."), { recursive: true, mode: 0o700 });
  writeFileSync(`${file}.${process.pid}`, JSON.stringify({ at: Date.now(), error } satisfies Health));
  renameSync(`${file}.${process.pid}`, file);
}
