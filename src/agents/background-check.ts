import { spawn } from "node:child_process";
import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { readJson, writeJson } from "../local/files.ts";
import { packageFile, stateHome } from "../local/home.ts";
import { sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";
import { jsonIn } from "../platform/loose-json.ts";
import type { Origin } from "../protocol/calls/record.ts";
import type { RunView } from "../protocol/view.ts";

/** `waybill check` as a process of its own, which outlives the hook or tool call that wants its verdict. */

export interface BackgroundCheck {
  /** The folder that holds its output, and at its end its exit code. */
  dir: string;
  tree: string;
  /** The commit that it compares with, if not the usual base. */
  base?: string;
  pid: number;
}

/** A check's run, with the address of its page. */
export type CheckedRun = RunView & { url: string };

const KEPT_MS = 7 * 24 * 3_600_000;
const SCRIPT = 'dir=$1; shift; "$@" >"$dir/out" 2>"$dir/err"; echo $? >"$dir/code"';

const checksOf = (root: string) => join(stateHome(), "checks", sha256(root).slice(0, 16));
const latestFile = (root: string) => join(checksOf(root), "latest.json");

/** Deletes what in a folder has not changed for `ms`. */
export function removeOlder(folder: string, ms: number): void {
  for (const name of existsSync(folder) ? readdirSync(folder) : []) {
    const changedAt = statSync(join(folder, name), { throwIfNoEntry: false })?.mtimeMs ?? Infinity;
    if (changedAt < Date.now() - ms) rmSync(join(folder, name), { recursive: true, force: true });
  }
}

function isRunning({ dir, pid }: BackgroundCheck): boolean {
  try {
    return !existsSync(join(dir, "code")) && process.kill(pid, 0);
  } catch {
    return false;
  }
}

/** The newest check of a folder, if it is of this tree and base. */
export function latestCheck(root: string, tree: string, base?: string): BackgroundCheck | null {
  const latest = readJson<BackgroundCheck>(latestFile(root));
  return latest?.tree === tree && latest.base === base ? latest : null;
}

/** Starts a check, or joins one of the same tree that is running. One that ended is not reused: its tools may have changed. */
export function startCheck(
  root: string,
  tree: string,
  base: string | undefined,
  { agent, model }: Origin,
): BackgroundCheck {
  const latest = latestCheck(root, tree, base);
  if (latest && isRunning(latest)) return latest;
  removeOlder(checksOf(root), KEPT_MS);
  const dir = join(checksOf(root), randomBytes(8).toString("hex"));
  mkdirSync(dir, { recursive: true, mode: 0o700 });
  const words = [dir, process.execPath, packageFile("dist/cli/main.js"), "check", "--json"];
  if (base) words.push("--base", base, "--after-push");
  if (agent) words.push(`--agent=${agent}`);
  if (model) words.push(`--model=${model}`);
  const child = spawn("/bin/sh", ["-c", SCRIPT, "sh", ...words], { cwd: root, detached: true, stdio: "ignore" });
  child.on("error", () => {}).unref();
  if (!child.pid) throw new Problem("unavailable", `A check cannot be started in ${root}.`);
  const check = { dir, tree, base, pid: child.pid };
  writeJson(latestFile(root), check);
  return check;
}

/** A check's run, or null while it goes on. Throws if it ended without one. */
export function resultOf(check: BackgroundCheck): CheckedRun | null {
  if (isRunning(check)) return null;
  const read = (name: string) => (existsSync(join(check.dir, name)) ? readFileSync(join(check.dir, name), "utf8") : "");
  const run = jsonIn(read("out")) as CheckedRun | undefined;
  if (run) return run;
  const message = read("err").trim().split("waybill: ").at(-1);
  throw new Problem("unavailable", message || "The check was stopped before it ended.");
}

export async function awaitCheck(check: BackgroundCheck, ms: number): Promise<CheckedRun | null> {
  for (const deadline = Date.now() + ms; isRunning(check) && Date.now() < deadline; ) await sleep(25);
  return resultOf(check);
}
