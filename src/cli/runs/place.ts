import { existsSync } from "node:fs";
import { request } from "../../local/client.ts";
import { type DedicatedRunner, startDedicatedRunner } from "../../local/dedicated-runner.ts";
import { findServer, findServerAsRunner } from "../../local/discover.ts";
import { machineName } from "../../local/files.ts";
import { olderServer, type Target } from "../../local/http.ts";
import { Problem } from "../../platform/errors.ts";
import type { RunView } from "../../protocol/view.ts";

/** The checkout whose standing runner, on this machine, serves a folder. */
export async function checkoutServing(target: Target, path: string): Promise<string | null> {
  const query = { path, machine: machineName() };
  const { checkout } = await request(target, (api) => api.checkouts.locate.$get, { query }).catch((error) =>
    Promise.reject(error instanceof Problem && error.code === "not_found" ? olderServer() : error),
  );
  return checkout;
}

/** Gets a runner for a new run in `root`: the standing runner that serves the folder, or else a new dedicated one. */
export async function runnerFor(root: string, key: string): Promise<DedicatedRunner> {
  const checkout = await checkoutServing(await findServer("agent"), root);
  if (checkout) return { checkout, wasStopped: () => false, leave: async () => {} };
  const target = await findServerAsRunner(root);
  if (target) return startDedicatedRunner({ target, root, key });
  throw new Problem(
    "not_found",
    `No runner serves ${root}. Start \`waybill runner\` there, set WAYBILL_RUNNER_TOKEN, or name another --checkout.`,
  );
}

/**
 * Starts a dedicated runner to resume a run. Null if its folder is not on this machine, a standing runner serves it, or
 * no runner can be started.
 */
export async function runnerToResume({ path, machine, checkout, idempotencyKey: key }: RunView) {
  if (!path || machine !== machineName() || !existsSync(path)) return null;
  // A `waybill check` run needs the user's own environment, so it never uses the standing runner.
  const isStanding = !key.startsWith("check_") && (await checkoutServing(await findServer("agent"), path)) === checkout;
  const target = isStanding ? null : await findServerAsRunner(path);
  return target && startDedicatedRunner({ target, root: path, key });
}
