import { spawn } from "node:child_process";
import { existsSync, readFileSync, readlinkSync } from "node:fs";
import { uptime } from "node:os";
import { setTimeout as sleep } from "node:timers/promises";
import { setDeadline } from "./deadline.ts";
import { linuxProcesses, linuxStatusOf, memoryOfGroup, processesWith } from "./process-table.ts";

/** An environment variable that all of a command's processes inherit, used to find any that left its group. */
const MARKER = "WAYBILL_COMMAND";
const GRACE_MS = 2000;
/** How long a background child may keep a command's pipes open after the command exits. */
const DRAIN_MS = 250;
const MEMORY_POLL_MS = 250;

function signal(pid: number, name: NodeJS.Signals): void {
  try {
    process.kill(pid, name);
  } catch {
    // It has already gone.
  }
}

const markedProcesses = (marker: string) => processesWith(`${MARKER}=${marker}`);

async function endAll(find: () => number[]): Promise<void> {
  for (let round = 0; round < 50; round++) {
    const pids = find();
    if (pids.length === 0) return;
    for (const pid of pids) for (const target of [-pid, pid]) signal(target, "SIGKILL");
    await sleep(20);
  }
}

/** Ends whatever is left of the commands whose markers begin with `marker`, even if an earlier runner started them. */
export const endLeftovers = (marker: string) => endAll(() => markedProcesses(marker));

/** Whether a process with this marker is still running after a short wait, which lets an update check finish. */
export async function lingers(marker: string): Promise<boolean> {
  for (let round = 0; round < 10; round++) {
    if (markedProcesses(marker).length === 0) return false;
    await sleep(50);
  }
  return true;
}

/** A time in the form that Linux uses for process start times: hundredths of a second since a given boot. */
export interface BootTime {
  boot: string;
  ticks: number;
}

const BOOT_ID = "/proc/sys/kernel/random/boot_id";

export const now = (): BootTime => ({
  boot: existsSync(BOOT_ID) ? readFileSync(BOOT_ID, "utf8") : "",
  ticks: Math.floor(uptime() * 100),
});

/**
 * On Linux, kills daemons that cleared their environment and so lost the marker: those started since `began` whose cwd
 * is in one of `dirs`. A process with a terminal, or whose parent runs elsewhere and is not init, is spared as
 * somebody's shell or editor.
 */
export async function endStrays(dirs: string[], began: BootTime): Promise<void> {
  if (process.platform !== "linux" || began.boot !== now().boot) return;
  const isStray = (pid: number): boolean => {
    const cwd = `${readlinkSync(`/proc/${pid}/cwd`)}/`;
    if (!dirs.some((dir) => cwd.startsWith(`${dir}/`))) return false;
    const { parent, terminal, started } = linuxStatusOf(pid);
    return terminal === 0 && started >= began.ticks && (linuxStatusOf(parent).isInit || isStray(parent));
  };
  await endAll(() => linuxProcesses(isStray));
}

export interface Launch {
  words: string[];
  cwd: string;
  env: NodeJS.ProcessEnv;
  marker: string;
  stdin?: string;
  timeoutMs: number;
  /** Called a few times a second with the process group's memory use. Returning true kills it, as a timeout does. */
  isOverMemory?(bytes: number): boolean;
  signal: AbortSignal;
  stdout(data: Buffer): void;
  stderr(data: Buffer): void;
}

export interface Exit {
  /** Null if it was stopped, whatever it then exited with. */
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
    // The exit codes that a shell gives for "not found" and "cannot execute".
    return { exitCode: error.code === "ENOENT" ? 127 : 126, signal: null, timedOut: false };
  }
  child.stdin?.on("error", () => {}).end(options.stdin);

  let timedOut = false;
  let stopping: NodeJS.Timeout | undefined;
  const stop = () => {
    signal(-pid, "SIGTERM");
    stopping ??= setTimeout(() => signal(-pid, "SIGKILL"), GRACE_MS);
  };
  const faults: unknown[] = [];
  for (const stream of ["stdout", "stderr"] as const) {
    child[stream]?.on("data", (data) => {
      try {
        options[stream](data);
      } catch (error) {
        faults.push(error);
        stop();
      }
    });
  }
  const clearDeadline = setDeadline(options.timeoutMs, () => {
    timedOut = true;
    stop();
  });
  const { isOverMemory } = options;
  const watchMemory = () => {
    if (!isOverMemory?.(memoryOfGroup(pid))) return;
    timedOut = true;
    stop();
    signal(-pid, "SIGKILL");
  };
  const polling = isOverMemory && setInterval(watchMemory, MEMORY_POLL_MS);
  // After a pause, the order to stop can be read just before the news that the program has ended.
  const stopIfRunning = () => setImmediate(() => child.exitCode === null && child.signalCode === null && stop());
  options.signal.addEventListener("abort", stopIfRunning);

  const closed = new Promise((resolve) => child.once("close", resolve));
  await new Promise((resolve) => child.once("exit", resolve));
  clearDeadline();
  clearInterval(polling);
  clearTimeout(stopping);
  options.signal.removeEventListener("abort", stopIfRunning);
  const drain = setTimeout(() => {
    child.stdout?.destroy();
    child.stderr?.destroy();
  }, DRAIN_MS);
  await closed;
  clearTimeout(drain);
  signal(-pid, "SIGKILL");
  if (stopping) await endLeftovers(options.marker);
  if (faults.length > 0) throw faults[0];
  return { exitCode: stopping ? null : child.exitCode, signal: child.signalCode, timedOut };
}
