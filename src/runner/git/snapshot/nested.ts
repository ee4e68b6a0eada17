import { isUtf8 } from "node:buffer";
import { join } from "node:path";
import { type Git, GitFailure } from "../git.ts";
import { STRICT_STAT, setEntries, withTemporaryIndex } from "../index-file.ts";
import { bytesOf, type Name, textOf } from "../names.ts";
import { SUBMODULE_MODE } from "../trees.ts";
import { Disk } from "./disk.ts";
import { Listing } from "./listing.ts";

/** Repositories inside the worktree. A tree holds only the commit that each has checked out. */

const AT_ONCE = 8;

/** Runs git in the nested repository at `name`, never in the one around it. `outer` must be the user's own git. */
export const gitInside = (outer: Git, name: Name) =>
  outer.with({ dir: join(outer.dir, textOf(name)), env: { GIT_DIR: ".git", GIT_WORK_TREE: "." }, config: STRICT_STAT });

/** Whether git can be started in this folder. Node passes arguments as text, so the name must be valid UTF-8. */
export const isEnterable = (name: Name) => isUtf8(bytesOf(name));
export const notEnterable = (name: Name) => `${textOf(name)} (a repository whose name is not UTF-8: rename it)`;

/** Lists those of these repositories, and of the ones nested in them, that have uncommitted work, with the reason. */
export async function dirtyRepositories(outer: Git, names: Name[]): Promise<string[]> {
  const found: string[] = [];
  for (let at = 0; at < names.length; at += AT_ONCE) {
    found.push(...(await Promise.all(names.slice(at, at + AT_ONCE).map((name) => inspect(outer, name)))).flat());
  }
  return found;
}

async function inspect(outer: Git, name: Name): Promise<string[]> {
  if (!isEnterable(name)) return [notEnterable(name)];
  const [git, path] = [gitInside(outer, name), textOf(name)];
  try {
    // Runs `git status` at each level, since a submodule's own settings could hide the submodules below it.
    const status = [
      "status",
      "--porcelain",
      "-z",
      "--no-renames",
      "--untracked-files=normal",
      "--ignore-submodules=dirty",
    ];
    const [shown, listing] = await Promise.all([git.list(status), Listing.read(git)]);
    const disk = new Disk(git.dir);
    const first = shown[0]?.slice(3) ?? (await hiddenEdits(git, listing, disk))[0];
    if (first)
      return [`${path} (a repository with uncommitted changes, such as ${first}: commit or discard them there)`];
    const inner = [...listing.entries].filter(([at, { mode }]) => mode === SUBMODULE_MODE && disk.holdsRepository(at));
    const below = await dirtyRepositories(
      git,
      inner.map(([at]) => at),
    );
    return below.map((line) => `${path}/${line}`);
  } catch (error) {
    if (!(error instanceof GitFailure)) throw error;
    return [`${path} (a repository that git cannot read: run \`git status\` there, and mend what it reports)`];
  }
}

/** Edits that assume-unchanged or skip-worktree keep from `git status`. */
async function hiddenEdits(git: Git, listing: Listing, disk: Disk): Promise<string[]> {
  const flagged = [...listing.entries]
    .filter(([name, entry]) => (entry.sparse ? disk.kindOf(name) !== "absent" : entry.assumedUnchanged))
    .map(([name, { mode, id }]) => `${mode} ${id}\t${name}`);
  if (flagged.length === 0) return [];
  return withTemporaryIndex(git, async (indexed) => {
    await setEntries(indexed, flagged);
    return indexed.list(["ls-files", "--modified", "-z"]);
  });
}
