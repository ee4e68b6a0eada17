import { spawn } from "node:child_process";
import { closeSync, openSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Problem } from "../platform/errors.ts";
import { askBeacon } from "./beacon.ts";
import { stopDedicatedRunners } from "./dedicated-runner.ts";
import { findServer, findServerAsRunner, runningInstance } from "./discover.ts";
import { packageFile } from "./home.ts";
import type { Target } from "./http.ts";
import { defaultData, knownInstances, openData, readCredentials } from "./instance.ts";

/** The local instance as a background process, and stopping any local instance. */

const DEFAULT_PORT = "8787";
const START_MS = 60_000;
const STOP_MS = 15_000;

const noteOf = (data: string) => knownInstances().find((instance) => instance.data === data);

/** Resolves once an instance runs on the default data folder, whoever started it. */
export async function startInBackground(): Promise<void> {
  const { tryLock, waitForLock } = await import("./lock.ts");
  const { data } = openData(defaultData());
  const turn = await waitForLock(join(data, "start.lock"));
  try {
    const deadline = Date.now() + START_MS;
    let exited = false;
    const logFile = join(data, "server.log");
    for (let started = false; !(await askBeacon(data)); await sleep(25)) {
      if (exited || Date.now() > deadline) {
        const log = started ? readFileSync(logFile, "utf8").trim().slice(-1000) : `Another process holds ${data}.`;
        throw new Problem("unavailable", `The local instance did not start. Try \`waybill up\`.\n${log}`);
      }
      // An instance that is starting or stopping holds the folder's lock but has no beacon, so wait for it.
      const free = started ? null : tryLock(join(data, "lock"));
      if (!free) continue;
      free.release();
      // Agents are configured with its address, so it keeps its port if it can.
      const port = new URL(noteOf(data)?.url ?? "http://localhost").port || DEFAULT_PORT;
      const args = [packageFile("dist/cli/main.js"), "up", "--background", "--no-runner", "--port", port];
      const log = openSync(logFile, "w", 0o600);
      const env = { ...process.env, NODE_OPTIONS: undefined };
      spawn(process.execPath, args, { cwd: data, env, detached: true, stdio: ["ignore", log, log] })
        .once("exit", () => {
          exited = true;
        })
        .unref();
      closeSync(log);
      started = true;
    }
  } finally {
    turn.release();
  }
}

/** The server for a check in `root`, with a runner's token. The local instance is started if there is none. */
export async function serverForChecks(root: string): Promise<Target> {
  const running = await findServerAsRunner(root);
  if (running) return running;
  if (!process.env.WAYBILL_URL) await startInBackground();
  const started = await findServerAsRunner(root);
  if (started) return started;
  throw new Problem(
    "unauthenticated",
    "WAYBILL_URL is set, so set WAYBILL_RUNNER_TOKEN to a token of kind runner, or unset it to check on this machine.",
  );
}

/** The server for an agent in `dir`, with an agent's token. The local instance is started if there is none. */
export async function serverForAgent(dir: string): Promise<Target> {
  if (!process.env.WAYBILL_URL && !(await runningInstance(dir))) await startInBackground();
  return findServer("agent", dir);
}

async function stopServer(data: string): Promise<void> {
  const beacon = await askBeacon(data);
  if (!beacon) return;
  if (!beacon.pid) throw new Problem("conflict", "An older Waybill is running. Stop it with Ctrl-C in its terminal.");
  process.kill(beacon.pid, "SIGTERM");
  const { waitForLock } = await import("./lock.ts");
  const lock = await waitForLock(join(data, "lock"), AbortSignal.timeout(STOP_MS)).catch(() => {
    throw new Problem("unavailable", `Waybill, process ${beacon.pid}, was told to stop and is still running.`);
  });
  lock.release();
}

export async function stopInstance(data: string): Promise<void> {
  await stopServer(data);
  const token = readCredentials(data)?.runnerToken;
  if (token) await stopDedicatedRunners(token);
}

/** Stops a background instance, to make way for `waybill up`. Its runners stay, and connect to the new instance. */
export async function stopBackgroundInstance(data: string): Promise<void> {
  if (noteOf(data)?.background) await stopServer(data);
}
