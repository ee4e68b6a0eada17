import { type Stats, statSync } from "node:fs";
import { posix } from "node:path";
import { sha256 } from "../../platform/crypto.ts";
import type { Config } from "../../protocol/config.ts";
import type { Repository } from "../git/repository.ts";
import { below, lastPart, nameOf, namesIn, pathOf, stampOf, statOf, walk } from "../scratch/files.ts";
import { isInside } from "./worktrees.ts";

/**
 * The files, links and folders of the user's checkout that `copy` names. In a folder, what git tracks or would add is
 * left out: it belongs to the change, and would otherwise show in the base too.
 */
export async function copiedFiles(repository: Repository, { copy }: Config): Promise<Map<string, Stats>> {
  const { root, cache, git } = repository;
  const found = new Map<string, Stats>();
  for (const given of copy) {
    const path = posix.normalize(given).replace(/\/$/, "").replace(/^\.$/, "");
    const from = nameOf(path);
    // A link that `copy` names directly is followed, so that no check writes through it to the user's file.
    const stat = statOf(root, from) && statSync(pathOf(root, from), { throwIfNoEntry: false });
    if (!stat || path.split("/")[0] === ".git") continue;
    if (from) found.set(from, stat);
    if (!stat.isDirectory()) continue;
    const list = ["ls-files", "-z", "--cached", "--others", "--exclude-standard", "--", `:(literal)${path || "."}`];
    const inChange = new Set(namesIn((await git.run(list)).stdout));
    walk(root, from, (name, inner) => {
      const isOurs = name === ".git" || isInside(nameOf(cache), below(nameOf(root), name));
      if (isOurs || inChange.has(name) || lastPart(name) === "__pycache__") return false;
      if (inner.isFile() || inner.isDirectory() || inner.isSymbolicLink()) found.set(name, inner);
      return true;
    });
  }
  return found;
}

export const digestOfCopies = (files: Map<string, Stats>) =>
  sha256(JSON.stringify(Array.from(files, ([name, stat]) => (stat.isDirectory() ? name : [name, stampOf(stat)]))));
