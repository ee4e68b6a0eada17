import { serverForAgent } from "../../local/background.ts";
import { request } from "../../local/client.ts";
import { machineName } from "../../local/files.ts";
import { clip } from "../../platform/text.ts";
import { hasEnded } from "../../protocol/view.ts";
import type { Answer } from "../agent.ts";
import { removeOlder } from "../background-check.ts";
import type { HookEvent } from "./event.ts";
import { sessionsFolder } from "./state.ts";
import { SessionFolder } from "./turn.ts";

const KEPT_MS = 30 * 24 * 3_600_000;
const TIMEOUT_MS = 5000;

/** Says which run of this folder has not ended, or else that its newest needs a person. */
async function unfinishedRun(root: string): Promise<string | undefined> {
  const target = { ...(await serverForAgent(root)), timeoutMs: TIMEOUT_MS };
  const query = { path: root, machine: machineName() };
  const { run } = await request(target, (api) => api.checkouts.unfinished.$get, { query });
  if (!run) return undefined;
  const { runId, status, stage, goal } = run;
  const state = hasEnded(status) ? "waits for a person" : `has not ended, and is in its ${stage} stage`;
  return `Run ${runId} of this folder ${state}; \`waybill show ${runId}\` has more. Its goal is ${JSON.stringify(clip(goal, 120))}.`;
}

/** Notes the base and the tree at which a session begins, and tells the agent how its work will be checked. */
export async function onStart(event: HookEvent): Promise<Answer> {
  removeOlder(sessionsFolder(), KEPT_MS);
  const folder = await SessionFolder.open(event);
  if (!folder) return {};
  const { base, defaultBranch, config } = await folder.pin();
  // A session also starts when it is resumed or compacted, which may be in the middle of a turn.
  const last = folder.read();
  if (!last?.isOpen) folder.save({ ...(await folder.newTurn(config)), ...(last && { blocks: last.blocks }) });
  const checked = `Waybill runs this repository's checks on your changes when you stop, against ${base.slice(0, 12)} of ${defaultBranch}. Its check_work tool gives the verdict sooner.`;
  return { context: [checked, await unfinishedRun(folder.repository.root)].filter(Boolean).join(" ") };
}
