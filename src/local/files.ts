import { randomBytes } from "node:crypto";
import { existsSync, linkSync, mkdirSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { homedir, hostname } from "node:os";
import { dirname, join, resolve } from "node:path";
import { fileURLToPath } from "node:url";
import { messageOf, Problem } from "../platform/errors.ts";

/** The installed package. The built CLI lives in its dist/cli. */
export const packageFile = (path: string) => fileURLToPath(new URL(`../../${path}`, import.meta.url));

export const stateHome = () => join(process.env.XDG_STATE_HOME || join(homedir(), ".local", "state"), "waybill");

/** Where the user is. `npm start` and `npm run waybill` move to Waybill's own folder, and note the user's. */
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

/** Whole or not at all, and readable by its owner alone. */
export function writePrivate(path: string, content: string): void {
  mkdirSync(dirname(path), { recursive: true, mode: 0o700 });
  writeFileSync(`${path}.${process.pid}.tmp`, content, { mode: 0o600, flush: true });
  renameSync(`${path}.${process.pid}.tmp`, path);
}

export const writeJson = (path: string, value: unknown) => writePrivate(path, `${JSON.stringify(value, null, 2)}\n`);

export const readJson = <Value>(path: string): Value | null =>
  existsSync(path) ? JSON.parse(readFileSync(path, "utf8")) : null;

/** A file of ours that is made on first use and kept. Of two processes that make it at once, both get the first's. */
export function keptJson<Value>(path: string, make: () => Value): Value {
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

/** Tells this machine from others of the same host name, and stays when that name changes. */
export const machineName = () =>
  keptJson(join(stateHome(), "machine.json"), () => ({
    name: `${hostname().slice(0, 60)}-${randomBytes(3).toString("hex")}`,
  })).name;
