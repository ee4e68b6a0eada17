import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { existsSync, readdirSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { sha256 } from "../platform/crypto.ts";
import { Problem, type ProblemCode } from "../platform/errors.ts";
import { readJson } from "./files.ts";
import { packageFile, stateHome } from "./home.ts";
import type { Target } from "./http.ts";

/** Starting and stopping the runners that `check`, `run` and `resume` bring with them, one for each run. */

export interface DedicatedOrder {
  target: Target;
  root: string;
  /** The run's idempotency key. */
  key: string;
}

export type DedicatedReply = { checkout: string } | { problem: { code: ProblemCode; message: string } };

const CONNECT_MS = 30_000;

const homesOf = (token: string) => join(stateHome(), "run-runners", sha256(token).slice(0, 12));
export const dedicatedHome = ({ target, key }: DedicatedOrder) => join(homesOf(target.token), sha256(key).slice(0, 16));
export const noteFileIn = (home: string) => join(home, "connected.json");

export interface DedicatedRunner {
  checkout: string;
  /** Whether it was told to stop, as by `waybill down`. */
  wasStopped(): boolean;
  /** Detaches from the runner, which goes on until its run ends. Resolves when it has exited, or after `waitMs`. */
  leave(options: { waitMs: number }): Promise<void>;
}

/** Starts a runner with this process's environment, and starts it again if it is killed while this process waits. */
export async function startDedicatedRunner(order: DedicatedOrder): Promise<DedicatedRunner> {
  let child: ChildProcess;
  let left = false;
  const checkout = await new Promise<string>((resolve, reject) => {
    const start = () => {
      child = fork(packageFile("dist/cli/dedicated.js"), {
        cwd: "/",
        detached: true,
        execArgv: [],
        stdio: ["ignore", "ignore", "ignore", "ipc"],
      });
      child.on("error", () => {}).send(order);
      child.on("message", (reply: DedicatedReply) => {
        if ("checkout" in reply) resolve(reply.checkout);
        else reject(new Problem(reply.problem.code, reply.problem.message));
      });
      child.once("exit", (_, signal) => {
        if (signal && !left) start();
        else reject(new Problem("unavailable", "The runner stopped before it had connected. Try `waybill doctor`."));
      });
    };
    start();
    const unreached = new Problem("unavailable", `${order.target.url} cannot be reached. Is it running?`);
    setTimeout(() => reject(unreached), CONNECT_MS).unref();
  });
  return {
    checkout,
    wasStopped: () => child.exitCode === 0,
    async leave({ waitMs }) {
      left = true;
      if (child.connected) child.disconnect();
      const isRunning = child.exitCode === null && child.signalCode === null;
      if (isRunning && waitMs) await once(child, "exit", { signal: AbortSignal.timeout(waitMs) }).catch(() => {});
      child.unref();
    },
  };
}

/** Stops the runners that use this token, with their commands. Their journals stay, for `waybill resume`. */
export async function stopDedicatedRunners(token: string): Promise<void> {
  const { tryLock } = await import("./lock.ts");
  const isFree = (home: string) => {
    const lock = existsSync(home) ? tryLock(join(home, "lock")) : { release() {} };
    lock?.release();
    return !!lock;
  };
  const homes = existsSync(homesOf(token)) ? readdirSync(homesOf(token)).map((name) => join(homesOf(token), name)) : [];
  for (const home of homes.filter((home) => !isFree(home))) {
    const pid = readJson<{ pid: number }>(noteFileIn(home))?.pid;
    try {
      if (pid) process.kill(pid, "SIGTERM");
    } catch {
      // It has already gone.
    }
    for (let tries = 0; pid && tries < 100 && !isFree(home); tries++) await sleep(50);
  }
}
