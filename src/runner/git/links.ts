import type { Git } from "./git.ts";
import { fieldsOf, type Name } from "./names.ts";
import { type Change, LINK_MODE, readObjects } from "./trees.ts";

/** The most symlinks to follow in one path, which is Linux's own limit. */
const MOST_LINKS = 40;

/** The changed symlinks that lead out of `tree`. What a check reads through one is not part of what is verified. */
export async function linksLeaving(git: Git, tree: string, changes: Change[]): Promise<string[]> {
  const changed = changes.filter(({ after }) => after?.mode === LINK_MODE);
  if (changed.length === 0) return [];
  const targets = await linksOf(git, tree);
  return changed.filter(({ name }) => leaves(name.toString("latin1"), targets)).map(({ path }) => path);
}

async function linksOf(git: Git, tree: string): Promise<Map<Name, Name>> {
  const entries = fieldsOf(await git.bytes(["ls-tree", "-r", "-z", "--full-tree", tree]));
  const links = entries.filter((line) => line.startsWith(LINK_MODE));
  const targets = await readObjects(
    git,
    links.map((line) => line.split(/[ \t]/)[2] as string),
  );
  return new Map(links.map((line, at) => [line.slice(line.indexOf("\t") + 1), targets[at]?.toString("latin1") ?? ""]));
}

/** Whether a path leads out of the tree. Resolves it as the OS would: ".." after a link starts from its target. */
function leaves(name: Name, targets: Map<Name, Name>): boolean {
  const [at, ahead]: [Name[], Name[]] = [[], name.split("/")];
  for (let followed = 0; ahead.length > 0 && followed <= MOST_LINKS; ) {
    const step = ahead.shift() as Name;
    if (step === "" || step === ".") continue;
    if (step === ".git" || (step === ".." && at.length === 0)) return true;
    const target = targets.get([...at, step].join("/"));
    if (target?.startsWith("/")) return true;
    if (step === "..") at.pop();
    else if (target === undefined) at.push(step);
    else {
      ahead.unshift(...target.split("/"));
      followed++;
    }
  }
  return false;
}
