import assert from "node:assert/strict";
import { once } from "node:events";
import { Agent, request } from "node:http";
import { text } from "node:stream/consumers";
import { interleaved, timed } from "./measure.mjs";

const REVISION = "2025-11-25";

/**
 * An MCP client on one kept-alive connection, and no heavier than it must be: a client's own time is in both sides of
 * a ratio, and pulls it towards 1. It gives a function that calls a tool, and throws unless the tool succeeded.
 */
export async function lightClient({ defer }, url, token) {
  // Idle connections are let go before the server would close them.
  const agent = new Agent({ keepAlive: true, timeout: 2000 });
  defer(() => agent.destroy());
  const headers = {
    accept: "application/json, text/event-stream",
    "content-type": "application/json",
    "mcp-protocol-version": REVISION,
    ...(token && { authorization: `Bearer ${token}` }),
  };
  let id = 0;
  async function ask(method, params) {
    const sent = request(url, { method: "POST", agent, headers });
    const [response] = await once(sent.end(JSON.stringify({ jsonrpc: "2.0", id: ++id, method, params })), "response");
    const body = await text(response);
    assert.equal(response.statusCode, 200, body);
    const session = response.headers["mcp-session-id"];
    if (session) headers["mcp-session-id"] = session;
    const streamed = response.headers["content-type"].startsWith("text/event-stream");
    const { result } = JSON.parse(streamed ? /^data: (.+)$/m.exec(body)[1] : body);
    assert.ok(result && !result.isError, body);
    return result;
  }
  await ask("initialize", { protocolVersion: REVISION, capabilities: {}, clientInfo: { name: "bench", version: "1" } });
  const call = async (name, args = {}) => (await ask("tools/call", { name, arguments: args })).structuredContent;
  return Object.assign(call, { ask });
}

/**
 * The time of every call, by contender. A contender is a list of clients, each a function that makes one call. In its
 * turn all of them call back to back, `calls` times each, so that what a call leaves to be done falls on its own side.
 * `settle` finishes what is left before the next turn.
 */
export async function latencies(contenders, { calls, settle, ...rounds }) {
  const turn = (clients) => async () => {
    const samples = [];
    await Promise.all(
      clients.map(async (call) => {
        for (let done = 0; done < calls; done++) samples.push(await timed(call));
      }),
    );
    await settle();
    return samples;
  };
  return (await interleaved(contenders.map(turn), rounds)).map((turns) => turns.flat());
}
