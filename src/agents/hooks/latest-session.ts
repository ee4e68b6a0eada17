import { existsSync } from "node:fs";
import { join } from "node:path";
import { readJson, writeJson } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import { sha256 } from "../../platform/crypto.ts";
import type { Origin } from "../../protocol/calls/record.ts";
import { isInside, realPath, worktreesOf } from "../../runner/environment/worktrees.ts";
import { Repository } from "../../runner/git/repository.ts";
import type { Stretch } from "./commits.ts";
import { type Author, originOf } from "./origin.ts";
import { recordedWrites } from "./writes.ts";

/** The agent session that was last seen in a folder, for `check_work` and `handover`, which are told of none. */

export interface LatestSession extends Stretch {
  /** The folder's tree before the session's first unchecked change. */
  checkedTree: string;
  author?: Author;
}

const fileOf = (place: string) => join(stateHome(), "hooks", "folders", `${sha256(place).slice(0, 16)}.json`);

export function noteSession({ root, commonDir }: Repository, session: LatestSession): void {
  for (const place of [root, commonDir]) writeJson(fileOf(place), session);
}

/** A worktree that no hook has seen, such as one just added, gets the repository's latest. */
export const latestSession = ({ root, commonDir }: Pick<Repository, "root" | "commonDir">) =>
  readJson<LatestSession>(fileOf(root)) ?? readJson<LatestSession>(fileOf(commonDir));

/** An agent, with the model of the latest session if that session is its own. */
export const withModelOf = (session: LatestSession | null | undefined, agent = session?.author?.agent): Origin =>
  session?.author && session.author.agent === agent ? originOf(session.author) : { agent };

/** The repository's other worktrees that a session has added or edited during its turn. */
export function othersEditedBy(session: Pick<Stretch, "session">, repository: Repository): string[] {
  const roots = worktreesOf(repository);
  const paths = (recordedWrites(session) ?? []).map(realPath);
  const edited = new Set(paths.flatMap((path) => roots.find((root) => isInside(root, path)) ?? []));
  return [...edited].filter((root) => root !== repository.root && existsSync(root));
}

/** The worktree that holds the latest session's work, and its tree: this one, unless only another has changed. */
export async function placeOfWork(here: Repository): Promise<{ repository: Repository; tree: string }> {
  const [{ currentTree }, session] = [await import("../../runner/check-cache.ts"), latestSession(here)];
  const tree = await currentTree(here);
  const [other] = session?.checkedTree === tree ? othersEditedBy(session, here) : [];
  if (!other) return { repository: here, tree };
  const repository = await Repository.open(other);
  return { repository, tree: await currentTree(repository) };
}
