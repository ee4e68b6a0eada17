import type { Client } from "@modelcontextprotocol/client";
import type { CallToolResult } from "@modelcontextprotocol/server";
import { version } from "../../package.json";
import { toolError } from "../mcp/pipeline.ts";
import { mcpSessionOf } from "../mcp/sessions.ts";
import { mayUseServer } from "../platform/caller.ts";
import { messageOf } from "../platform/errors.ts";
import { clip } from "../platform/text.ts";
import type { Scope } from "../platform/worker/database.ts";
import type { ToolContext } from "../platform/worker/tool.ts";
import { describeUpstreamTools } from "./classify.ts";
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

/** Fetches and stores an upstream's list of tools. Returns an error message, or null on success. */
export async function refreshTools(scope: Scope, upstream: Upstream): Promise<string | null> {
  const signal = AbortSignal.timeout(Math.min(upstream.timeoutMs, 10_000));
  function send(request: Request) {
    const headers = new Headers(request.headers);
    for (const [name, value] of Object.entries(upstream.headers)) headers.set(name, value);
    return fetch(request, { headers, redirect: "manual", signal });
  }
  try {
    const { tools } = await withClient(upstream, send, (client) => client.listTools(undefined, { signal }));
    await rememberTools(scope, upstream, describeUpstreamTools(tools), { whole: true });
    return null;
  } catch (error) {
    const { status } = error as { status?: number };
    // The error's text may quote the server, and the server may quote its credentials.
    return `The tools of ${upstream.name} could not be listed${status ? ` (HTTP ${status})` : ""}. Check its URL and headers, and that it is up.`;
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
  if (!mayUseServer(caller, server)) return toolError(`This grant may not use the server ${server}.`);
  try {
    const upstream = await findUpstream(env, context, server);
    const send = (request: Request) =>
      proxy({ ...context, mcpSession: mcpSessionOf(env, caller, server, request) }, upstream, request);
    return await withClient(upstream, send, (client) => client.callTool({ name, arguments: args }));
  } catch (error) {
    return toolError(clip(messageOf(error), 1000));
  }
}
