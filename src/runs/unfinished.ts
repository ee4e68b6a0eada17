import type { RunListing } from "../protocol/view.ts";
import { listCheckouts } from "./checkouts.ts";
import { listRuns } from "./list.ts";
import { runObject } from "./objects.ts";
import type { RunContext } from "./service.ts";

const MOST_OPEN = 20;
const MOST_RECENT = 100;

/** A folder's newest run that has not ended or, failing that, its newest run if that needs a person. */
export async function unfinishedRunIn(context: RunContext, folder: { machine: string; path: string }) {
  const { env, workspace, caller } = context;
  const isHere = (place: { machine: string | null; path: string | null }) =>
    place.machine === folder.machine && place.path === folder.path;
  const [open, recent, checkouts] = await Promise.all([
    listRuns(context, { verdict: "unfinished", limit: MOST_OPEN }),
    listRuns(context, { limit: MOST_RECENT }),
    listCheckouts(context),
  ]);
  const newest = recent.find(({ checkout }) => checkout === checkouts.find(isHere)?.name);
  const candidates: RunListing[] = [...open, ...(newest?.status === "needs_attention" ? [newest] : [])];
  for (const run of candidates) {
    const found = await runObject(env, workspace, run.runId).outline(caller);
    if ("value" in found && isHere(found.value)) return run;
  }
  return null;
}
