import { type JSONRPCMessage, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { serverForAgent } from "../local/background.ts";
import { messageOf } from "../platform/errors.ts";
import { fields, jsonIn } from "../platform/loose-json.ts";
import { type Id, rpcError, UPSTREAM_FAILED } from "../protocol/inbound.ts";
import { linesOf } from "./lines.ts";

/** `waybill mcp --server NAME`: the gateway's URL for an HTTP server, over stdio, so that no file holds a token. */
export async function bridgeToServer(name: string, dir: string): Promise<never> {
  const path = `/mcp/${encodeURIComponent(name)}`;
  const transport = new StreamableHTTPClientTransport(new URL(path, (await serverForAgent(dir)).url), {
    // The local instance may have been started again, on another port.
    async fetch(_, init) {
      const { url, token } = await serverForAgent(dir);
      const headers = new Headers(init?.headers);
      headers.set("authorization", `Bearer ${token}`);
      return fetch(url + path, { ...init, headers });
    },
  });
  transport.onmessage = (message) => {
    const { protocolVersion } = fields(fields(message).result);
    if (typeof protocolVersion === "string") transport.setProtocolVersion(protocolVersion);
    process.stdout.write(`${JSON.stringify(message)}\n`);
  };
  await transport.start();
  for await (const line of linesOf(process.stdin)) {
    const message = fields(jsonIn(line));
    const sending = transport.send(message as JSONRPCMessage).catch((error) => {
      if (message.method && "id" in message)
        process.stdout.write(`${rpcError(message.id as Id, UPSTREAM_FAILED, messageOf(error))}\n`);
    });
    // What follows these needs the session that they open.
    if (/initialize/.test(String(message.method))) await sending;
  }
  await transport.terminateSession().catch(() => {});
  process.exit(0);
}
