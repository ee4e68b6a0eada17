import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Problem } from "../platform/errors.ts";
import { packageFile } from "./home.ts";

/** How long to wait for it to connect. Another runner may have the folder, and this one then stands by. */
const READY_MS = 10_000;

const RESTART_MS = { first: 200, longest: 10_000 };
/** The exit code of a runner that the server has turned away. */
const REFUSED = 2;

/** Starts a standing runner as a child process, and starts it again whenever it dies, unless it was turned away. */
export function superviseRunner(args: string[], env: Record<string, string>) {
  let child: ChildProcess;
  let stopped = false;
  let hasConnected = false;
  let waitMs = RESTART_MS.first;
  const connected = new Promise<void>((resolve, reject) => {
    const start = () => {
      child = fork(packageFile("dist/cli/main.js"), ["runner", ...args], {
        env: { ...process.env, ...env },
        stdio: ["ignore", "ignore", "inherit", "ipc"],
      });
      child.once("message", () => {
        hasConnected = true;
        resolve();
      });
      const startedAt = Date.now();
      child.once("exit", (code, signal) => {
        if (stopped) return;
        if (signal || (hasConnected && code !== REFUSED)) {
          waitMs = signal || Date.now() - startedAt > RESTART_MS.longest ? RESTART_MS.first : 2 * waitMs;
          console.error(`The runner stopped (${signal ?? `exit code ${code}`}), and is started again.`);
          setTimeout(() => stopped || start(), Math.min(waitMs, RESTART_MS.longest));
        } else if (hasConnected) {
          console.error("The runner was turned away, so runs here now wait for one. Start Waybill again.");
        } else {
          const advice = "Run `waybill doctor`; `waybill up --no-runner` goes without one.";
          reject(new Problem("unavailable", `The runner could not start. ${advice}`));
        }
      });
    };
    start();
  });
  const stop = () => {
    stopped = true;
    return child.kill() && once(child, "exit");
  };
  return { ready: Promise.race([connected, sleep(READY_MS, undefined, { ref: false })]), stop };
}
