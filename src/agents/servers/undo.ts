import { readFileSync, realpathSync, rmSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { readJson, writeJson } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import { sha256 } from "../../platform/crypto.ts";
import { Problem } from "../../platform/errors.ts";
import type { Fields } from "../../platform/loose-json.ts";
import { applyEdit, type FileEdit, planEdit, readSettings } from "../setup/settings-file.ts";
import { serversIn } from "./entries.ts";

/** Rewrites a configuration's servers, and keeps what it takes to put them back. */

export interface Change {
  path: string[];
  before: Fields;
  after: Fields;
}

interface Imported {
  changes: Change[];
  /** The file as it was, which is put back whole while it is still as it was `written`. */
  original: string | null;
  written: string | null;
}

const recordOf = (file: string) => join(stateHome(), "imports", `${sha256(realpathSync(file)).slice(0, 20)}.json`);

export const editOf = (file: string, changes: Change[], side: "before" | "after") =>
  planEdit(
    file,
    changes.map((change) => ({ file, path: change.path, value: change[side] })),
    "add",
  );

export function rewrite(file: string, changes: Change[]): void {
  const edit = editOf(file, changes, "after");
  if (!edit) return;
  const [earlier, text] = [readJson<Imported>(recordOf(file)), readFileSync(file, "utf8")];
  const original = !earlier ? text : earlier.written === text ? earlier.original : null;
  writeJson(recordOf(file), {
    changes: [...(earlier?.changes ?? []), ...changes],
    original,
    written: edit.text,
  } satisfies Imported);
  applyEdit(edit);
}

/** The entries that can be put back, and those that have been edited since. */
export function planUndo(file: string) {
  const imported = readJson<Imported>(recordOf(file));
  if (!imported)
    throw new Problem("not_found", `${file} was not imported on this machine, so there is nothing to undo.`);
  const now = serversIn(readSettings(file));
  const isAsWritten = ({ path, after }: Change) =>
    now.some((server) => isDeepStrictEqual(structuredClone([server.path, server.entry]), [path, after]));
  const restored = imported.changes.filter(isAsWritten);
  const isUntouched = imported.original !== null && imported.written === readFileSync(file, "utf8");
  const edit: FileEdit | null = isUntouched
    ? { file, settings: [], text: imported.original }
    : editOf(file, restored, "before");
  const edited = imported.changes.filter((change) => !restored.includes(change));
  function undo() {
    if (edit) applyEdit(edit);
    if (edited.length > 0)
      writeJson(recordOf(file), { changes: edited, original: null, written: null } satisfies Imported);
    else rmSync(recordOf(file));
  }
  return { restored, edited, undo };
}
