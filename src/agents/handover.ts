import { writeFileSync } from "node:fs";
import { serverForChecks } from "../local/background.ts";
import { request } from "../local/client.ts";
import { parse } from "../platform/errors.ts";
import { filled, line } from "../platform/limits.ts";
import { fields, jsonIn } from "../platform/loose-json.ts";
import { clip } from "../platform/text.ts";
import { forgetRun } from "../runner/check-cache.ts";
import { contentsOf } from "../runner/environment/worktrees.ts";
import { Repository } from "../runner/git/repository.ts";
import { awaitCheck, type CheckedRun, latestCheck, startCheck } from "./background-check.ts";
import { noteHandover } from "./handover-note.ts";
import { latestSession, placeOfWork, withModelOf } from "./hooks/latest-session.ts";
import { pushOf } from "./hooks/pushed.ts";
import { noticeOf } from "./wording.ts";

/**
 * Gives the work in a folder to a person: its run ends as needing one, and the agent may stop. Work that has not been
 * checked is checked first. Gives null for the agent of an autonomous run, whose run ends when the agent exits.
 */
export async function handOver(dir: string, given: string, agent?: string): Promise<CheckedRun | null> {
  const reason = parse(filled(line), given, "reason");
  const accountFile = process.env.WAYBILL_ACCOUNT;
  if (accountFile) {
    writeFileSync(accountFile, JSON.stringify({ ...fields(jsonIn(contentsOf(accountFile))), handover: reason }));
    return null;
  }
  const here = await Repository.open(dir);
  const session = latestSession(here);
  const { repository, tree } = await placeOfWork(here);
  const { root } = repository;
  // Noted at once, so that the agent may stop even if the server fails it.
  noteHandover(root, { tree, notice: `Waybill: the agent handed over, and said ${JSON.stringify(clip(reason, 200))}` });
  const base = session ? (await pushOf(repository, session, tree))?.base : undefined;
  const latest = latestCheck(root, tree, base);
  const check = async () =>
    (await awaitCheck(startCheck(root, tree, base, withModelOf(session, agent)), Infinity)) as CheckedRun;
  let checked = (latest && (await awaitCheck(latest, Infinity).catch(() => null))) ?? (await check());
  if (session && checked.createdAt < session.since) {
    // That run is of other work with the same files, and keeps its verdict.
    forgetRun(repository, checked.runId);
    checked = await check();
  }
  const { runId, url } = checked;
  const target = await serverForChecks(root);
  const run = await request(target, (api) => api.checks[":id"].handover.$post, {
    param: { id: runId },
    json: { reason },
  });
  forgetRun(repository, runId);
  noteHandover(root, { tree, notice: noticeOf({ ...run, url }) });
  return { ...run, url };
}
