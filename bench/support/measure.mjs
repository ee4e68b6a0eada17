import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { promisify } from "node:util";

/** By nearest rank. Null without samples. */
export const quantile = (samples, share) =>
  samples.toSorted((a, b) => a - b)[Math.ceil(share * samples.length) - 1] ?? null;
export const median = (samples) => quantile(samples, 0.5);
export const p99 = (samples) => quantile(samples, 0.99);

/** How many milliseconds `work` takes. */
export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}

/**
 * Runs every contender once a round, with a different one first each time, so that a machine's drift falls on all alike.
 * A contender gives its own sample, which leaves its preparation out. Gives each contender's samples, in order.
 */
export async function interleaved(contenders, { rounds, warmUp = 0 }) {
  const samples = contenders.map(() => []);
  for (let round = 0; round < warmUp + rounds; round++) {
    for (let turn = 0; turn < contenders.length; turn++) {
      const at = (round + turn) % contenders.length;
      const sample = await contenders[at](round);
      if (round >= warmUp) samples[at].push(sample);
    }
  }
  return samples;
}

/** Runs the CLI to its end, and gives its output and its peak resident memory in bytes. */
export async function withPeakMemory(sandbox, args, env) {
  const file = sandbox.path("peak-memory");
  const probe = sandbox.write(
    "peak-memory.cjs",
    `process.on("exit", () => require("fs").writeFileSync(${JSON.stringify(file)}, String(process.resourceUsage().maxRSS)));`,
  );
  // Linux starts a process's peak at the size of the one that forked it, so a small shell does the forking.
  const { stdout } = await promisify(execFile)(
    "/bin/sh",
    ["-c", '"$@"; exit $?', "sh", process.execPath, "--require", probe, sandbox.cliPath, ...args],
    { cwd: sandbox.dir, env: { ...sandbox.env, ...env } },
  );
  return { stdout, bytes: 1024 * Number(readFileSync(file, "utf8")) };
}
