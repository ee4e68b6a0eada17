import { type Git, GitFailure } from "../git.ts";
import { setEntries, withTemporaryIndex } from "../index-file.ts";
import { fieldsOf, type Name, textOf } from "../names.ts";
import type { Repository } from "../repository.ts";
import { writeBlob } from "../trees.ts";
import { unreadable } from "./disk.ts";
import { gitInside, isEnterable, notEnterable } from "./nested.ts";

export interface Untracked {
  /** Files, links, and nested repositories with a commit. */
  names: Name[];
  flattened: string[];
  leftOut: string[];
}

/** What `git add -A` would add. Where that would fail on a repository without a commit, its files are listed. */
export async function untrackedIn(repository: Repository, isReport?: (path: string) => boolean): Promise<Untracked> {
  const found: Untracked = { names: [], flattened: [], leftOut: [] };

  async function collect(git: Git, selection: string[]): Promise<void> {
    const args = ["ls-files", "--others", "--exclude-standard", "-z", ...selection];
    const { exitCode, stdout, stderr } = await git.with({ env: { LC_ALL: "C" } }).run(args);
    if (exitCode !== 0) throw new GitFailure(args, stderr);
    for (const [, path = ""] of stderr.matchAll(/could not open directory '(.*?)\/?': (?!No such|Not a dir)/gs)) {
      found.leftOut.push(unreadable(path));
    }
    for (const name of new Set(fieldsOf(stdout))) {
      if (name.endsWith("/")) await collectRepository(name.slice(0, -1));
      else if (!isReport?.(textOf(name))) found.names.push(name);
    }
  }

  async function collectRepository(name: Name): Promise<unknown> {
    if (!isEnterable(name)) return found.leftOut.push(notEnterable(name));
    const { exitCode } = await gitInside(repository.userGit, name).run(["rev-parse", "--quiet", "--verify", "HEAD"]);
    if (exitCode === 0) return found.names.push(name);
    const before = found.names.length;
    await withTemporaryIndex(repository.git, async (indexed) => {
      // git treats a nested repository as a plain folder once the index has a path inside it.
      const placeholder = `${name}/${crypto.randomUUID()}`;
      await setEntries(indexed, [`100644 ${await writeBlob(indexed, Buffer.alloc(0))}\t${placeholder}`]);
      await collect(indexed.with({ env: { GIT_LITERAL_PATHSPECS: "1" } }), ["--", `${textOf(name)}/`]);
    });
    return found.names.length > before && found.flattened.push(textOf(name));
  }

  // Only --killed lists a repository that has taken the place of a tracked file.
  await collect(repository.git, ["--killed"]);
  found.flattened.sort();
  return found;
}
