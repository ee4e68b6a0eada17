import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { dirname, join, resolve } from "node:path";
import { messageOf, Problem } from "../platform/errors.ts";
import { packageFile, stateHome } from "./home.ts";

/** Resolves a path from the user's folder. `npm start` and `npm run waybill` leave it, but record it in INIT_CWD. */
export function userPath(path = "."): string {
  const { INIT_CWD, npm_lifecycle_event: script = "", npm_package_json: manifest } = process.env;
  const viaOurScript = ["start", "waybill"].includes(script) && manifest === packageFile("package.json");
  return resolve((viaOurScript && INIT_CWD) || process.cwd(), path);
}

/** A file the user named, or standard input for "-". */
export function readUserFile(path: string): string {
  try {
    return new TextDecoder().decode(readFileSync(path === "-" ? 0 : userPath(path)));
  } catch (error) {
    throw new Problem("invalid", `${path} cannot be read: ${messageOf(error)}`);
  }
}

/** Writes a file atomically, readable only by its owner. */
export function writePrivate(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.${process.pid}.tmp`, content, { mode: 0o600, flush: true });
  renameSync(`${path}.${process.pid}.tmp`, path);
}

export const writeJson = (path: string, value: unknown) => writePrivate(path, `${JSON.stringify(value, null, 2)}\n`);

export const readJson = <Value>(path: string): Value | null =>
  existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : null;

/** Reads a JSON file, creating it with `make` on first use. If two processes race, both get the first one's value. */
export function readOrCreateJson<Value>(path: string, make: () => Value): Value {
  const kept = readJson<Value>(path);
  if (kept) return kept;
  const draft = `${path}.${process.pid}.new`;
  writeJson(draft, make());
  try {
    linkSync(draft, path);
  } catch (error) {
    if (!existsSync(path)) throw error;
  } finally {
    rmSync(draft);
  }
  return readJson<Value>(path) as Value;
}

/** This machine's stored name. A random suffix makes it unique, and it survives a change of host name. */
export const machineName = () =>
  readOrCreateJson(join(stateHome(), "machine.json"), () => ({
    name: `${hostname().slice(0, 60)}-${randomBytes(3).toString("hex")}`,
  })).name;
