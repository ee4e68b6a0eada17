import type { Client } from "@modelcontextprotocol/client";
import type { CallToolResult } from "@modelcontextprotocol/server";
import { version } from "../../package.json";
import { logOutsideGrant, toolError } from "../mcp/pipeline.ts";
import { mcpSessionOf } from "../mcp/sessions.ts";
import { mayUseServer } from "../platform/caller.ts";
import { messageOf } from "../platform/errors.ts";
import { clip } from "../platform/text.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { STDIO } from "../protocol/gateway.ts";
import { describeUpstreamTools } from "./classify.ts";
import { EventSplitter } from "./events.ts";
import { type Connection, SignedOut, withAccessToken } from "./oauth.ts";
import { proxy } from "./proxy.ts";
import { findUpstream, rememberTools, type Upstream } from "./servers.ts";

/** Connects to an upstream as an MCP client, runs `work`, and then ends the MCP session. */

async function withClient<Result>(
  upstream: Upstream,
  send: (request: Request) => Promise<Response>,
  work: (client: Client) => Promise<Result>,
) {
  const { Client, StreamableHTTPClientTransport } = await import("@modelcontextprotocol/client");
  const client = new Client({ name: "waybill", version }, { versionNegotiation: { mode: "auto" } });
  const transport = new StreamableHTTPClientTransport(new URL(upstream.url), {
    fetch: (url, init) => send(new Request(url, init)),
  });
  try {
    await client.connect(transport);
    return await work(client);
  } finally {
    await transport.terminateSession().catch(() => {});
    await client.close();
  }
}

/** Why a server's tools could not be listed. `challenge` is its 401, if that was why. */
export interface Trouble {
  message: string;
  challenge?: Response;
}

/** Whether an address answers as the HTTP+SSE transport of 2024 does, with an `endpoint` event. */
async function isLegacySse(send: (request: Request) => Promise<Response>, url: string): Promise<boolean> {
  const answer = await send(new Request(url, { headers: { accept: "text/event-stream" } }));
  const splitter = new EventSplitter();
  for await (const bytes of answer.body ?? []) {
    const first = splitter.push(bytes).find(({ data }) => data !== null);
    if (first) return first.fields.some((field) => /^event: ?endpoint$/.test(field));
  }
  return false;
}

/** Fetches and stores an upstream's list of tools. Null on success. A stdio server's come from its users instead. */
export async function refreshTools(connection: Connection, upstream: Upstream): Promise<Trouble | null> {
  const { name, url } = upstream;
  if (url === STDIO) return null;
  const signal = AbortSignal.timeout(Math.min(upstream.timeoutMs, 10_000));
  let refusal: Response | undefined;
  let signedOut: SignedOut | undefined;
  async function send(request: Request) {
    const headers = new Headers(request.headers);
    for (const [name, value] of Object.entries(upstream.headers)) headers.set(name, value);
    const init = { method: request.method, headers, body: (await request.text()) || undefined, signal };
    const answer = await withAccessToken(connection, upstream, headers, () =>
      fetch(url, { ...init, redirect: "manual" }),
    ).catch((error) => {
      if (error instanceof SignedOut) signedOut = error;
      throw error;
    });
    if (!answer.ok && request.method === "POST") refusal = answer;
    return answer;
  }
  try {
    const { tools } = await withClient(upstream, send, (client) => client.listTools(undefined, { signal }));
    await rememberTools(connection, upstream, describeUpstreamTools(tools), { whole: true });
    return null;
  } catch {
    // The error's text may quote the server, and the server may quote its credentials.
    if (signedOut) return { message: `${name} ${signedOut.message}.` };
    const status = refusal?.status;
    if (status && [400, 404, 405].includes(status) && (await isLegacySse(send, url).catch(() => false))) {
      const advice = "Give its Streamable HTTP address instead, which often ends in /mcp.";
      return {
        message: `${name} has the address of the legacy HTTP+SSE transport, which Waybill does not speak. ${advice}`,
      };
    }
    const message = `The tools of ${name} could not be listed${status ? ` (HTTP ${status})` : ""}. Check its URL and headers, and that it is up.`;
    return { message, challenge: status === 401 ? refusal : undefined };
  }
}

/** Calls an upstream's tool through the proxy, under the caller's policy. */
export async function callUpstreamTool(
  context: ToolContext,
  server: string,
  name: string,
  args?: Record<string, unknown>,
): Promise<CallToolResult> {
  const { env, caller } = context;
  if (!mayUseServer(caller, server)) {
    const reason = `This grant may not use the server ${server}.`;
    logOutsideGrant(context, server, name, reason);
    return toolError(reason);
  }
  try {
    const upstream = await findUpstream(env, context, server);
    const send = (request: Request) =>
      proxy({ ...context, mcpSession: mcpSessionOf(env, caller, server, request) }, upstream, request);
    return await withClient(upstream, send, (client) => client.callTool({ name, arguments: args }));
  } catch (error) {
    return toolError(clip(messageOf(error), 1000));
  }
}
