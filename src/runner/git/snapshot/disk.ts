import { accessSync, constants, existsSync, lstatSync } from "node:fs";
import { folderOf, type Name, onDisk } from "../names.ts";

export type FileKind = "file" | "folder" | "absent" | "unreadable" | "special";

/** Tells what git would find at each path of a worktree. A symlink counts as a file, and paths below one are absent. */
export class Disk {
  readonly #folders = new Map<Name, FileKind>([["", "folder"]]);

  constructor(readonly root: string) {}

  kindOf(name: Name): FileKind {
    const above = this.#folderKind(folderOf(name));
    if (above !== "folder") return above;
    const path = onDisk(this.root, name);
    try {
      const stats = lstatSync(path, { throwIfNoEntry: false });
      if (!stats) return "absent";
      if (stats.isDirectory()) return "folder";
      if (stats.isFile()) accessSync(path, constants.R_OK);
      return stats.isFile() || stats.isSymbolicLink() ? "file" : "special";
    } catch (error) {
      return (error as NodeJS.ErrnoException).code === "ENOENT" ? "absent" : "unreadable";
    }
  }

  holdsRepository(name: Name): boolean {
    return existsSync(onDisk(this.root, `${name}/.git`));
  }

  changedSince(name: Name, time: number): boolean {
    try {
      return lstatSync(onDisk(this.root, name)).ctimeMs >= time;
    } catch {
      return true;
    }
  }

  #folderKind(folder: Name): FileKind {
    let kind = this.#folders.get(folder);
    if (!kind) {
      const found = this.kindOf(folder.slice(0, -1));
      kind = found === "folder" || found === "unreadable" ? found : "absent";
      this.#folders.set(folder, kind);
    }
    return kind;
  }
}

export const unreadable = (path: string) => `${path} (it cannot be read: give yourself access to it, or ignore it)`;
