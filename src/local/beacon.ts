import { existsSync, rmSync } from "node:fs";
import { connect, createServer, type Server } from "node:net";
import { sha256 } from "../platform/crypto.ts";
import { Problem } from "../platform/errors.ts";

/**
 * A beacon is a socket that says which process serves a folder. It dies with that process, as a pid file would not.
 * It is not kept in the folder, because a socket's path is limited to about 100 bytes. Release 0.1.0 looks for it at
 * this path, and its own beacon gives no process id.
 */
const socketOf = (folder: string) => `/tmp/waybill-${process.getuid?.()}-${sha256(folder).slice(0, 20)}.sock`;

const RELIGHT_MS = 1000;

const SANDBOXED = "A sandbox keeps this command from the local instance. Run it outside the sandbox.";

export const askBeacon = (folder: string) =>
  new Promise<{ pid: number | null } | null>((resolve, reject) => {
    let [connected, answer] = [false, ""];
    connect(socketOf(folder), () => {
      connected = true;
    })
      .setTimeout(2000, function (this: ReturnType<typeof connect>) {
        this.destroy();
      })
      .on("data", (data) => {
        answer += data;
      })
      .on("error", ({ code }: NodeJS.ErrnoException) => {
        if (code === "EPERM") reject(new Problem("unavailable", SANDBOXED));
      })
      .on("close", () => resolve(connected ? { pid: Number(answer) || null } : null));
  });

/** Opens a folder's beacon; the caller must hold the folder's lock. The socket is recreated if /tmp is cleaned. */
export async function lightBeacon(folder: string): Promise<void> {
  const path = socketOf(folder);
  let server: Server | undefined;
  const listen = () =>
    new Promise<void>((resolve) => {
      server?.close();
      rmSync(path, { force: true });
      server = createServer((socket) => socket.on("error", () => {}).end(String(process.pid)));
      server.on("error", () => resolve()).unref();
      server.listen(path, resolve);
    });
  await listen();
  setInterval(() => existsSync(path) || listen(), RELIGHT_MS).unref();
  process.on("exit", () => rmSync(path, { force: true }));
}
