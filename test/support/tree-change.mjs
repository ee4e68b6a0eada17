import { Config } from "../../src/protocol/config.ts";
import { treeFiles } from "./tree-files.mjs";

/** A change to a tree in memory. An edit of `null` deletes the file. */
export function changeOf(base, edits, config = {}) {
  const delivered = Object.entries({ ...base, ...edits }).filter(([, contents]) => contents !== null);
  return {
    config: Config.parse(config),
    base: treeFiles(base),
    delivered: treeFiles(Object.fromEntries(delivered)),
    changed: Object.keys(edits),
  };
}
