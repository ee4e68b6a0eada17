import { existsSync, realpathSync } from "node:fs";
import { join } from "node:path";
import { quote } from "shlex";
import { z } from "zod";
import { HOOK_EVENTS } from "../import/formats/claude-hooks.ts";
import { packageFile, readUserFile, writeJson } from "../local/files.ts";
import { Problem } from "../platform/errors.ts";
import { jsonIn } from "../platform/loose-json.ts";

export const SETTINGS_FILE = ".claude/settings.local.json";
const MARK = "# waybill hook";

const Groups = z.array(z.looseObject({ hooks: z.array(z.looseObject({ command: z.string().optional() })).optional() }));
const Settings = z.looseObject({ hooks: z.record(z.string(), Groups).optional() });
type Settings = z.infer<typeof Settings>;

function readSettings(path: string): Settings {
  const settings = jsonIn((existsSync(path) && readUserFile(path).trim()) || "{}");
  if (Settings.safeParse(settings).success) return settings as Settings;
  throw new Problem(
    "invalid",
    `${SETTINGS_FILE} is not valid settings JSON, and was left alone. Mend it, then run this again.`,
  );
}

/** Adds the hooks, or points earlier ones at this installation. False when there was nothing to change. */
export function installHooks(root: string): boolean {
  const path = join(root, SETTINGS_FILE);
  const settings = readSettings(path);
  const before = JSON.stringify(settings);
  // The command never fails or prints errors, so it does not disturb the agent even after Waybill is uninstalled.
  const command = `${quote(process.execPath)} ${quote(packageFile("dist/cli/main.js"))} hook 2>/dev/null || true ${MARK}`;
  settings.hooks ??= {};
  for (const event of HOOK_EVENTS) {
    const groups = settings.hooks[event] ?? [];
    const ours = groups.flatMap(({ hooks = [] }) => hooks).find((hook) => hook.command?.includes("waybill hook"));
    if (!ours) groups.push({ matcher: "*", hooks: [{ type: "command", command, timeout: 5 }] });
    else if (ours.command?.endsWith(MARK)) ours.command = command;
    settings.hooks[event] = groups;
  }
  if (JSON.stringify(settings) === before) return false;
  writeJson(existsSync(path) ? realpathSync(path) : path, settings);
  return true;
}
