import type { Git } from "../git.ts";
import { bytesOf, folderOf, type Name, textOf } from "../names.ts";
import { editTree, entriesOf } from "../trees.ts";
import type { State } from "./state.ts";
import type { Survey } from "./survey.ts";

/** git folds the case of ASCII letters only. */
const folded = (name: Name) => name.replace(/[A-Z]/g, (letter) => letter.toLowerCase());

/** Gives new paths the letter case that their folders already have, as `git add` does under core.ignoreCase. */
export async function respelledTree(git: Git, { tree, attributes }: State, found: Survey): Promise<string> {
  if (!found.conversion.ignoresCase || found.untracked.size === 0) return tree;
  if (new Set(attributes.map(([folder]) => folded(folder))).size === attributes.length) return tree;

  const spellings = new Map<Name, Name>([["", ""]]);
  const respell = (name: Name): Name => {
    const folder = folderOf(name);
    if (!spellings.has(folded(folder))) spellings.set(folded(folder), respell(folder));
    return spellings.get(folded(folder)) + name.slice(folder.length);
  };
  const entries = await entriesOf(git, tree);
  for (const name of found.tracked.entries.keys()) if (entries.has(textOf(name))) respell(name);
  const moves = [...found.untracked].flatMap((name) => {
    const [spelled, entry] = [respell(name), entries.get(textOf(name))];
    if (spelled === name || !entry || entries.has(textOf(spelled))) return [];
    return [
      { name: bytesOf(name), entry: null },
      { name: bytesOf(spelled), entry },
    ];
  });
  return editTree(git, tree, moves);
}
