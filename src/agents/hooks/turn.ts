import { readJson, writeJson } from "../../local/files.ts";
import { sha256 } from "../../platform/crypto.ts";
import type { Config } from "../../protocol/config.ts";
import { Repository } from "../../runner/git/repository.ts";
import { snapshot } from "../../runner/git/snapshot.ts";
import { reportMatcher } from "../../runner/reports/index.ts";
import type { Answer } from "../agent.ts";
import { type Blocks, HANDOVER_HINT, NO_BLOCKS } from "./blocks.ts";
import type { HookEvent } from "./event.ts";
import { sessionFile } from "./state.ts";

/** What an agent session has done to one folder. A turn runs from a person's prompt to a stop that is let through. */
export interface Turn {
  /** The checks, whose reports are no change to the tree. */
  checks: Config["checks"];
  /** The tree before the session's first unchecked change. */
  checkedTree: string;
  /** The tree when the turn began. */
  turnTree: string;
  /** Whether a turn has begun and not ended. One that is interrupted fires no stop. */
  isOpen: boolean;
  blocks: Blocks;
}

/** An agent session's worktree, with its turn. */
export class SessionFolder {
  readonly #file: string;

  private constructor(
    event: HookEvent,
    readonly repository: Repository,
  ) {
    this.#file = sessionFile(event, `turn-${sha256(repository.root).slice(0, 16)}.json`);
  }

  /** The worktree that the agent is in or, if it has left all repositories, was last in. Null if there is none. */
  static async open(event: HookEvent): Promise<SessionFolder | null> {
    const file = sessionFile(event, "folder.json");
    const last = readJson<string>(file);
    const repository = await Repository.open(event.cwd).catch(() => (last ? Repository.open(last) : null));
    if (repository && repository.root !== last) writeJson(file, repository.root);
    return repository && new SessionFolder(event, repository);
  }

  read = () => readJson<Turn>(this.#file);

  save = (turn: Turn) => writeJson(this.#file, turn);

  /** A turn for a session that is first seen now, as if it began at `tree`. */
  async newTurn(config: Pick<Config, "checks">, tree?: string): Promise<Turn> {
    const start = tree ?? (await this.tree(config));
    return { checks: config.checks, checkedTree: start, turnTree: start, isOpen: false, blocks: NO_BLOCKS };
  }

  tree = async (config: Pick<Config, "checks">) =>
    (await snapshot(this.repository, { isReport: reportMatcher(config) })).tree;

  /** The repository's base and configuration. With no remote, this also fixes the base before the agent can commit. */
  async pin() {
    const [{ pin }, { clearedByChecks }] = await Promise.all([
      import("../../runner/git/base.ts"),
      import("../../runner/check-cache.ts"),
    ]);
    return (await pin(this.repository, { cleared: clearedByChecks(this.repository) })).pinned;
  }
}

/** Begins a turn. What the person edited since the last one ended is not the session's change. */
export async function onPrompt(event: HookEvent): Promise<Answer> {
  // Some agents pass a block on as a prompt.
  if (String(event.payload.prompt).includes(HANDOVER_HINT)) return {};
  const folder = await SessionFolder.open(event);
  if (!folder) return {};
  const last = folder.read() ?? (await folder.newTurn((await folder.pin()).config));
  const turnTree = await folder.tree(last);
  const checkedTree = last.isOpen ? last.checkedTree : turnTree;
  folder.save({ ...last, checkedTree, turnTree, isOpen: true, blocks: { ...last.blocks, promptedSince: true } });
  return {};
}
