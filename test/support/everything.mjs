import { once } from "node:events";
import { createServer, request } from "node:http";
import { join } from "node:path";
import { ROOT, until } from "./sandbox.mjs";

const SERVER = join(ROOT, "node_modules/@modelcontextprotocol/server-everything/dist/index.js");

async function listen(server) {
  await once(server.listen(0, "127.0.0.1"), "listening");
  return server.address().port;
}

export async function freePort() {
  const server = createServer();
  const port = await listen(server);
  await once(server.close(), "close");
  return port;
}

/** The MCP project's own test server. It names no host when it listens, so it is given loopback. */
export async function startEverything(sandbox) {
  const port = await freePort();
  const loopback = sandbox.write(
    "loopback.cjs",
    `const { Server } = require("node:net"); const { listen } = Server.prototype;
     Server.prototype.listen = function (port, ready) { return listen.call(this, port, "127.0.0.1", ready); };`,
  );
  const { output } = sandbox.spawn(["--require", loopback, SERVER, "streamableHttp"], { env: { PORT: String(port) } });
  await until(() => /listening/i.test(output.stdout + output.stderr));
  return `http://127.0.0.1:${port}/mcp`;
}

/** For clients that cannot send a token: a proxy that adds it, and passes everything else as it is. */
export async function withToken(url, token) {
  const server = createServer((incoming, outgoing) => {
    const headers = { ...incoming.headers, authorization: `Bearer ${token}` };
    const upstream = request(url, { method: incoming.method, headers }, (answer) => {
      outgoing.writeHead(answer.statusCode, answer.headers).flushHeaders();
      answer.pipe(outgoing);
    });
    incoming.pipe(upstream.on("error", () => outgoing.destroy()));
    outgoing.on("close", () => upstream.destroy());
  });
  return { url: `http://127.0.0.1:${await listen(server)}/mcp`, close: () => server.close().closeAllConnections() };
}
