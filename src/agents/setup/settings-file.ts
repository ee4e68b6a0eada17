import { chmodSync, existsSync, readFileSync, realpathSync, rmSync, statSync } from "node:fs";
import { isDeepStrictEqual } from "node:util";
import { applyEdits, modify, type ParseError, parse as parseJson } from "jsonc-parser";
import { parse as parseToml, stringify as toToml } from "smol-toml";
import { readUserFile, writePrivate } from "../../local/files.ts";
import { Problem } from "../../platform/errors.ts";
import { type Fields, fields, isFields } from "../../platform/loose-json.ts";
import type { Setting } from "../agent.ts";

/** Edits an agent's settings file in place, so that its other settings, comments and layout stay. */

export type Action = "add" | "remove";

const invalid = (file: string, cause: string) =>
  new Problem("invalid", `${file} ${cause}, so nothing was changed. Mend it, then run this again.`);

const valueAt = (root: unknown, path: string[]) => path.reduce((value, key) => fields(value)[key], root);

function readJsonc(file: string, source: string): Fields {
  const errors: ParseError[] = [];
  const root = parseJson(source, errors, { allowTrailingComma: true });
  if (errors.length > 0 || !isFields(root)) throw invalid(file, "is not valid JSON");
  return root;
}

function readToml(file: string, source: string, cause = "is not valid TOML"): Fields {
  try {
    return parseToml(source);
  } catch {
    throw invalid(file, cause);
  }
}

export const readSettings = (file: string) => (file.endsWith(".toml") ? readToml : readJsonc)(file, readUserFile(file));

function editJson(text: string, { file, path, value, inList, isShared }: Setting, action: Action): string {
  const read = (source: string) => readJsonc(file, source);
  const set = (source: string, at: (string | number)[], to: unknown) =>
    applyEdits(
      source,
      modify(source, at, to, { formattingOptions: { insertSpaces: !/^\t/m.test(source), tabSize: 2 } }),
    );
  const root = read(text);
  const now = valueAt(root, path);
  const parents = path.slice(1).map((_, at) => path.slice(0, at + 1));
  const isMisshapen =
    parents.some((parent) => !isFields(valueAt(root, parent) ?? {})) || (inList && !Array.isArray(now ?? []));
  if (isMisshapen) throw invalid(file, `has something unexpected at ${path.join(".")}`);

  const index = inList && Array.isArray(now) ? now.findIndex(inList) : -1;
  const [ours, place] = inList ? [(now as unknown[] | undefined)?.[index], [...path, index]] : [now, path];
  if (action === "add") return JSON.stringify(ours) === JSON.stringify(value) ? text : set(text, place, value);
  if (ours === undefined || isShared) return text;
  let edited = set(text, place, undefined);
  for (const parent of [path, ...parents.reverse()]) {
    const left = valueAt(read(edited), parent);
    if (typeof left === "object" && left && Object.keys(left).length === 0) edited = set(edited, parent, undefined);
  }
  return edited;
}

/** Replaces one table, with those below it. The result is read again, since TOML has other ways to write a table. */
function editToml(text: string, { file, path, value }: Setting, action: Action): string {
  const read = (source: string, cause?: string) => valueAt(readToml(file, source, cause), path);
  // TOML writes a table's plain values before its tables, whatever their order was.
  const isWanted = (found: unknown) =>
    action === "add" ? isDeepStrictEqual(structuredClone(found), structuredClone(value)) : found === undefined;
  if (isWanted(read(text))) return text;
  const header = path.map((key) => `["']?${key.replace(/\W/g, "\\$&")}["']?`).join("\\s*\\.\\s*");
  const table = new RegExp(
    `(^\\n)?^[ \\t]*\\[\\s*${header}\\s*[.\\]].*(\\n|$)((^(?![ \\t]*\\[).*(\\n|$))*?^[ \\t]*[^\\s#[].*(\\n|$))*`,
    "gm",
  );
  const rest = text.replaceAll("\r\n", "\n").replace(table, "");
  const ours = action === "add" ? toToml(path.reduceRight((inner, key) => ({ [key]: inner }), value)).trim() : "";
  const added = ours && `${rest && (rest.endsWith("\n") ? "\n" : "\n\n")}${ours}\n`;
  const edited = (rest + added).replaceAll("\n", text.includes("\r\n") ? "\r\n" : "\n");
  const cause = `defines ${path.join(".")}, or the table around it, inline`;
  if (!isWanted(read(edited, cause))) throw invalid(file, cause);
  return edited;
}

export interface FileEdit {
  file: string;
  settings: Setting[];
  /** Null deletes the file, since nothing is left in it. */
  text: string | null;
}

/** The edit that adds or removes the settings of one file. Null if it is as it should be. */
export function planEdit(file: string, settings: Setting[], action: Action): FileEdit | null {
  const isToml = file.endsWith(".toml");
  const found = existsSync(file) ? new TextDecoder().decode(readFileSync(file)) : "";
  const before = found.trim() || isToml ? found : "{}\n";
  const text = settings.reduce((text, setting) => (isToml ? editToml : editJson)(text, setting, action), before);
  if (text === before) return null;
  const isEmpty = /^\s*(\{\s*\})?\s*$/.test(text);
  return { file, settings, text: isEmpty ? null : text };
}

/** Writes through a link, as into a folder of dotfiles, and keeps the file's mode. */
export function applyEdit({ file, text }: FileEdit): void {
  const [target, mode] = existsSync(file) ? [realpathSync(file), statSync(file).mode] : [file];
  if (text === null && target === file) rmSync(file);
  else writePrivate(target, text ?? (file.endsWith(".toml") ? "" : "{}\n"));
  if (mode && existsSync(target)) chmodSync(target, mode);
}
