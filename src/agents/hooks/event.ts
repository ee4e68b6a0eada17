import { type Sender, senderOf, sessionOf } from "../../import/formats/hook-payload.ts";
import { type Fields, word } from "../../platform/loose-json.ts";
import type { AgentName } from "../../protocol/config.ts";
import type { EventKind } from "../agent.ts";
import { AGENTS } from "../index.ts";

/** A hook's payload, in the terms that all agents share. */
export interface HookEvent {
  sender: Sender;
  name: string;
  kind: EventKind;
  session: string;
  cwd: string;
  payload: Fields;
}

const KINDS = new Map(
  Object.values(AGENTS).flatMap(({ events }) =>
    Object.entries(events).map(([name, kind]) => [name.toLowerCase(), kind]),
  ),
);

/** Null for an event that Waybill has no use for. */
export function eventOf(payload: Fields, installedFor: AgentName | undefined): HookEvent | null {
  const [name = "", session] = [word(payload.hook_event_name), word(sessionOf(payload))];
  const kind = KINDS.get(name.toLowerCase());
  if (!kind || !session) return null;
  const folders = [payload.cwd, [payload.workspace_roots].flat()[0]];
  const cwd = folders.find((folder): folder is string => typeof folder === "string" && folder !== "") ?? process.cwd();
  return { sender: senderOf(payload, installedFor), name, kind, session, cwd, payload };
}
