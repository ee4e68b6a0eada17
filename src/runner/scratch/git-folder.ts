import { copyFileSync, existsSync, mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { Git } from "../git/git.ts";
import { remove, statOf, unlockFolder } from "./files.ts";
import type { Layer } from "./layout.ts";

/** The `.git` that checks see. It borrows the user's objects and shares nothing that git writes to. */

const CARRIED =
  "^(core\\.(autocrlf|eol|symlinks|filemode|ignorecase|precomposeunicode|attributesfile)$|(filter|lfs|remote|user)\\.|submodule\\..*\\.url$|extensions\\.partialclone$)";

/** The user's settings that decide how files are checked out, and where submodules come from. */
export async function settingsOf({ git }: Layer): Promise<string[]> {
  return (await git.run(["config", "-z", "--get-regexp", CARRIED])).stdout.toString().split("\0").slice(0, -1);
}

const quoted = (text: string) => `"${text.replace(/["\\]/g, "\\$&").replaceAll("\n", "\\n")}"`;

function configFile(settings: string[]): string {
  const lines = settings.map((setting) => {
    const [, section, group, key, value = "true"] =
      /^([^.]+)(?:\.(.*))?\.([^.\n]+)(?:\n([^\0]*))?$/.exec(setting) ?? [];
    return `[${section}${group === undefined ? "" : ` ${quoted(group)}`}]\n\t${key} = ${quoted(value)}\n`;
  });
  return lines.join("");
}

interface Contents {
  /** An index of the layer's files. */
  index: string;
  settings: string[];
  /** Waybill's own object store. */
  objects: string;
  /** The parent commit, for a layer whose id is a tree that still has to be committed. */
  base?: string;
}

/** Writes `dir/.git` afresh, and gives its HEAD. `modules` is left to the sweep, since `setup` may have cloned there. */
export async function writeGitFolder(dir: string, layer: Layer, contents: Contents): Promise<string> {
  const { index, settings, objects, base } = contents;
  const gitDir = join(dir, ".git");
  const stat = statOf(dir, ".git");
  if (stat?.isDirectory()) {
    unlockFolder(dir, ".git", stat);
    for (const name of readdirSync(gitDir, "latin1")) if (name !== "modules") remove(gitDir, name);
  } else remove(dir, ".git");
  for (const name of ["objects/info", "refs/heads", "refs/tags", "info", "hooks"]) {
    mkdirSync(join(gitDir, name), { recursive: true });
  }

  const own = [
    "core.repositoryformatversion\n1",
    `extensions.objectformat\n${layer.id.length === 64 ? "sha256" : "sha1"}`,
    "core.sparsecheckout\nfalse",
    "core.fsmonitor\nfalse",
    // Zeroing an atime moves the ctime. Without this, git would read every file again.
    "core.trustctime\nfalse",
    "gc.auto\n0",
  ];
  const write = (name: string, text: string | Buffer) => writeFileSync(join(gitDir, name), text);
  write("config", configFile([`lfs.storage\n${join(layer.commonDir, "lfs")}`, ...settings, ...own]));
  write("objects/info/alternates", `${quoted(objects)}\n${quoted(join(layer.commonDir, "objects"))}\n`);
  write("HEAD", `${base ?? layer.id}\n`);
  copyFileSync(index, join(gitDir, "index"));
  for (const name of ["shallow", "info/attributes", "info/exclude"]) {
    if (existsSync(join(layer.commonDir, name))) copyFileSync(join(layer.commonDir, name), join(gitDir, name));
  }

  const git = new Git(dir, { ...layer.git.settings, env: { GIT_DIR: gitDir } });
  const [head, refs] = await Promise.all([
    base ? git.commitTree(layer.id, base, "Tree under check\n") : layer.id,
    layer.git.bytes(["for-each-ref", "--format=%(objectname) %(refname)", "refs/heads", "refs/tags", "refs/remotes"]),
  ]);
  write("packed-refs", refs);
  write("HEAD", `${head}\n`);
  return head;
}
