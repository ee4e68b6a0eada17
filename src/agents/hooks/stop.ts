import { rmSync } from "node:fs";
import { writeJson } from "../../local/files.ts";
import { amount } from "../../platform/loose-json.ts";
import type { Answer } from "../agent.ts";
import { awaitCheck, startCheck } from "../background-check.ts";
import { handoverOf } from "../handover-note.ts";
import { blockOf, noticeOf } from "../wording.ts";
import { blocksBefore, decideStop, hasNewFailure, MOST_BLOCKS } from "./blocks.ts";
import { branchesLeftWith, commitsOf } from "./commits.ts";
import type { HookEvent } from "./event.ts";
import { takeLateVerdict } from "./late.ts";
import { authorOf, originOf } from "./origin.ts";
import { pushOf } from "./pushed.ts";
import { pendingFile } from "./state.ts";
import { SessionFolder, type Turn } from "./turn.ts";
import { forgetWrites } from "./writes.ts";

/** One worktree as a stop finds it. */
interface Work {
  folder: SessionFolder;
  turn: Turn;
  tree: string;
  /** The commits that were made in it during the turn. */
  commits: string[];
}

async function workIn({ session }: HookEvent, folder: SessionFolder): Promise<Work> {
  const turn = folder.read() ?? (await folder.unseenTurn());
  const [tree, commits] = await Promise.all([
    folder.tree(turn),
    commitsOf(folder.repository, { session, since: turn.since }),
  ]);
  return { folder, turn, tree, commits };
}

const endOf = ({ turn, tree }: Work): Turn => ({
  ...turn,
  checkedTree: tree,
  turnTree: tree,
  since: Date.now(),
  isOpen: false,
  blocks: { ...turn.blocks, inARow: [], promptedSince: false },
});

/** The check's run, or null if it outlasts the wait. */
async function check(event: HookEvent, { folder, tree }: Work, base: string | undefined, waitSeconds: number) {
  const started = startCheck(folder.repository.root, tree, base, originOf(authorOf(event)));
  writeJson(pendingFile(event), started);
  const run = await awaitCheck(started, 1000 * waitSeconds).catch((error) => {
    rmSync(pendingFile(event), { force: true });
    throw error;
  });
  if (run) rmSync(pendingFile(event), { force: true });
  return run;
}

/** Whether this turn wrote anything. It may only have pulled or switched, or the change may be another's. */
const hasWritten = async ({ folder, turn, tree, commits }: Work) =>
  tree !== turn.turnTree &&
  (commits.length > 0 || tree !== (await folder.repository.userGit.text(["rev-parse", "HEAD^{tree}"]))) &&
  (await folder.mayHaveWritten());

async function answerFor(event: HookEvent, work: Work, waitSeconds: number): Promise<Answer> {
  const { folder, turn, tree } = work;
  const handover = handoverOf(folder.repository.root, tree, turn.since);
  if (handover) return { notice: handover.notice };
  const pushed = await pushOf(folder.repository, folder.stretchOf(turn), tree);
  const run = await check(event, work, pushed?.base, waitSeconds).catch((error) => {
    // The change stays unchecked, so the next stop tries again.
    folder.save({ ...turn, isOpen: true, blocks: endOf(work).blocks });
    throw error;
  });
  if (!run) return { notice: "Waybill is still checking this work. The verdict follows at your next prompt." };
  const { causes, acceptedBy } = run.verification;
  const stands = hasNewFailure(run) || (!acceptedBy && causes.some(({ code }) => code === "config_changed"));
  const pushedSince = pushed && (stands || !pushed.base) ? (turn.pushedSince ?? turn.since) : undefined;
  if (pushed?.isShared || !(await hasWritten(work))) {
    folder.save({ ...endOf(work), pushedSince });
    const whose = pushed?.isShared ? "This covers commits that were pulled, too." : "This turn wrote none of it.";
    return { notice: noticeOf(run, whose, pushed?.caveat) };
  }

  const { stop_hook_active: isActive, loop_count: loops } = event.payload;
  const before = blocksBefore(turn.blocks, { followsBlock: isActive === true || !!amount(loops) });
  const { concerns, blocks } = decideStop(run, before);
  if (concerns.length > 0) {
    folder.save({ ...turn, pushedSince, isOpen: true, blocks });
    return { block: blockOf(run, concerns) };
  }
  folder.save({ ...endOf(work), pushedSince, blocks });
  const gaveUp = hasNewFailure(run) ? `Waybill, after ${MOST_BLOCKS} blocks:` : "Waybill:";
  return { notice: noticeOf(run, pushed?.caveat).replace("Waybill:", gaveUp) };
}

/** Checks what the session has changed, and either blocks the stop or tells the person the verdict. */
export async function onStop(event: HookEvent, waitSeconds: number): Promise<Answer> {
  const { status = "completed" } = event.payload;
  const own = status === "completed" && (await SessionFolder.open(event));
  if (!own) return {};
  const found = await Promise.all([own, ...(await own.othersEdited())].map((folder) => workIn(event, folder)));
  const ownWork = found[0] as Work;
  // Saved first, since a hook that is cut off lets the stop through.
  for (const work of found) work.folder.save(endOf(work));
  const [work, ...others] = found.filter(({ turn, tree }) => tree !== turn.checkedTree);
  const { block, notice } = work
    ? await answerFor(event, work, waitSeconds)
    : { block: undefined, notice: takeLateVerdict(event)?.notice };
  const place = work && work.folder !== own ? `In ${work.folder.repository.root}: ` : "";
  if (block) {
    for (const { folder, turn } of others) folder.save(turn);
    return { block: place + block };
  }
  forgetWrites(event);
  const branches = await branchesLeftWith(own.repository.userGit, ownWork.commits);
  // If the session pushed them, they are still its change when it pulls them back.
  if (branches.length > 0) own.save({ ...(own.read() as Turn), pushedSince: own.stretchOf(ownWork.turn).since });
  const unchecked = [
    ...others.map(({ folder }) => folder.repository.root),
    ...branches.map((name) => `branch ${name}`),
  ];
  const warning = unchecked.length > 0 && `Waybill did not check the changes in ${unchecked.join(" or ")}.`;
  return { notice: [notice && place + notice, warning].filter(Boolean).join(" ") };
}
