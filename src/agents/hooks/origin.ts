/** Which agent and model are at work in a session, and in which repository. */

import { closeSync, openSync, readSync, statSync } from "node:fs";
import { readJson, writeJson } from "../../local/files.ts";
import { fields, jsonIn, word } from "../../platform/loose-json.ts";
import type { Origin } from "../../protocol/calls/record.ts";
import type { HookEvent } from "./event.ts";
import { sessionFile } from "./state.ts";

const TAIL_BYTES = 256 * 1024;

export interface Author {
  agent: string;
  model?: string;
  /** The transcript that names the model, for an agent whose payloads do not. */
  transcript?: string;
}

export function authorOf({ sender: agent, payload }: HookEvent): Author {
  // A sub-agent's payload names its parent's transcript.
  const isInTranscript = (agent === "claude" || agent === "gemini") && !payload.agent_id;
  return { agent, model: word(payload.model), transcript: isInTranscript ? word(payload.transcript_path) : undefined };
}

function tailOf(file: string): string {
  const stats = statSync(file);
  if (!stats.isFile()) return "";
  const [fd, buffer] = [openSync(file, "r"), Buffer.allocUnsafe(TAIL_BYTES)];
  const length = readSync(fd, buffer, { position: Math.max(0, stats.size - TAIL_BYTES) });
  closeSync(fd);
  return buffer.toString("utf8", 0, length);
}

/** The model of a transcript's last message. Claude Code writes its own notices as those of `<synthetic>`. */
function lastModelIn(transcript: string): string | undefined {
  for (const line of tailOf(transcript).split("\n").reverse()) {
    const record = fields(line.includes('"model"') && jsonIn(line));
    const model = word(
      record.type === "gemini" ? record.model : record.type === "assistant" && fields(record.message).model,
    );
    if (model && model !== "<synthetic>" && !record.isSidechain) return model;
  }
}

export function originOf({ agent, model, transcript }: Author): Origin {
  try {
    return { agent, model: (transcript && lastModelIn(transcript)) || model };
  } catch {
    // The transcript is not there yet, or cannot be read.
    return { agent, model };
  }
}

/** The name of an event's repository. It is remembered, since asking git would add to the wait before every call. */
export async function repositoryOf(event: HookEvent, root: string): Promise<string | undefined> {
  const file = sessionFile(event, "repository.json");
  const known = readJson<{ root: string; name?: string }>(file);
  if (known?.root === root) return known.name;
  const name = (await import("../../import/repository.ts")).repositoryAt(root)?.name;
  writeJson(file, { root, name });
  return name;
}
