import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { ROOT } from "../../test/support/sandbox.mjs";

export const PEERS = join(ROOT, "bench/peers");

/** Installs what bench/peers/package-lock.json names, unless exactly that is installed. */
export function installPeers() {
  const wanted = readFileSync(join(PEERS, "package-lock.json"), "utf8");
  const stamp = join(PEERS, "node_modules/.installed");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === wanted) return;
  execFileSync("npm", ["ci", "--no-audit", "--no-fund", "--ignore-scripts"], { cwd: PEERS, stdio: ["ignore", 2, 2] });
  writeFileSync(stamp, wanted);
}

export async function importPeer(name) {
  installPeers();
  const { load } = await import(pathToFileURL(join(PEERS, "load.mjs")));
  return load(name);
}

/** The path of Temporal's CLI, which is installed from conda-forge unless it is there. */
export function installTemporal() {
  const prefix = join(PEERS, "node_modules/.temporal");
  const program = join(prefix, "bin/temporal");
  installPeers();
  if (!existsSync(program)) {
    execFileSync("micromamba", ["create", "-y", "-q", "-p", prefix, "-c", "conda-forge", "temporalio-cli"], {
      stdio: ["ignore", 2, 2],
    });
  }
  return program;
}

/** `{ peer }`, or `{ reason }` if it cannot be had. Its figures are then null. */
export async function tryPeer(get) {
  try {
    return { peer: await get() };
  } catch (error) {
    return { reason: error.message.split("\n")[0] };
  }
}
