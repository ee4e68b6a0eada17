import { type ChildProcess, spawn } from "node:child_process";

/**
 * Starts a shell that kills `child` if this process dies, which no handler could do after a SIGKILL. A negative
 * `target` names its process group.
 */
export function tieToThisProcess(child: ChildProcess, target = child.pid): void {
  const watchdog = spawn("/bin/sh", ["-c", 'read _ || kill -9 "$1"', "watchdog", String(target)], {
    detached: true,
    stdio: ["pipe", "ignore", "ignore"],
  });
  child.once("exit", () => watchdog.stdin.on("error", () => {}).end("\n"));
}
