import { existsSync, readFileSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { sha256 } from "../../../platform/crypto.ts";
import { type Name, onDisk } from "../names.ts";
import type { Repository } from "../repository.ts";

/** Digests the git settings and attributes that decide a file's blob and mode. If they change, files are read again. */

const SETTINGS = /^(core\.(autocrlf|eol|filemode|symlinks|ignorecase|precomposeunicode)|filter\..*|attr\..*)(\n|$)/;

function digestOf(file: string | Buffer): string {
  if (!existsSync(file)) return "";
  try {
    return sha256(readFileSync(file));
  } catch {
    // git, too, goes on without attributes that it cannot read.
    return "";
  }
}

export const attributesIn = (root: string, folder: Name) => digestOf(onDisk(root, `${folder}.gitattributes`));

export async function conversionOf({ git, root, commonDir }: Repository) {
  const settings = await git.list(["config", "--list", "-z"]);
  const settingOf = (key: string) => settings.findLast((line) => line.split("\n")[0] === key)?.slice(key.length + 1);
  const own = settingOf("core.attributesfile") && (await git.text(["config", "--type=path", "core.attributesFile"]));
  const usual = join(process.env.XDG_CONFIG_HOME || join(homedir(), ".config"), "git", "attributes");
  const files = ["/etc/gitattributes", resolve(root, own || usual), join(commonDir, "info", "attributes")];
  return {
    digest: sha256(JSON.stringify([settings.filter((line) => SETTINGS.test(line)), files.map(digestOf)])),
    ignoresCase: !/^(false|no|off|0)$/i.test(settingOf("core.ignorecase") ?? "false"),
  };
}
