import { type JSONRPCMessage, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { repositoryAt } from "../import/repository.ts";
import { serverForAgent } from "../local/background.ts";
import { originQuery, Unreachable } from "../local/http.ts";
import { messageOf } from "../platform/errors.ts";
import { fields, jsonIn } from "../platform/loose-json.ts";
import type { Origin } from "../protocol/calls/record.ts";
import { agentOfClient, clientInfoIn, type Id, rpcError, UPSTREAM_FAILED } from "../protocol/inbound.ts";
import { linesOf } from "./lines.ts";

/** `waybill mcp --server NAME`: the gateway's URL for an HTTP server, over stdio, so that no file holds a token. */

/** The id of a handshake that the bridge repeats, whose answer the client did not ask for. */
const REPEATED = "waybill-initialize";

async function open(name: string, dir: string, origin: Origin, handshake: JSONRPCMessage[]) {
  const path = `/mcp/${encodeURIComponent(name)}`;
  const transport = new StreamableHTTPClientTransport(new URL(path, "http://localhost"), {
    // The server is looked up each time, since the local instance may have been started again on another port.
    async fetch(_, init) {
      const { url, token } = await serverForAgent(dir);
      const headers = new Headers(init?.headers);
      headers.set("authorization", `Bearer ${token}`);
      return fetch(url + path + originQuery(origin), { ...init, headers }).catch((error) =>
        Promise.reject(new Unreachable(url, error)),
      );
    },
  });
  transport.onmessage = (message) => {
    const { id, result } = fields(message);
    const { protocolVersion } = fields(result);
    if (typeof protocolVersion === "string") transport.setProtocolVersion(protocolVersion);
    if (id !== REPEATED) process.stdout.write(`${JSON.stringify(message)}\n`);
  };
  await transport.start();
  // If this fails, so does the message that follows, with the reason.
  for (const message of handshake)
    await transport.send("id" in message ? { ...message, id: REPEATED } : message).catch(() => {});
  return transport;
}

export async function bridgeToServer(name: string, dir: string): Promise<never> {
  const handshake: JSONRPCMessage[] = [];
  const origin: Origin = { repo: repositoryAt(dir)?.name };
  let session = open(name, dir, origin, []);
  async function send(message: JSONRPCMessage) {
    const [used, transport] = [session, await session];
    await transport.send(message).catch(async (error) => {
      if (error.status !== 404 || !transport.sessionId) throw error;
      // The server has forgotten the session, as after a restart, so the message did not run.
      if (session === used) session = open(name, dir, origin, handshake);
      await (await session).send(message);
    });
  }
  for await (const line of linesOf(process.stdin)) {
    const message = fields(jsonIn(line));
    origin.agent ??= agentOfClient(clientInfoIn(message.params));
    const sending = send(message as JSONRPCMessage).catch((error) => {
      if (message.method && "id" in message)
        process.stdout.write(`${rpcError(message.id as Id, UPSTREAM_FAILED, messageOf(error))}\n`);
    });
    if (!/initialize/.test(String(message.method))) continue;
    // What follows needs the session that this opens.
    await sending;
    handshake.push(message as JSONRPCMessage);
  }
  await (await session).terminateSession().catch(() => {});
  process.exit(0);
}
