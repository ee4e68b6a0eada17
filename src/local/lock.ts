import { closeSync, mkdirSync, openSync } from "node:fs";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { tryLock as lockDescriptor } from "fs-native-extensions";
import { askBeacon } from "./beacon.ts";

/** A lock on a file, which the system frees however its holder dies. It excludes other holders in this process too. */
export interface Lock {
  release(): void;
}

export function tryLock(file: string): Lock | null {
  mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
  let descriptor: number | null = openSync(file, "a", 0o600);
  const release = () => {
    if (descriptor !== null) closeSync(descriptor);
    descriptor = null;
  };
  if (lockDescriptor(descriptor)) return { release };
  release();
  return null;
}

export async function waitForLock(file: string, signal?: AbortSignal): Promise<Lock> {
  for (;;) {
    const lock = tryLock(file);
    if (lock) return lock;
    await sleep(20, null, { signal });
  }
}

/** Locks `folder` until this process exits; false if another has it. Release 0.1.0 holds it by its beacon alone. */
export async function holdFolder(folder: string): Promise<boolean> {
  const lock = tryLock(join(folder, "lock"));
  if (lock && (await askBeacon(folder))) lock.release();
  else if (lock) return true;
  return false;
}
