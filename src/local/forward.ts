import { once } from "node:events";
import { connect, createServer } from "node:net";
import { pipeline } from "node:stream";
import { Problem } from "../platform/errors.ts";

/**
 * Passes connections to an address on to the server on loopback. Miniflare itself stays there, since it opens ports
 * for its own use on whatever address it is given.
 */
export async function forward(host: string, port: number, to: string): Promise<void> {
  const options = { allowHalfOpen: true, noDelay: true };
  const server = createServer(options, (socket) => {
    pipeline(socket, connect({ ...options, host: "127.0.0.1", port: Number(new URL(to).port) }), socket, () => {});
  }).listen(port, host);
  await once(server, "listening").catch(({ code }) => {
    throw new Problem("conflict", `Port ${port} on ${host} cannot be used (${code}). Check --host and --port.`);
  });
}
