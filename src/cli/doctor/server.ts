import { request } from "../../local/client.ts";
import { findServer } from "../../local/discover.ts";
import type { Target } from "../../local/http.ts";
import type { Caller } from "../../platform/caller.ts";
import { messageOf, Problem } from "../../platform/errors.ts";
import { repositoryRoot } from "../../runner/git/git.ts";
import { checkoutServing } from "../runs/place.ts";
import { type Diagnosis, fault, faultIn, ok, warning } from "./diagnosis.ts";

const TIMEOUT_MS = 10_000;

async function examineRunner(target: Target, root: string): Promise<Diagnosis> {
  const checkout = await checkoutServing(target, root);
  if (checkout) return ok("runner", `checkout "${checkout}" serves ${root}`);
  const fix = `Run \`waybill runner\` there, or upgrade the one that runs. \`waybill check\` needs none.`;
  return fault("runner", `None serves ${root}, so an agent's runs are refused here.`, fix);
}

/** `isSetUp`: an agent's hooks and bridge start the local instance and a runner here by themselves. */
export async function examineServer(dir: string, { isSetUp }: { isSetUp: boolean }): Promise<Diagnosis[]> {
  const root = await repositoryRoot(dir).catch(() => null);
  let target: Target;
  try {
    target = { ...(await findServer("agent", root ?? dir)), timeoutMs: TIMEOUT_MS };
  } catch (error) {
    const isOnDemand = isSetUp && !process.env.WAYBILL_URL;
    return [isOnDemand ? ok("server", "not running; an agent's next session starts it") : faultIn("server", error)];
  }
  const reached = ok("server", target.url);
  let caller: Caller;
  try {
    caller = await request(target, (api) => api.whoami.$get);
  } catch (error) {
    if (error instanceof Problem && ["unauthenticated", "forbidden"].includes(error.code)) {
      return [reached, faultIn("token", error)];
    }
    return [fault("server", messageOf(error), "Check WAYBILL_URL, or unset it and run `waybill up`.")];
  }
  const { name, kind, workspace } = caller;
  const described = `"${name}", of kind ${kind}, in workspace ${workspace}`;
  const token = ["agent", "admin"].includes(kind)
    ? ok("token", described)
    : warning("token", `${described}, cannot start runs.`, "For that, set WAYBILL_TOKEN to an agent or admin token.");
  // A runner's token cannot list checkouts.
  if (!root || kind === "runner" || isSetUp) return [reached, token];
  return [reached, token, await examineRunner(target, root).catch((error) => faultIn("runner", error))];
}
