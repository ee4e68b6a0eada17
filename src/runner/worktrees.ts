import { Repository } from "./git/repository.ts";

/** The worktree of `repository` that holds `path`. Null if the path is in another repository, or in none. */
export async function worktreeAt(repository: Repository, path: string): Promise<Repository | null> {
  const found = path === repository.root ? repository : await Repository.find(path).catch(() => null);
  return found?.commonDir === repository.commonDir ? found : null;
}
