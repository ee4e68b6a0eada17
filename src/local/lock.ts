import { rmSync } from "node:fs";
import { connect, createServer } from "node:net";
import { sha256 } from "../platform/crypto.ts";

/**
 * A lock is a listening socket, which the system frees however its process dies. A pid file would outlive it.
 * The socket is not kept in the folder it guards, because a socket's path is limited to about 100 bytes.
 */
const socketOf = (folder: string) => `/tmp/waybill-${process.getuid?.()}-${sha256(folder).slice(0, 20)}.sock`;

export const isLocked = (folder: string) =>
  new Promise<boolean>((resolve) => {
    const probe = connect(socketOf(folder), () => {
      probe.destroy();
      resolve(true);
    }).on("error", () => resolve(false));
  });

/** Holds `folder` for the life of this process, unless another holds it. */
export async function tryLock(folder: string): Promise<boolean> {
  if (await isLocked(folder)) return false;
  const path = socketOf(folder);
  rmSync(path, { force: true });
  return new Promise((resolve) => {
    const server = createServer((socket) => socket.destroy()).on("error", () => resolve(false));
    server.unref().listen(path, () => {
      process.on("exit", () => rmSync(path, { force: true }));
      resolve(true);
    });
  });
}
