import { once } from "node:events";
import { rmSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { request } from "../local/client.ts";
import { type DedicatedOrder, type DedicatedReply, dedicatedHome, noteFileIn } from "../local/dedicated-runner.ts";
import { readJson, writeJson } from "../local/files.ts";
import { currentUrl } from "../local/instance.ts";
import { messageOf, Problem } from "../platform/errors.ts";
import { hasEnded } from "../protocol/view.ts";
import { checkoutName } from "./git/git.ts";
import { Runner } from "./runner.ts";

/** Entry point of a runner that serves a single run. It outlives the command that started it, until the run ends. */

const POLL_MS = 1000;
/** How long an idle runner waits for an unreachable server before it exits. */
const GIVE_UP_MS = 60_000;

const [order] = (await once(process, "message")) as [DedicatedOrder];
const { target, root, key } = order;
const home = dedicatedHome(order);
const url = () => currentUrl(target);
const reply = (message: DedicatedReply) => process.connected && process.send?.(message, () => {});
let runner: Runner | undefined;

/** Whether the run is over, or never began. Null if the server cannot say. */
const isOver = () =>
  request({ ...target, url: url() }, (api) => api.runner.run.$get, { query: { key } }).then(
    ({ status }) => hasEnded(status),
    (error) => (error instanceof Problem && error.status < 500 && !error.retryable ? true : null),
  );

async function leaveWhenDone(): Promise<never> {
  if (process.connected) await once(process, "disconnect");
  // Counts idle polls after the run is over, since a job may still come: a killed command's request may be in flight,
  // and an agent's worktree is removed after its run ends.
  let quietPolls = 0;
  for (let heardAt = Date.now(); ; await sleep(POLL_MS)) {
    const over = await isOver();
    const idle = runner?.leases.idle ?? true;
    if (over !== null || !idle) heardAt = Date.now();
    if (Date.now() - heardAt > GIVE_UP_MS) process.exit(1);
    quietPolls = over && idle ? quietPolls + 1 : 0;
    if (quietPolls < (runner?.leases.mayGetMore ? 3 : 1)) continue;
    await runner?.settled();
    if (runner) rmSync(home, { recursive: true, force: true });
    process.exit(0);
  }
}

void leaveWhenDone();
// If an earlier runner of this run is still working, `Runner.start` waits, so reply with that one's checkout.
const standingBy = setTimeout(() => {
  const checkout = readJson<{ checkout: string }>(noteFileIn(home))?.checkout;
  if (checkout) reply({ checkout });
}, 2 * POLL_MS);
try {
  runner = await Runner.start({
    url,
    token: target.token,
    root,
    home,
    hello: { checkout: checkoutName(root), key },
    allowAny: false,
    log() {},
    onConnected(checkout) {
      reply({ checkout });
      writeJson(noteFileIn(home), { checkout, pid: process.pid });
    },
  });
  clearTimeout(standingBy);
  await runner.serve();
} catch (error) {
  reply({ problem: { code: error instanceof Problem ? error.code : "internal", message: messageOf(error) } });
  await sleep(100);
  process.exit(1);
}
