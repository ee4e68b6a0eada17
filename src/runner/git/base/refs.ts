import { Problem } from "../../../platform/errors.ts";
import type { Git } from "../git.ts";
import { commitOf } from "./history.ts";

export interface Branch {
  ref: string;
  /** `main` or `origin/main`. For a remote's HEAD, the branch that it points to. */
  name: string;
  commit: string;
}

export interface Refs {
  /** The local and remote-tracking branches. */
  branches: Branch[];
  /** The branch that is checked out, if any. */
  branch: string | null;
  head: string;
}

export const USUAL_NAMES = ["main", "master", "trunk"];

/** The first of these refs that exists. */
export const findBranch = ({ branches }: Pick<Refs, "branches">, refs: string[]) =>
  refs.map((wanted) => branches.find(({ ref }) => ref === wanted)).find(Boolean);

export async function readRefs(git: Git): Promise<Refs> {
  const format = "--format=%(refname)%00%(objectname)%00%(symref)%00%(HEAD)";
  const branches = (await git.text(["for-each-ref", format, "refs/heads", "refs/remotes"]))
    .split("\n")
    .filter(Boolean)
    .map((line) => {
      const [ref = "", commit = "", target = "", mark = ""] = line.split("\0");
      return { ref, commit, name: (target || ref).replace(/^refs\/\w+\//, ""), current: mark === "*" };
    });
  const current = branches.find((branch) => branch.current);
  const head = current?.commit ?? (await commitOf(git, "HEAD"));
  if (head) return { branches, branch: current?.name ?? null, head };
  const subject = branches.length ? "The branch that is checked out" : "The repository";
  throw new Problem("invalid", `${subject} has no commit yet. Make one, so that there is a base to compare with.`);
}
