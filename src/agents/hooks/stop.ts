import { rmSync } from "node:fs";
import { writeJson } from "../../local/files.ts";
import { amount } from "../../platform/loose-json.ts";
import type { Answer } from "../agent.ts";
import { awaitCheck, startCheck } from "../background-check.ts";
import { handoverOf } from "../handover-note.ts";
import { blockOf, noticeOf } from "../wording.ts";
import { blocksBefore, decideStop, hasNewFailure, MOST_BLOCKS } from "./blocks.ts";
import type { HookEvent } from "./event.ts";
import { takeLateVerdict } from "./late.ts";
import { pendingFile } from "./state.ts";
import { SessionFolder } from "./turn.ts";

/** A turn for a session whose start was not seen. Whatever is not committed counts as its change. */
async function turnSinceHead(folder: SessionFolder) {
  const { head, config } = await folder.pin();
  return folder.newTurn(config, await folder.repository.userGit.text(["rev-parse", `${head}^{tree}`]));
}

/** Checks what the session has changed, and either blocks the stop or tells the person the verdict. */
export async function onStop(event: HookEvent, waitSeconds: number): Promise<Answer> {
  const { status = "completed", stop_hook_active: isActive, loop_count: loops } = event.payload;
  const folder = status === "completed" && (await SessionFolder.open(event));
  if (!folder) return {};
  const { root } = folder.repository;
  const turn = folder.read() ?? (await turnSinceHead(folder));
  const tree = await folder.tree(turn);
  const before = blocksBefore(turn.blocks, { followsBlock: isActive === true || !!amount(loops) });
  // Saved first, since a hook that is cut off lets the stop through.
  const ended = { ...turn, checkedTree: tree, turnTree: tree, isOpen: false };
  folder.save({ ...ended, blocks: { ...before, inARow: [] } });
  if (tree === turn.checkedTree) return { notice: takeLateVerdict(event)?.notice };
  const handover = handoverOf(root, tree);
  if (handover) return { notice: handover.notice };

  const check = startCheck(root, tree);
  writeJson(pendingFile(event), check);
  const run = await awaitCheck(check, 1000 * waitSeconds).catch((error) => {
    rmSync(pendingFile(event), { force: true });
    throw error;
  });
  if (!run) return { notice: "Waybill is still checking this work. The verdict follows at your next prompt." };
  rmSync(pendingFile(event), { force: true });
  // The change is that of an earlier turn, which was interrupted.
  if (tree === turn.turnTree) return { notice: noticeOf(run) };

  const { concerns, blocks } = decideStop(run, before);
  if (concerns.length > 0) {
    folder.save({ ...turn, isOpen: true, blocks });
    return { block: blockOf(run, concerns) };
  }
  folder.save({ ...ended, blocks });
  const gaveUp = hasNewFailure(run) ? `Waybill, after ${MOST_BLOCKS} blocks:` : "Waybill:";
  return { notice: noticeOf(run).replace("Waybill:", gaveUp) };
}
