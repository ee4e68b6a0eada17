import { connect } from "node:net";
import { join, relative } from "node:path";
import { stateHome } from "../../local/home.ts";
import { sha256 } from "../../platform/crypto.ts";
import { linkedWorktrees, realPath } from "../environment/worktrees.ts";
import type { Repository } from "../git/repository.ts";

/** Whether a runner of release 0.1.0 is using this home folder. It holds the folder by listening on this socket. */
const isHeld = (home: string) =>
  new Promise<boolean>((resolve) => {
    const probe = connect(`/tmp/waybill-${process.getuid?.()}-${sha256(home).slice(0, 20)}.sock`, () => {
      probe.destroy();
      resolve(true);
    }).on("error", () => resolve(false));
  });

/** Removes the scratch worktrees of release 0.1.0, which would otherwise stay in the user's `git worktree list`. */
export async function removeOldScratch(repository: Repository): Promise<void> {
  const runners = realPath(join(stateHome(), "runners"));
  for (const dir of linkedWorktrees(repository)) {
    if (!/^(?!\.\.\/)[^/]+\/scratch\/check-\d+$/.test(relative(runners, dir))) continue;
    if (await isHeld(join(dir, "..", ".."))) continue;
    await repository.userGit.run(["worktree", "remove", "--force", "--force", dir]);
  }
}
