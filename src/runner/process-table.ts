import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";

/** Reads the machine's list of processes: from /proc on Linux, where `ps` may be missing, and otherwise from `ps`. */

const ps = (...args: string[]) => execFileSync("ps", args, { encoding: "utf8", maxBuffer: 2 ** 28 }).split("\n");

/** Collects what `read` returns for every other process, skipping any that has exited or cannot be read. */
function readEach<Value>(read: (pid: number) => Value[]): Value[] {
  return readdirSync("/proc")
    .map(Number)
    .flatMap((pid) => {
      try {
        return pid > 0 && pid !== process.pid ? read(pid) : [];
      } catch {
        return [];
      }
    });
}

export const linuxProcesses = (matches: (pid: number) => boolean) => readEach((pid) => (matches(pid) ? [pid] : []));

export function linuxStatusOf(pid: number) {
  const line = readFileSync(`/proc/${pid}/stat`, "latin1");
  const fields = line.slice(line.lastIndexOf(")") + 2).split(" ");
  return {
    isInit: pid === 1 || line.includes(" (systemd) "),
    parent: Number(fields[1]),
    group: Number(fields[2]),
    terminal: Number(fields[4]),
    started: Number(fields[19]),
  };
}

/** The processes whose environment holds `entry`, as `NAME=value`. */
export function processesWith(entry: string): number[] {
  if (process.platform === "linux")
    return linuxProcesses((pid) => readFileSync(`/proc/${pid}/environ`).includes(entry));
  return ps("axeww", "-o", "pid=,command=").flatMap((row) => (row.includes(entry) ? [Number.parseInt(row, 10)] : []));
}

/** The resident memory of a process group, in bytes. */
export function memoryOfGroup(group: number): number {
  const residentOf = (pid: number) => /^VmRSS:\s*(\d+)/m.exec(readFileSync(`/proc/${pid}/status`, "latin1"))?.[1];
  const kibibytes =
    process.platform === "linux"
      ? readEach((pid) => (linuxStatusOf(pid).group === group ? [residentOf(pid)] : []))
      : ps("ax", "-o", "pgid=,rss=").map((row) => new RegExp(`^\\s*${group}\\s+(\\d+)`).exec(row)?.[1]);
  return kibibytes.reduce((sum, size) => sum + Number(size ?? 0), 0) * 1024;
}
