import { execFileSync, spawn } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";

/** Every process a command starts inherits this variable, which finds those that left its process group. */
const MARKER = "WAYBILL_COMMAND";
const GRACE_MS = 2000;
/** After a command exits, how long its pipes may stay open in the hands of a background child. */
const DRAIN_MS = 250;

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has already gone.
  }
}

function markedProcesses(marker: string): number[] {
  const entry = `${MARKER}=${marker}`;
  if (process.platform !== "linux") {
    const table = execFileSync("ps", ["axeww", "-o", "pid=,command="], { encoding: "utf8", maxBuffer: 2 ** 28 });
    return table.split("\n").flatMap((row) => (row.includes(entry) ? [Number.parseInt(row, 10)] : []));
  }
  return readdirSync("/proc")
    .map(Number)
    .filter((pid) => {
      try {
        return pid > 0 && readFileSync(`/proc/${pid}/environ`).includes(entry);
      } catch {
        return false;
      }
    });
}

/** Ends whatever is left of a command, even one that an earlier runner started. */
export async function endLeftovers(marker: string): Promise<void> {
  for (let round = 0; round < 50; round++) {
    const pids = markedProcesses(marker);
    if (pids.length === 0) return;
    for (const pid of pids) for (const target of [-pid, pid]) signal(target, "SIGKILL");
    await sleep(20);
  }
}

export interface Launch {
  words: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  marker: string;
  stdin?: string;
  timeoutMs: number;
  signal: AbortSignal;
  stdout(data: Buffer): void;
  stderr(data: Buffer): void;
}

export interface Exit {
  exitCode: number | null;
  signal: string | null;
  timedOut: boolean;
}

/** Runs a program in a process group of its own. When this resolves, the group is dead. */
export async function launch(options: Launch): Promise<Exit> {
  const [program = "", ...args] = options.words;
  const child = spawn(program, args, {
    cwd: options.cwd,
    env: { ...options.env, [MARKER]: options.marker },
    detached: true,
    stdio: [options.stdin === undefined ? "ignore" : "pipe", "pipe", "pipe"],
  });
  const { pid } = child;
  if (pid === undefined) {
    const error = await new Promise<NodeJS.ErrnoException>((resolve) => child.once("error", resolve));
    options.stderr(
      Buffer.from(`${program} could not be started: ${error.code === "ENOENT" ? "not found" : error.code}\n`),
    );
    // What a shell would have answered.
    return { exitCode: error.code === "ENOENT" ? 127 : 126, signal: null, timedOut: false };
  }
  child.stdin?.on("error", () => {}).end(options.stdin);
  child.stdout?.on("data", options.stdout);
  child.stderr?.on("data", options.stderr);

  let timedOut = false;
  let stopping: NodeJS.Timeout | undefined;
  const stop = () => {
    signal(-pid, "SIGTERM");
    stopping ??= setTimeout(() => signal(-pid, "SIGKILL"), GRACE_MS);
  };
  const deadline = setTimeout(() => {
    timedOut = true;
    stop();
  }, options.timeoutMs);
  options.signal.addEventListener("abort", stop);

  const closed = new Promise((resolve) => child.once("close", resolve));
  await new Promise((resolve) => child.once("exit", resolve));
  clearTimeout(deadline);
  clearTimeout(stopping);
  options.signal.removeEventListener("abort", stop);
  const drain = setTimeout(() => {
    child.stdout?.destroy();
    child.stderr?.destroy();
  }, DRAIN_MS);
  await closed;
  clearTimeout(drain);
  signal(-pid, "SIGKILL");
  if (stopping) await endLeftovers(options.marker);
  return { exitCode: timedOut ? null : child.exitCode, signal: child.signalCode, timedOut };
}
