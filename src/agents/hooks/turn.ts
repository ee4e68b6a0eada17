import { readJson, writeJson } from "../../local/files.ts";
import { sha256 } from "../../platform/crypto.ts";
import type { Config } from "../../protocol/config.ts";
import { isInside, realPath } from "../../runner/environment/worktrees.ts";
import { Repository } from "../../runner/git/repository.ts";
import { snapshot } from "../../runner/git/snapshot.ts";
import { reportMatcher } from "../../runner/reports/index.ts";
import type { Answer } from "../agent.ts";
import { type Blocks, HANDOVER_HINT, NO_BLOCKS } from "./blocks.ts";
import { commitBefore, commitsOf } from "./commits.ts";
import type { HookEvent } from "./event.ts";
import { noteSession, othersEditedBy } from "./latest-session.ts";
import { authorOf } from "./origin.ts";
import { pinnedIn } from "./pushed.ts";
import { sessionFile } from "./state.ts";
import { ANYWHERE, recordedWrites } from "./writes.ts";

/** What an agent session has done to one folder. A turn runs from a person's prompt to a stop that is let through. */
export interface Turn {
  /** The checks, whose reports are no change to the tree. */
  checks: Config["checks"];
  /** The tree before the session's first unchecked change. */
  checkedTree: string;
  /** The tree when the turn began. */
  turnTree: string;
  /** The time before the session's first unchecked change. */
  since: number;
  /** The time before it pushed a failure or a change of the rules to the base, for as long as that stands. */
  pushedSince?: number;
  /** Whether a turn has begun and not ended. One that is interrupted fires no stop. */
  isOpen: boolean;
  blocks: Blocks;
}

/** An agent session's worktree, with its turn. */
export class SessionFolder {
  readonly #file: string;

  private constructor(
    private readonly event: HookEvent,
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
    if (!last) writeJson(sessionFile(event, "began.json"), Date.now());
    return repository && new SessionFolder(event, repository);
  }

  /** The repository's other worktrees that the agent has added or edited during the turn. */
  async othersEdited(): Promise<SessionFolder[]> {
    const others = othersEditedBy(this.event, this.repository);
    return Promise.all(others.map(async (root) => new SessionFolder(this.event, await Repository.open(root))));
  }

  read = () => readJson<Turn>(this.#file);

  save(turn: Turn): void {
    writeJson(this.#file, turn);
    noteSession(this.repository, {
      ...this.stretchOf(turn),
      checkedTree: turn.checkedTree,
      author: authorOf(this.event),
    });
  }

  /** The stretch in which what the session pushed is still its change. */
  stretchOf = ({ pushedSince, since }: Turn) => ({ session: this.event.session, since: pushedSince ?? since });

  /** Whether one of the session's calls may have written here. If no hook told of any, only its transcript can say no. */
  async mayHaveWritten(): Promise<boolean> {
    const paths = recordedWrites(this.event);
    if (!paths) return !(await (await import("./transcript.ts")).showsNoCall(this.event));
    return paths.some((path) => path === ANYWHERE || isInside(this.repository.root, realPath(path)));
  }

  /** A turn for a session that is first seen now, as if it began at `tree`. */
  async newTurn(config: Pick<Config, "checks">, tree?: string): Promise<Turn> {
    const start = tree ?? (await this.tree(config));
    const { checks } = config;
    return { checks, checkedTree: start, turnTree: start, since: Date.now(), isOpen: false, blocks: NO_BLOCKS };
  }

  /** A turn whose start was not seen here. What is not committed, or was since the session began, is its change. */
  async unseenTurn(): Promise<Turn> {
    const { userGit: git } = this.repository;
    const since = readJson<number>(sessionFile(this.event, "began.json")) ?? Date.now();
    const [{ head, config }, commits] = await Promise.all([
      this.pin(),
      commitsOf(this.repository, { ...this.event, since }),
    ]);
    const start = (await commitBefore(git, commits, head)) ?? head;
    return { ...(await this.newTurn(config, await git.text(["rev-parse", `${start}^{tree}`]))), since };
  }

  tree = async (config: Pick<Config, "checks">) =>
    (await snapshot(this.repository, { isReport: reportMatcher(config) })).tree;

  /** The repository's base and configuration. With no remote, this also fixes the base before the agent can commit. */
  pin = () => pinnedIn(this.repository);
}

/** Begins a turn. What the person edited since the last one ended is not the session's change. */
export async function onPrompt(event: HookEvent): Promise<Answer> {
  // Some agents pass a block on as a prompt.
  if (String(event.payload.prompt).includes(HANDOVER_HINT)) return {};
  const folder = await SessionFolder.open(event);
  if (!folder) return {};
  const last = folder.read() ?? (await folder.newTurn((await folder.pin()).config));
  const turnTree = await folder.tree(last);
  const start = last.isOpen ? last : { ...last, checkedTree: turnTree, since: Date.now() };
  folder.save({ ...start, turnTree, isOpen: true, blocks: { ...last.blocks, promptedSince: true } });
  return {};
}
