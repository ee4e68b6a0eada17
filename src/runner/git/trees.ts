import type { TreeFiles } from "../tree-files.ts";
import type { Git } from "./git.ts";
import { setEntries, withTemporaryIndex } from "./index-file.ts";
import { bytesOf, fieldsOf } from "./names.ts";

/** Reading, comparing and editing git trees. */

export interface TreeEntry {
  mode: string;
  id: string;
}

export const SUBMODULE_MODE = "160000";
export const LINK_MODE = "120000";

export interface Change {
  path: string;
  /** The path as git has it, which need not be UTF-8. */
  name: Buffer;
  before: TreeEntry | null;
  after: TreeEntry | null;
}

export async function changesBetween(git: Git, from: string, to: string): Promise<Change[]> {
  if (from === to) return [];
  const args = ["diff-tree", "-r", "-z", "--no-renames", "--ignore-submodules=none", from, to];
  const fields = fieldsOf(await git.bytes(args));
  const entry = (mode = "", id = "") => (Number(mode) ? { mode, id } : null);
  return Array.from({ length: fields.length / 2 }, (_, at) => {
    const [modeBefore, modeAfter, idBefore, idAfter] = (fields[2 * at] as string).slice(1).split(" ");
    const name = bytesOf(fields[2 * at + 1] as string);
    return { path: name.toString(), name, before: entry(modeBefore, idBefore), after: entry(modeAfter, idAfter) };
  });
}

/** Every file, link and submodule of a tree, by path. */
export async function entriesOf(git: Git, tree: string): Promise<Map<string, TreeEntry>> {
  const lines = await git.list(["ls-tree", "-r", "-z", "--full-tree", tree]);
  return new Map(
    lines.map((line) => {
      const tab = line.indexOf("\t");
      const [mode = "", , id = ""] = line.slice(0, tab).split(" ");
      return [line.slice(tab + 1), { mode, id }];
    }),
  );
}

/** The contents of objects, in order. Null for one that is missing. */
export async function readObjects(git: Git, names: string[]): Promise<(Buffer | null)[]> {
  if (names.length === 0) return [];
  const answer = await git.bytes(["cat-file", "--batch"], { input: `${names.join("\n")}\n` });
  let at = 0;
  return names.map(() => {
    const end = answer.indexOf("\n", at);
    const size = Number(answer.toString("latin1", at, end).split(" ").at(-1));
    at = end + 1;
    if (Number.isNaN(size)) return null;
    at += size + 1;
    return answer.subarray(end + 1, at - 1);
  });
}

export async function filesOf(git: Git, tree: string): Promise<TreeFiles> {
  const entries = await entriesOf(git, tree);
  for (const [path, { mode }] of entries) if (mode === SUBMODULE_MODE) entries.delete(path);
  return {
    paths: [...entries.keys()],
    has: (path) => entries.has(path),
    async read(paths) {
      const wanted = paths.filter((path) => entries.has(path));
      const ids = wanted.map((path) => (entries.get(path) as TreeEntry).id);
      const contents = await readObjects(git, ids);
      return new Map(wanted.flatMap((path, at) => (contents[at] ? [[path, contents[at]]] : [])));
    },
  };
}

export const writeBlob = (git: Git, contents: Buffer) =>
  git.text(["hash-object", "-w", "--no-filters", "--stdin"], { input: contents });

/** `tree` with these paths set, or removed where the entry is null. A file takes the place of a folder, and the reverse. */
export async function editTree(git: Git, tree: string, edits: { name: Buffer; entry: TreeEntry | null }[]) {
  if (edits.length === 0) return tree;
  return withTemporaryIndex(git, async (indexed) => {
    await indexed.bytes(["read-tree", tree]);
    const lines = edits
      .toSorted((a, b) => Number(!!a.entry) - Number(!!b.entry))
      .map(
        ({ name, entry }) => `${entry?.mode ?? 0} ${entry?.id ?? "0".repeat(tree.length)}\t${name.toString("latin1")}`,
      );
    await setEntries(indexed, lines);
    return indexed.text(["write-tree"]);
  });
}

/** The files in which `to` has a merge's conflict markers, and `from` does not. */
export async function newConflicts(git: Git, from: string, to: string): Promise<string[]> {
  const paths = await git.list(["diff-tree", "-r", "-z", "--name-only", "--diff-filter=AM", "-G^<{7} ", from, to]);
  const marked = async (tree: string) =>
    (
      await readObjects(
        git,
        paths.map((path) => `${tree}:${path}`),
      )
    ).map((bytes) => /^<{7} .*^={7}\r?$.*^>{7} /ms.test(`${bytes}`));
  const [before, after] = paths.length > 0 ? await Promise.all([marked(from), marked(to)]) : [[], []];
  return paths.filter((_, at) => after[at] && !before[at]);
}
