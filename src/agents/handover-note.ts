import { join } from "node:path";
import { readJson, writeJson } from "../local/files.ts";
import { stateHome } from "../local/home.ts";
import { sha256 } from "../platform/crypto.ts";

/** A folder's last handover, by which its stop hook knows to let the agent go. */
interface HandoverNote {
  tree: string;
  /** The line for the person. */
  notice: string;
}

const fileOf = (root: string) => join(stateHome(), "handovers", `${sha256(root).slice(0, 16)}.json`);

export const noteHandover = (root: string, note: HandoverNote) => writeJson(fileOf(root), { ...note, at: Date.now() });

/** The handover of a tree, if it was made after a time. An earlier one was another turn's. */
export function handoverOf(root: string, tree: string, since: number): HandoverNote | null {
  const note = readJson<HandoverNote & { at: number }>(fileOf(root));
  return note?.tree === tree && note.at >= since ? note : null;
}
