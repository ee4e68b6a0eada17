import { existsSync } from "node:fs";
import { join } from "node:path";
import { readJson, writeJson } from "../../local/files.ts";
import { stateHome } from "../../local/home.ts";
import { sha256 } from "../../platform/crypto.ts";
import { isInside, realPath, worktreesOf } from "../../runner/environment/worktrees.ts";
import type { Repository } from "../../runner/git/repository.ts";
import type { Stretch } from "./commits.ts";
import { recordedWrites } from "./writes.ts";

/** The agent session that was last seen in a folder, for `check_work` and `handover`, which are told of none. */

export interface LatestSession extends Stretch {
  /** The other worktree for whose work its last stop was blocked. */
  blockedIn?: string;
}

const fileOf = (place: string) => join(stateHome(), "hooks", "folders", `${sha256(place).slice(0, 16)}.json`);

export function noteSession({ root, commonDir }: Repository, session: LatestSession): void {
  for (const place of [root, commonDir]) writeJson(fileOf(place), session);
}

/** A worktree that no hook has seen, such as one just added, gets the repository's latest. */
export const latestSession = ({ root, commonDir }: Repository) =>
  readJson<LatestSession>(fileOf(root)) ?? readJson<LatestSession>(fileOf(commonDir));

/** The repository's other worktrees that a session has added or edited during its turn. */
export function othersEditedBy(session: Pick<Stretch, "session">, repository: Repository): string[] {
  const roots = worktreesOf(repository);
  const paths = (recordedWrites(session) ?? []).map(realPath);
  const edited = new Set(paths.flatMap((path) => roots.find((root) => isInside(root, path)) ?? []));
  return [...edited].filter((root) => root !== repository.root && existsSync(root));
}
