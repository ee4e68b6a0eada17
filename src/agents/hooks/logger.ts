import { appendFileSync, existsSync, mkdirSync, readFileSync } from "node:fs";
import { dirname } from "node:path";
import { json } from "node:stream/consumers";
import { geminiCallIds } from "../../import/formats/gemini.ts";
import { hookFormat } from "../../import/formats/hooks.ts";
import { importLogs } from "../../import/import-logs.ts";
import { outgoing } from "../../import/outgoing.ts";
import { findSources } from "../../import/sources.ts";
import { Uploader } from "../../import/uploader.ts";
import { findServer } from "../../local/discover.ts";
import { messageOf } from "../../platform/errors.ts";
import { settleCall } from "./before.ts";
import type { HookEvent } from "./event.ts";
import { recordHealth, sessionFile } from "./state.ts";

/** The program that logs one hook event in the background: a tool call, or at a session's end its transcript. */

/** Counts a key's occurrences in a file that many of these processes append to at once. */
const countIn = (file: string) => (key: string) => {
  const own = `${key} ${process.pid} ${Date.now()}`;
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  appendFileSync(file, `${own}\n`);
  const lines = readFileSync(file, "utf8").split("\n");
  return lines.filter((line) => line.startsWith(key)).indexOf(own) + 1;
};

async function logCall(event: HookEvent, endedAt: number): Promise<void> {
  const uploader = new Uploader(await findServer("agent", event.cwd));
  const geminiId = geminiCallIds(countIn(sessionFile(event, "calls")));
  hookFormat(outgoing(uploader), { endedAt, sender: event.sender, geminiId }).read(event.payload);
  await uploader.finish();
}

/** A transcript also has the calls that fired no hook. Claude Code keeps its sub-agents' in a folder beside it. */
async function importTranscript({ sender, payload: { transcript_path: path }, cwd }: HookEvent): Promise<void> {
  if (typeof path !== "string" || sender === "cursor" || sender === "copilot") return;
  const sources = findSources([path, path.replace(/\.jsonl$/, "/subagents")].filter((name) => existsSync(name)));
  await importLogs(await findServer("agent", cwd), sources, () => {});
}

const { event, endedAt } = (await json(process.stdin)) as { event: HookEvent; endedAt: number };
await (event.kind === "call"
  ? Promise.all([logCall(event, endedAt), settleCall(event)])
  : importTranscript(event)
).then(
  () => recordHealth(event, null),
  (error) => recordHealth(event, messageOf(error)),
);
