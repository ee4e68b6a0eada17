import { realpathSync } from "node:fs";
import { join } from "node:path";
import { lightBeacon } from "../local/beacon.ts";
import { stateHome } from "../local/home.ts";
import { sha256 } from "../platform/crypto.ts";
import { Runner, type RunnerOptions } from "./runner.ts";

/** Serves every worktree of one repository until it is told to stop, or turned away. */
export async function serveRepository(options: Omit<RunnerOptions, "home">): Promise<never> {
  const { root, token, hello } = options;
  // The token identifies the server here, since its address may change.
  const home = join(stateHome(), "runners", `${hello.checkout}-${sha256(`${root}\n${token}`).slice(0, 12)}`);
  const runner = await Runner.start({ ...options, home });
  await lightBeacon(realpathSync(home));
  // If the parent `waybill up` is killed, exit once running commands finish, so the next runner has their results.
  process.on("disconnect", () => runner.leases.close({ kill: false }).then(() => process.exit(0)));
  if (process.send && !process.connected) process.exit(0);
  return runner.serve();
}
