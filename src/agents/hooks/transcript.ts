import { existsSync } from "node:fs";
import { logReader } from "../../import/log-reader.ts";
import { findSources, readText } from "../../import/sources.ts";
import type { HookEvent } from "./event.ts";

/** Whether a session has a transcript that can be read whole, and holds no tool call. */
export async function showsNoCall({ sender, payload: { transcript_path: path } }: HookEvent): Promise<boolean> {
  if (typeof path !== "string" || sender === "cursor" || sender === "copilot" || !existsSync(path)) return false;
  const [source] = findSources([path]);
  if (!source?.size) return false;
  let isClear = true;
  const doubt = () => {
    isClear = false;
  };
  const reader = logReader({ call: doubt, outcome() {}, usage() {} }, doubt, source.path);
  for await (const [text] of readText(source)) {
    reader.write(text);
    if (!isClear) return false;
  }
  reader.end();
  return isClear;
}
