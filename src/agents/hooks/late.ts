import { renameSync, rmSync } from "node:fs";
import { readJson } from "../../local/files.ts";
import { messageOf } from "../../platform/errors.ts";
import type { Answer } from "../agent.ts";
import { type BackgroundCheck, resultOf } from "../background-check.ts";
import { noticeOf, reportOf } from "../wording.ts";
import type { HookEvent } from "./event.ts";
import { pendingFile } from "./state.ts";

function describe(check: BackgroundCheck): Answer | null {
  try {
    const run = resultOf(check);
    const when = "of the work as it was at the last stop";
    return (
      run && {
        context: `Waybill's check ${when} has ended.\n${reportOf(run)}`,
        notice: noticeOf(run).replace("Waybill:", `Waybill, ${when}:`),
      }
    );
  } catch (error) {
    return { notice: `Waybill could not check the work at the last stop: ${messageOf(error).split("\n")[0]}` };
  }
}

/** The verdict of a check that outlasted its stop, once it has one. Of hooks that run at once, only one gets it. */
export function takeLateVerdict(event: HookEvent): Answer | null {
  const file = pendingFile(event);
  try {
    const check = readJson<BackgroundCheck>(file);
    const answer = check && describe(check);
    if (!answer) return null;
    renameSync(file, `${file}.${process.pid}`);
    rmSync(`${file}.${process.pid}`);
    return answer;
  } catch {
    return null;
  }
}
