import { type ChildProcess, fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { Problem } from "../platform/errors.ts";
import { packageFile } from "./home.ts";

/** How long to wait for it to connect. Another runner may have the folder, and this one then stands by. */
const READY_MS = 10_000;

/** Starts a standing runner as a child process, and restarts it if a signal kills it. */
export function superviseRunner(args: string[], env: Record<string, string>) {
  let child: ChildProcess;
  let stopped = false;
  const connected = new Promise<void>((resolve, reject) => {
    const start = () => {
      child = fork(packageFile("dist/cli/main.js"), ["runner", ...args], {
        env: { ...process.env, ...env },
        stdio: ["ignore", "ignore", "inherit", "ipc"],
      });
      child.once("message", () => resolve());
      child.once("exit", (_, signal) => {
        if (stopped) return;
        if (signal) setTimeout(start, 200);
        else
          reject(
            new Problem(
              "unavailable",
              "The runner could not start. Run `waybill doctor`; `waybill up --no-runner` goes without one.",
            ),
          );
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
