import { existsSync } from "node:fs";
import { join } from "node:path";
import { listing } from "../environment/worktrees.ts";
import type { Git } from "../git/git.ts";
import type { Repository } from "../git/repository.ts";
import { SUBMODULE_MODE, type TreeEntry } from "../git/trees.ts";
import { below, foldersOf, nameOf, namesIn, textOf } from "./files.ts";

/** The part of a tree that one repository provides: the user's own, or one of its submodules. */
export interface Layer {
  /** The name of its folder. */
  prefix: string;
  /** Runs git against the user's git folder for this repository. */
  git: Git;
  commonDir: string;
  /** The tree, or a submodule's commit. */
  id: string;
  /** Its files and links, by name relative to `prefix`. */
  files: Map<string, TreeEntry>;
}

/** All that a checkout of a tree holds, with the submodules whose commits are on this machine. */
export interface Layout {
  layers: Layer[];
  files: Map<string, TreeEntry>;
  folders: Set<string>;
  submodules: Map<string, string>;
}

/** Where to look for one of the user's repositories: its worktree, and its possible git folders. */
interface Home {
  root: string;
  gitDirs: string[];
}

async function submoduleNames({ git, files }: Layer): Promise<Map<string, string>> {
  const blob = files.get(".gitmodules")?.id;
  if (!blob) return new Map();
  const { stdout } = await git.run(["config", "-z", "--blob", blob, "--get-regexp", "^submodule\\..*\\.path$"]);
  const settings = stdout.toString().matchAll(/submodule\.([^\n]*)\.path\n([^\0]*)\0/g);
  return new Map(Array.from(settings, ([, name = "", path = ""]) => [nameOf(path), name]));
}

export async function layoutOf(repository: Repository, tree: string): Promise<Layout> {
  const layout: Layout = { layers: [], files: new Map(), folders: new Set(), submodules: new Map() };

  async function add(layer: Layer, home: Home): Promise<void> {
    layout.layers.push(layer);
    const submodules = new Map<string, string>();
    for (const line of namesIn(await layer.git.bytes(["ls-tree", "-r", "-z", "--full-tree", layer.id]))) {
      const tab = line.indexOf("\t");
      const [mode = "", , id = ""] = line.slice(0, tab).split(" ");
      const [name, entry] = [line.slice(tab + 1), { mode, id }];
      if (mode === SUBMODULE_MODE) submodules.set(name, id);
      else {
        layer.files.set(name, entry);
        layout.files.set(below(layer.prefix, name), entry);
      }
    }
    const names = submodules.size > 0 ? await submoduleNames(layer) : null;
    for (const [name, id] of submodules) {
      const prefix = below(layer.prefix, name);
      layout.submodules.set(prefix, id);
      const root = join(home.root, textOf(name));
      const stored = home.gitDirs.map((gitDir) => join(gitDir, "modules", names?.get(name) ?? textOf(name)));
      const gitDirs = [join(root, ".git"), ...stored].filter((path) => existsSync(path));
      const found = await repositoryWith(id, gitDirs);
      if (found) await add({ prefix, id, files: new Map(), ...found }, { root, gitDirs: [found.commonDir, ...stored] });
    }
  }

  async function repositoryWith(commit: string, gitDirs: string[]) {
    for (const gitDir of gitDirs) {
      const git = repository.userGit.with({ env: { GIT_DIR: gitDir, GIT_WORK_TREE: repository.root } });
      if ((await git.run(["cat-file", "-e", `${commit}^{tree}`])).exitCode !== 0) continue;
      return { git, commonDir: await git.text(["rev-parse", "--path-format=absolute", "--git-common-dir"]) };
    }
    return null;
  }

  const { root, gitDir, commonDir } = repository;
  const git = repository.git.with({ env: { GIT_DIR: gitDir, GIT_WORK_TREE: root } });
  // Each worktree clones its submodules for itself, and an agent's commit may be in any of them.
  const linked = listing(join(commonDir, "worktrees")).map((name) => join(commonDir, "worktrees", name));
  const gitDirs = [...new Set([gitDir, commonDir, ...linked])];
  await add({ prefix: "", git, commonDir, id: tree, files: new Map() }, { root, gitDirs });
  layout.folders = foldersOf([...layout.files.keys(), ...Array.from(layout.submodules.keys(), (name) => `${name}/`)]);
  return layout;
}
