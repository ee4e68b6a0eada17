import { checked, PINNED, researched } from "../support/results.mjs";
import { api, dial, grant, workspace } from "./support.ts";

export const RUN = "run_self_directed_delivery_loop";
export const GET = "get_self_directed_delivery_run";
export const tree = (digit) => digit.repeat(40);
export const newKey = () => `check_${crypto.randomUUID().replaceAll("-", "")}`;

/** What a runner of protocol 2 finds in a folder. */
export const found = (folder, pinned = {}, more = {}) =>
  researched({ ...PINNED, folder, baseSource: "local", ...pinned }, { machine: "laptop", ...more });

/** A workspace with a runner's token, and ways to use it as the runner and `waybill check` do. */
export async function bench() {
  const space = await workspace();
  const token = await grant("runner", {}, space.admin);
  const runner = (path, hello = {}, serves = [path]) =>
    dial(token, { protocol: 2, machine: "laptop", path, ...hello }, serves);

  /** Starts a check on a runner of its own. `ask` waits for it. */
  async function startCheck(path = "/src/repo", hello = {}, given = {}) {
    const key = newKey();
    const own = await runner(path, { key, ...hello });
    const request = { key, goal: "Check", checkout: own.welcome.checkout, cwd: path, ...given };
    const ask = (more = {}) => api("POST", "/api/checks", { ...request, waitSeconds: 10, ...more }, token);
    return { key, own, ask, runId: (await ask({ waitSeconds: 0 })).runId };
  }

  /** A whole check. Gives its run, and the two jobs that its runner was sent. */
  async function check(result = checked(tree("a"), 0), research = found("/src/repo")) {
    const { own, ask } = await startCheck(research.pinned.folder, { machine: research.machine });
    const jobs = { research: await own.answer(research), verify: await own.answer(result) };
    const run = await ask();
    await own.close();
    return { ...run, jobs };
  }

  const start = (args = {}) => space.call(RUN, { goal: "Goal", waitSeconds: 0, ...args });
  const checkouts = async () => (await space.manage("GET", "/api/checkouts")).checkouts;
  return { ...space, token, runner, startCheck, check, start, checkouts };
}
